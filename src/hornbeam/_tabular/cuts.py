"""Selecting a table's rows by a cut.

A value may be unknown, as `Jet_pt[1]` is in an event with one jet. As in SQL, whatever depends on
it is unknown too, and a row passes only if the whole cut is known to hold.
"""

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine import Array, HornbeamError, Mask
from hornbeam._tabular.cut_parser import Call, ColumnName, Expression, parse_cut
from hornbeam._tabular.formats import Table

_Function = Callable[..., Any]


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


def with_cut(table: Table, cut: str | None) -> Table:
    """The table with the rows that pass as its selection, unless it has one already."""
    if cut is None or table.selected is not None:
        return table
    try:
        with np.errstate(all="ignore"):
            return replace(table, selected=_evaluate(parse_cut(cut), table).are(True))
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


def _evaluate(expression: Expression, table: Table) -> _Values:
    if isinstance(expression, ColumnName):
        table = table.with_elements([expression.name])
        cells = table.exact_numbers(*table.header.find([expression.name]))
        return _values(np.ma.filled(cells, 0), ~np.ma.getmaskarray(cells))
    if isinstance(expression, str):
        raise HornbeamError(
            f"--cut has the text {expression!r}, which can only be compared to a column, with == "
            "or !=. A column whose name has spaces goes in `backticks`."
        )
    if not isinstance(expression, Call):
        return _values(np.full(table.rows, expression), np.ones(table.rows, np.bool_))
    name, arguments = expression
    texts = [each for each in arguments if isinstance(each, str)]
    columns = [each.name for each in arguments if isinstance(each, ColumnName)]
    if texts and columns and name in ("==", "!="):
        table = table.with_elements(columns)
        cells = table.text(table.header.find(columns)[0])
        return _values(_EXACT[name](cells, texts[0]), cells != "")
    return _apply(name, [_evaluate(each, table) for each in arguments])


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
