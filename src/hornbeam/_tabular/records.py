"""Records: rows as dicts from column names to Python's own values. It needs NumPy alone.

Rows whose cells are all plain go straight to numbers through a `RecordEncoder`. All others become
columns and take the steps that a frame takes, so that each error and warning has one home.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from hornbeam._engine import F64, HornbeamError, Mask, as_categories, is_matrix, listed
from hornbeam._extras import needing_extras
from hornbeam._tabular.cell_readers import (
    NotPlainError,
    cell_reader,
    is_null,
    parse_number,
    refuse,
    whole_number,
)
from hornbeam._tabular.columns import Column, ColumnData, name_of
from hornbeam._tabular.named_arrays import is_named_arrays
from hornbeam._tabular.schema import Schema

Record = Mapping[Any, Any]


def records_in(data: Any) -> Sequence[Record] | None:
    """A dict of values as one record, or a list of dicts as it is. Anything else gives None."""
    if isinstance(data, list | tuple):
        return data if data and isinstance(data[0], Mapping) else None
    is_dict = isinstance(data, Mapping) and not is_matrix(data)  # SciPy's DOK format is one.
    return (data,) if is_dict and not is_named_arrays(data) else None


class RecordEncoder:
    """The fast path from records, and from the shortest frames, to a schema's columns.

    `on_unseen` gives the code for a category that training did not see, or raises `NotPlainError`.
    """

    def __init__(self, schema: Schema, on_unseen: Callable[[str], float]) -> None:
        self.schema, columns = schema, schema.columns
        self._readers = [(each.name, cell_reader(schema, each, on_unseen)) for each in columns]
        self._is_number = np.array([each.kind == "number" for each in columns])
        self._uncoded = {each.name for each in columns if each.categories is None}
        self._integers = {
            each.name
            for each in columns
            if each.categories is not None and each.categories.dtype != object
        }

    def encode(self, data: Any, missing: float | None, frames_too: bool = True) -> F64 | None:
        """Rows by columns: numbers, days and codes, with NaN where `missing` marks a number.

        `data` is records, or a frame of a few rows. The result is None for anything else, and
        unless each row has each column, and all those cells are plain.
        """
        is_marked = missing is not None and not math.isnan(missing)
        records = (data,) if type(data) is dict else records_in(data)
        if records is None and frames_too:
            records = self._rows_of_frame(data, is_marked)
        if records is None:
            return None
        readers = self._readers
        try:
            cells = [read(record[name]) for record in records for name, read in readers]
        except (LookupError, TypeError, ValueError, OverflowError):
            return None
        values = np.array(cells).reshape(-1, len(readers))
        if is_marked:
            values[self.holding(values, missing)] = np.nan
        return values

    def holding(self, values: F64, marker: Any) -> Mask:
        """Which of the encoded numbers are the marker, as float32 compares them."""
        with np.errstate(over="ignore"):
            return np.asarray((values.astype(np.float32) == np.float32(marker)) & self._is_number)

    def _rows_of_frame(self, data: Any, is_marked: bool) -> list[dict[Any, Any]] | None:
        """A short frame's rows, unless its columns' types mean more than their cells show."""
        if not self.schema.has_names:
            return None
        with needing_extras("Reading a data frame"):
            from hornbeam._tabular.frames import few_records

        if (found := few_records(data)) is None:
            return None
        records, categorical = found
        # The marker applies to a column of numbers, even one that the model takes for categories.
        if categorical & self._uncoded or (is_marked and self._integers - categorical):
            return None
        return records


class RecordTable:
    """Records as a table, from which a schema's columns and its offsets can be read."""

    def __init__(self, records: Sequence[Record], schema: Schema) -> None:
        self._schema, self._records = schema, []
        self._columns = {column.name: column for column in schema.columns}
        for row, record in enumerate(records):
            if not isinstance(record, Mapping):
                raise HornbeamError(f"Record {row:,} is a {type(record).__name__}, and not a dict.")
            cells = {name_of(key): cell for key, cell in record.items()}
            cells |= {own: cells[name] for name, own in schema.renamings(cells).items()}
            self._records.append(cells)
        self._require(schema.names)

    def __len__(self) -> int:
        return len(self._records)

    def has(self, name: str) -> bool:
        """Whether any record has this key."""
        return any(name in record for record in self._records)

    def _require(self, names: Sequence[str]) -> None:
        for row, record in enumerate(self._records):
            if absent := [name for name in names if name not in record]:
                which = "The record" if len(self) == 1 else f"Record {row:,}"
                remedy = "Give None for a missing value."
                if not self._schema.has_names:
                    remedy = "The model was trained without names, so its columns go by these."
                raise HornbeamError(f"{which} lacks the column(s) {listed(absent)}. {remedy}")

    def read(self, name: str) -> ColumnData:
        """One column, as `frames.read_column` would give it."""
        self._require([name])
        column = self._columns.get(name, Column(name))
        cells = [record[name] for record in self._records]
        with suppress(TypeError, ValueError, OverflowError):
            if column.categories is not None:
                return _read_categories(column, cells)
            values = np.array(list(map(cell_reader(self._schema, column, refuse), cells)))
            feature_type = "c" if column.kind == "category" else "float"
            return ColumnData(name, column.kind, feature_type, values)
        if nested := [cell for cell in cells if np.ndim(cell) or isinstance(cell, Mapping)]:
            raise HornbeamError(
                f"A record has one value for each column, but {name!r} has a "
                f"{type(nested[0]).__name__}. Pass a list of records, a dict of arrays or a frame."
            )
        with needing_extras(f"Converting column {name!r}, which holds {listed(cells, 3)},"):
            from hornbeam._tabular.frames import read_cells

            return read_cells(name, cells)


def _read_categories(column: Column, cells: list[Any]) -> ColumnData:
    """Cells that are all of the type of a column's categories, or else spell known ones."""
    assert column.categories is not None
    is_text = column.categories.dtype == object
    known = set() if all(type(cell) is str for cell in cells) else set(column.categories.tolist())
    codes: dict[Any, int] = {}
    values = np.full(len(cells), np.nan, np.float32)
    for row, cell in enumerate(cells):
        if is_null(cell):
            continue
        if not is_text:
            category: int | str = whole_number(parse_number(cell) if type(cell) is str else cell)
        elif isinstance(cell, str) or str(cell) in known:  # Such as True, or an interval.
            category = str(cell)
        else:
            raise NotPlainError
        values[row] = codes.setdefault(category, len(codes))
    if not codes:
        return ColumnData(column.name, "empty", "float", values)
    return ColumnData(column.name, "category", "c", values, as_categories([*codes], column.name))
