"""Selecting a table's rows by a cut.

A value may be unknown, as `Jet_pt[1]` is in an event with one jet. As in SQL, whatever depends on
it is unknown too, and a row passes only if the whole cut is known to hold.
"""

import operator
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine import Array, HornbeamError, Mask, within
from hornbeam._tabular.cut_parser import COMPARISONS, Call, ColumnName, Expression, parse_cut
from hornbeam._tabular.formats import ColumnType, Table, TypedColumn
from hornbeam._tabular.formats.cells import CellError, Cells
from hornbeam._tabular.formats.dates import dates_in

DateFormatOf = Callable[[str], str | None]
"""Gives the format to try first for the column of a name."""

_Function = Callable[..., Any]
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([ T]\d.*)?|\d\d:\d\d(:[\d.]+)?")


def _remainder(dividend: Array, divisor: Array) -> Any:
    """As in C++, it has the dividend's sign."""
    return np.sign(dividend) * (abs(dividend) % abs(divisor))


# These keep integers exact, so that `event % 2` is right for 64-bit event numbers.
_EXACT: dict[str, _Function] = {
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le},
    **{">": operator.gt, ">=": operator.ge, "&": operator.and_, "|": operator.or_},
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "%": _remainder},
    **{"abs": np.abs, "min": np.minimum, "max": np.maximum, "!": np.logical_not},
}
_REAL: dict[str, _Function] = {
    **{"/": np.divide, "pow": np.power, "sqrt": np.sqrt, "exp": np.exp, "log": np.log},
    **{"sin": np.sin, "cos": np.cos},
}


class _Values(NamedTuple):
    """A number for each row, and where it is known. Unknown ones hold anything."""

    numbers: Array
    known: Mask

    def are(self, truth: bool) -> Mask:
        return np.asarray(self.known & ((self.numbers != 0) == truth))


def with_cut(table: Table, cut: str | None, date_format_of: DateFormatOf) -> Table:
    """The table with the rows that pass as its selection, unless it has one already.

    `date_format_of` is asked about each column that the cut compares with a date.
    """
    if cut is None or table.selected is not None:
        return table
    try:
        with np.errstate(all="ignore"):
            selected = _evaluate(parse_cut(cut), table, date_format_of).are(True)
        return replace(table, selected=selected)
    except RecursionError:
        raise HornbeamError("--cut is too long.") from None


def lack_of_rows(cut: str | None) -> str:
    """What to say of files that gave no rows, after their name."""
    return "has no rows" if cut is None else "has no rows that pass the cut"


def columns_of(cut: str) -> list[str]:
    """The names of the columns that a cut reads."""
    names, pending = [], [parse_cut(cut)]
    while pending:
        expression = pending.pop()
        if isinstance(expression, ColumnName):
            names.append(expression.name)
        elif isinstance(expression, Call):
            pending += reversed(expression.arguments)
    return names


def _evaluate(expression: Expression, table: Table, date_format_of: DateFormatOf) -> _Values:
    if isinstance(expression, ColumnName):
        table = table.with_elements([expression.name])
        [position] = table.header.find([expression.name])
        with within("the cut"):
            cells = table.exact_numbers(position)
        return _values(np.ma.filled(cells, 0), ~np.ma.getmaskarray(cells))
    if isinstance(expression, str):
        raise _text_error(expression)
    if not isinstance(expression, Call):
        return _values(np.full(table.rows, expression), np.ones(table.rows, np.bool_))
    name, arguments = expression
    if name in COMPARISONS:
        match arguments:
            case (ColumnName(column), str(text)):
                return _compare_with_text(table, column, name, text, date_format_of)
            case (str(text), ColumnName(column)):
                mirrored = name.translate(str.maketrans("<>", "><"))
                return _compare_with_text(table, column, mirrored, text, date_format_of)
    return _apply(name, [_evaluate(each, table, date_format_of) for each in arguments])


def _compare_with_text(
    table: Table, name: str, comparison: str, text: str, date_format_of: DateFormatOf
) -> _Values:
    """A column compared with text: as dates or times if both are those, or else by spelling."""
    table, compare = table.with_elements([name]), _EXACT[comparison]
    [position], is_equality = table.header.find([name]), comparison in ("==", "!=")
    if (moment := _moment_in(text)) is not None:
        with within("the cut"):
            [column] = table.read([(position, ColumnType("infer", None, date_format_of(name)))])
        if column.type.name != "text" or not is_equality:
            dates = _dates_like(moment, column, name, text)
            return _values(compare(dates, moment), ~np.isnat(dates))
    if not is_equality:
        raise _text_error(text)
    cells = table.text(position)
    return _values(compare(cells, text), cells != "")


def _text_error(text: str) -> HornbeamError:
    return HornbeamError(
        f"--cut has the text {text!r}, which can only be compared to a column: with == "
        "or !=, unless it is a date such as '2024-12-31'. A column whose name has spaces goes "
        "in `backticks`."
    )


def _moment_in(text: str) -> Array | None:
    """A date or a time of day in ISO 8601, as an array of one. Other text gives None."""
    if not _MOMENT.fullmatch(text):
        return None
    try:
        dates = dates_in(Cells.of(np.array([text], object)), None, required=True)
    except CellError:
        raise HornbeamError(f"--cut has {text!r}, which is no valid date or time.") from None
    assert dates is not None
    return dates.values


def _dates_like(moment: Array, column: TypedColumn, name: str, text: str) -> Array:
    """The values of the column `name`, which must be of the kind of the moment in `text`."""
    if column.type.name == "empty":
        return np.full(len(column.values), "NaT", moment.dtype)
    if column.values.dtype.kind != moment.dtype.kind:
        kind = "dates" if moment.dtype.kind == "M" else "times of day"
        raise HornbeamError(f"--cut compares {name!r} with {text!r}, but it does not hold {kind}.")
    return np.asarray(column.values)


def _apply(name: str, arguments: list[_Values]) -> _Values:
    numbers = [each.numbers for each in arguments]
    known = np.logical_and.reduce([each.known for each in arguments])
    if name in ("&&", "||"):
        decisive = name == "||"  # One such side decides, whatever the other is.
        is_decided = arguments[0].are(decisive) | arguments[1].are(decisive)
        return _values(is_decided == decisive, known | is_decided)
    has_fractions = any(each.dtype.kind == "f" for each in numbers)
    if name in ("&", "|") and has_fractions:
        raise HornbeamError(f"in --cut, {name} is for the bits of integers. Write {name * 2}.")
    if name in _REAL or has_fractions:
        numbers = [each.astype(np.float64) for each in numbers]
    if name == "%":
        known &= numbers[1] != 0
        numbers[1] = np.where(known, numbers[1], 1)
    return _values((_EXACT | _REAL)[name](*numbers), known)


def _values(numbers: Array, known: Mask) -> _Values:
    """The numbers as float64 or int64, or as Python's integers where those are too small."""
    if numbers.dtype.kind == "f":
        return _Values(numbers.astype(np.float64), known & ~np.isnan(numbers))
    fits = int(numbers.min(initial=0)) >= -(2**63) and int(numbers.max(initial=0)) < 2**63
    return _Values(numbers.astype(np.int64 if fits else object), known)
