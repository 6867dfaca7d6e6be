"""A file's rows as a table, whose columns are read on demand."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from hornbeam._engine import F64, Array, HornbeamError, Mask
from hornbeam._tabular.formats.cells import CellError, columns_error
from hornbeam._tabular.formats.column_types import ColumnType, TypedColumn, from_numbers, from_text
from hornbeam._tabular.formats.header import Header
from hornbeam._tabular.formats.numbers import DecimalMark, Numbers

ELEMENT = re.compile(r"(.+)\[([0-9]{1,9})\]")  # A column of lists, and a position in each.
_MOST_SHOWN = 8
_LEADING_ZERO, _LONG_INTEGER = re.compile(r"\s*[-+]?0\d"), re.compile(r"\s*[-+]?\d{16,}\s*\Z")


class NoRowsError(HornbeamError):
    """A file with no rows, as Spark and Dask leave among the parts of a table."""


@dataclass(frozen=True, kw_only=True)
class Table(ABC):
    """All or some of a file's rows. Columns are given by position, which `header.find` looks up."""

    header: Header
    rows: int
    decimal: DecimalMark
    # The rows that pass a cut. The others keep their places, but `read` takes them as empty.
    selected: Mask | None = None
    is_whole: bool = True  # Whether these are all of the file's rows.

    @property
    def source(self) -> str:
        return self.header.source

    @property
    def is_text(self) -> bool:
        """Whether its file stores every cell as text, as CSV does."""
        return False

    def is_typed_as_text(self, column: int) -> bool:
        """Whether the file could have stored numbers in the column, but says that it is text."""
        return False

    def with_elements(self, names: Iterable[str]) -> Self:
        """The table with a column for each name such as `Jet_pt[1]`, missing in shorter lists."""
        table = self
        for name in map(str.strip, names):
            if table.header.matches(name) or not (element := ELEMENT.fullmatch(name)):
                continue
            table = table.with_elements([element[1]])
            if not table.header.matches(element[1]):
                continue
            [column] = table.header.find([element[1]])
            if table._compound_type(column) != "list":
                raise HornbeamError(
                    f"column {element[1]!r} of '{self.source}' holds no lists, so there is no "
                    f"{name!r}."
                )
            table = table._with_element(name, column, int(element[2]))
        return table

    def read(self, wanted: Sequence[tuple[int, ColumnType]]) -> list[TypedColumn]:
        """Read each column as its type, or raise one error that lists all that do not fit."""
        self._refuse_compound_types([index for index, each in wanted if each.name != "empty"])
        found: dict[int, TypedColumn | CellError | None] = {
            at: TypedColumn(np.full(self.rows, np.nan), each)
            for at, (_, each) in enumerate(wanted)
            if each.name == "empty"
        }
        rest = [at for at, (_, x) in enumerate(wanted) if x.name not in ("text", "date", "empty")]
        for at, values in zip(rest, self._numbers([wanted[at] for at in rest]), strict=True):
            if values is not None:
                if self.selected is not None:
                    values[~self.selected] = np.nan
                decimal = self.decimal.with_hint(wanted[at][1].decimal)
                numbers = decimal.of_plain(values) if self.is_text else Numbers(values)
                found[at] = _attempt(from_numbers, numbers, wanted[at][1])
        rest = [at for at in range(len(wanted)) if found.get(at) is None]
        texts = self._texts([wanted[at] for at in rest])
        for at in rest:
            found[at] = self._parse(texts.pop(0), wanted[at][1])
        columns = [found[at] for at in range(len(wanted))]
        names = [self.header.names[index] for index, _ in wanted]
        errors = {
            name: x for name, x in zip(names, columns, strict=True) if isinstance(x, CellError)
        }
        if errors:
            raise columns_error(self.source, errors)
        return cast(list[TypedColumn], columns)

    def numbers(self, columns: Sequence[int], missing: str | None = None) -> F64:
        """Columns that must hold numbers, as a matrix with NaN where a value is missing."""
        found = self.read([(index, ColumnType("number", missing)) for index in columns])
        return np.array([each.values for each in found]).T

    def text(self, column: int, missing: str | None = None) -> Array:
        """One column's strings, with the empty one where a value is missing."""
        return self.read([(column, ColumnType("text", missing))])[0].strings()

    def stored(self, column: int) -> Array:
        """Every row's cell as stored: a number of its own type, or text. Nulls are masked."""
        self._refuse_compound_types([column])
        return self._stored(column)

    def exact_numbers(self, column: int) -> Array:
        """`stored`, for a column of numbers. Integers keep all 64 bits, even if stored as text."""
        cells = self.stored(column)
        if cells.dtype != object:
            return cells
        is_null = np.ma.getmaskarray(cells)
        for integer in (np.int64, np.uint64):
            try:
                integers = np.ma.filled(cells, "0").astype(integer)
            except (ValueError, OverflowError):
                continue
            return np.ma.masked_array(integers, is_null) if is_null.any() else integers
        return np.asarray(self.numbers([column])[:, 0])

    def typed(self, column: int) -> Array:
        """`stored`, but with numbers in place of text that is sure to spell nothing more.

        An id with a leading zero, or with more digits than any type of number has, stays text.
        """
        cells = self.stored(column)
        if not self._spells_numbers(column):
            return cells
        try:
            numbers = self.exact_numbers(column)
        except HornbeamError:  # It holds other text.
            return cells
        texts = np.ma.compressed(cells)
        is_rounded = numbers.dtype.kind == "f" and any(map(_LONG_INTEGER.match, texts))
        return cells if is_rounded or any(map(_LEADING_ZERO.match, texts)) else numbers

    def _spells_numbers(self, column: int) -> bool:
        """Whether `stored` would give text for the column even if it held numbers."""
        return False

    def _parse(self, cells: Array, wanted: ColumnType) -> TypedColumn | CellError | None:
        raw = np.asarray(cells)
        raw[np.ma.getmaskarray(cells)] = None
        if self.selected is not None:
            raw[~self.selected] = None
        return _attempt(from_text, raw, wanted, self.decimal, not self.is_text)

    def _refuse_compound_types(self, columns: list[int]) -> None:
        types = {self.header.names[index]: self._compound_type(index) for index in columns}
        found = [f"column {name!r} has the type {each}" for name, each in types.items() if each]
        if not found:
            return
        remedy = "Leave such a column out with --ignore."
        if lists := [name for name, each in types.items() if each == "list"]:
            remedy += f" To use one element of each list, name it, as in --feature '{lists[0]}[0]'."
        if len(found) > _MOST_SHOWN:
            found[_MOST_SHOWN:] = [f"{len(found) - _MOST_SHOWN:,} more are like these"]
        raise HornbeamError(
            f"in '{self.source}', {'; '.join(found)}. That is neither numbers, text nor dates. "
            f"{remedy}"
        )

    @abstractmethod
    def _numbers(self, wanted: Sequence[tuple[int, ColumnType]]) -> list[F64 | None]:
        """The fast path: each column's values if all are plain numbers or missing, or else None."""

    @abstractmethod
    def _texts(self, wanted: Sequence[tuple[int, ColumnType]]) -> list[Array]:
        """Each column's cells as strings, which are masked where they are null."""

    @abstractmethod
    def _stored(self, column: int) -> Array:
        """`stored`, for a column that is known not to be compound."""

    @abstractmethod
    def _compound_type(self, column: int) -> str | None:
        """The name of the column's type, such as `list`, unless a cell is one number or text."""

    @abstractmethod
    def _with_element(self, name: str, column: int, position: int) -> Self:
        """The table with one more column, which has that element of each of a column's lists."""


def _attempt(
    convert: Callable[..., TypedColumn | None], *arguments: object
) -> TypedColumn | CellError | None:
    try:
        return convert(*arguments)
    except CellError as error:
        return error
