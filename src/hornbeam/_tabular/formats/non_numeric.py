"""Saying why a column is not numbers, and what settles it."""

import re
from dataclasses import dataclass

from hornbeam._engine import HornbeamError
from hornbeam._tabular.formats.header import listed

DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}([ T].*)?|\d{1,2}:\d\d.*")


@dataclass(frozen=True)
class NonNumericCells:
    """The cells of one column that are neither numbers nor missing."""

    index: int
    column: str
    count: int
    numbers: int  # How many of the column's other cells are numbers.
    formatted: int  # How many of the strays are numbers with marks or units.
    row: int  # The first stray, counted from 1 below the header.
    cell: str
    decimal: str | None  # The decimal mark that would make numbers of them all.

    @property
    def is_text(self) -> bool:
        return self.count - self.formatted > self.numbers + self.formatted and not self.decimal


def explain(
    source: str, strays: list[NonNumericCells], missing: str | None, remedy: str = ""
) -> HornbeamError:
    """Name every text column at once, or else the first cell that spoils a column of numbers.

    `remedy` is one more way out of the latter.
    """
    if text := [each for each in strays if each.is_text]:
        first = text[0]
        kind = "dates or times" if DATE.fullmatch(first.cell) else "text"
        message = f"{_where(source, first)}: {kind}, where numbers are needed."
        if len(text) > 1:
            message += f" Not numbers either: {listed([each.column for each in text[1:]])}."
        return HornbeamError(message)
    first = strays[0]
    cure = _cure(first, missing)
    return HornbeamError(f"{_where(source, first)}, which is not a plain number. {cure}{remedy}")


def _where(source: str, strays: NonNumericCells) -> str:
    more = f" (and {strays.count - 1:,} more like it)" if strays.count > 1 else ""
    return (
        f"column {strays.column!r} of '{source}' holds {strays.cell[:60]!r} in row "
        f"{strays.row:,}{more}"
    )


def _cure(strays: NonNumericCells, missing: str | None) -> str:
    if strays.decimal:
        return (
            f"If {strays.decimal!r} is the file's decimal mark, pass --decimal '{strays.decimal}'. "
            "If it marks thousands, save the numbers without it."
        )
    if strays.formatted == strays.count:
        return "Save plain digits, with no thousands marks, units or brackets, and any minus first."
    marking = "name it with --missing" if missing is None else "empty it"
    return f"Correct the cell or delete its row. If it means 'no value', {marking}."
