"""Deciding whether a file's column holds numbers, text or dates, and converting it."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from hornbeam._engine import F64, Array
from hornbeam._tabular.formats.cells import (
    TOO_LARGE,
    AmbiguousCellError,
    CellError,
    Cells,
    blank_missing,
    first_too_large,
)
from hornbeam._tabular.formats.dates import dates_in, shows_order
from hornbeam._tabular.formats.numbers import (
    DecimalMark,
    NumberParser,
    Numbers,
    has_words,
    parse_plain,
)

TypeName = Literal[
    "number",
    "text",
    "integer",  # Categories that are whole numbers, so that 7 and 7.0 are one.
    "date",  # Or a time of day.
    "empty",  # Whatever its cells hold, it is read as missing numbers.
    # The rest leave a choice to the cells.
    "infer",  # Numbers, dates or text, whichever most cells are. Any other cell is an error.
    "target",  # Likewise, but never dates.
    "class",  # Numbers if all cells are plain ones, or else text.
    "category",  # Integers if all cells are, or else text.
]


@dataclass(frozen=True)
class ColumnType:
    """How to read a column, or how it was read."""

    name: TypeName = "infer"
    missing: str | None = None  # The user's own marker: a word or a number.
    date_format: str | None = None  # To be tried first, or the one that fitted.
    unit: str = ""  # The currency or percent sign that its numbers had.
    decimal: str | None = None  # Their decimal mark, to settle any doubt, or the one that fitted.
    is_grouped: bool = False  # Whether the other mark grouped their thousands.
    is_assumed: bool = False  # Whether the other mark, or order of day and month, fitted too.
    aliases: dict[str, str] | None = None  # Cells that stand for a model's own categories.
    may_wait: bool = False  # Whether to leave it to "infer" if ambiguous, as other rows may tell.

    @property
    def knows_empty_text(self) -> bool:
        """Whether the empty string is one of the model's categories, and so is no null."""
        return "" in (self.aliases or ())


class TypedColumn(NamedTuple):
    """A column's values, and the type that it turned out to have.

    They are float64 for numbers, a `pandas.Categorical` for text and integers, and `datetime64` or
    `timedelta64` for dates.
    """

    values: Any
    type: ColumnType

    def strings(self) -> Array:
        """The cells of a column of text, with the empty string where one is missing."""
        return np.asarray(np.append(self.values.categories.to_numpy(object), "")[self.values.codes])


def from_numbers(numbers: Numbers, wanted: ColumnType) -> TypedColumn | None:
    """The column of cells that are all numbers, or None if they must be read as text after all."""
    values = numbers.values
    blank_missing(values, wanted.missing)
    if wanted.name in ("infer", "category") and np.isnan(values).all():
        return TypedColumn(values, ColumnType("empty", wanted.missing))
    if wanted.name in ("integer", "category"):
        return _integers(values, wanted)
    if (row := first_too_large(values)) is not None:
        raise CellError(f"{values[row]:g}", row, TOO_LARGE)
    found = ColumnType(
        "number",
        wanted.missing,
        unit=numbers.unit,
        decimal=numbers.decimal,
        is_grouped=numbers.is_grouped,
        is_assumed=numbers.is_assumed,
    )
    return TypedColumn(values, found)


def from_text(
    raw: Array, wanted: ColumnType, decimal: DecimalMark, is_typed: bool = False
) -> TypedColumn:
    """The column of these strings and Nones. Raises a `CellError` if they do not fit the type.

    If their file `is_typed`, it says that they are text, and one word among numbers bears that out.
    """
    cells = Cells.of(raw, wanted.missing, wanted.aliases)
    if wanted.name == "text":
        column = _text(cells, wanted)
        if wanted.knows_empty_text:
            column = column._replace(values=column.values.add_categories(""))
            column.values[raw == ""] = ""
        return column
    try:
        return _parsed(cells, wanted, decimal.with_hint(wanted.decimal), is_typed)
    except AmbiguousCellError:
        if not wanted.may_wait:
            raise
        return TypedColumn(np.full(len(raw), np.nan), replace(wanted, may_wait=False))


def _parsed(cells: Cells, wanted: ColumnType, decimal: DecimalMark, is_typed: bool) -> TypedColumn:
    if wanted.name == "date":
        return _dates(cells, wanted)
    if (values := parse_plain(cells.texts, decimal)) is not None:
        return from_numbers(decimal.of_plain(values[cells.codes]), wanted) or _text(cells, wanted)
    if wanted.name in ("class", "category"):
        return _text(cells, wanted)
    if has_words(cells, 0 if is_typed and wanted.name == "infer" else 0.5):
        if wanted.name == "infer":
            return _dates(cells, wanted)
        if wanted.name == "target":
            return _text(cells, wanted)
        advice = "The column holds text or dates, where numbers are needed."
    else:
        advice = _advice_on_words(wanted)
    numbers = NumberParser(cells).parse(decimal, advice)
    numbers = numbers._replace(values=numbers.values[cells.codes])
    return from_numbers(numbers, wanted) or _text(cells, wanted)


def _advice_on_words(wanted: ColumnType) -> str:
    marking = "name it with --missing" if wanted.missing is None else "empty it"
    advice = f"Correct the cell or delete its row. If it means 'no value', {marking}."
    if wanted.name == "infer":
        advice += " To take the column as text, name it with --category."
    return advice


def _integers(values: F64, wanted: ColumnType) -> TypedColumn | None:
    import pandas as pd

    others = ~np.isnan(values) & ~((np.floor(values) == values) & (abs(values) < 2**53))
    if others.any():
        if wanted.name == "category":
            return None
        row = int(others.argmax())
        reason = "The column's categories are whole numbers of up to 15 digits, not fractions."
        raise CellError(repr(float(values[row])), row, reason)
    codes, distinct = pd.factorize(values, sort=True)
    integers = pd.Categorical.from_codes(codes, distinct.astype(np.int64))
    return TypedColumn(integers, ColumnType("integer", wanted.missing))


def _text(cells: Cells, wanted: ColumnType) -> TypedColumn:
    import pandas as pd

    codes = np.full(len(cells.texts), -1)
    names, codes[cells.filled] = np.unique(cells.texts[cells.filled], return_inverse=True)
    texts = pd.Categorical.from_codes(codes[cells.codes], pd.Index(names, dtype=object))
    return TypedColumn(texts, ColumnType("text", wanted.missing))


def _dates(cells: Cells, wanted: ColumnType) -> TypedColumn:
    """Dates, or text where the type is to be inferred and the cells are no dates."""
    dates = dates_in(cells, wanted.date_format, required=wanted.name == "date")
    if dates is None:
        return _text(cells, wanted)
    is_assumed = not shows_order(cells, dates.format)
    if is_assumed and dates.format != wanted.date_format:  # As in a column of 1 January alone.
        return TypedColumn(dates.values, ColumnType("date", wanted.missing))
    found = ColumnType("date", wanted.missing, dates.format, is_assumed=is_assumed)
    return TypedColumn(dates.values, found)
