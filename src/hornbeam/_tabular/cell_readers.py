"""Reading one Python value as a column's number, days or code. It needs NumPy alone.

A cell is *plain* if it converts as its column in a frame would, with nothing to report.
"""

import datetime
import math
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np

from hornbeam._engine import category_codes, normalised
from hornbeam._tabular.columns import Column, days_of
from hornbeam._tabular.schema import Schema

CellReader = Callable[[Any], float]
"""Gives a plain cell's number, days or code, and raises `NotPlainError` for any other."""

_NUMBERS = (float, int, np.floating, np.integer, np.bool_, Decimal)
_PLAIN_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d($|[T ]\d\d:\d\d)")
_EPOCH, _DAY = datetime.datetime(1970, 1, 1), datetime.timedelta(days=1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=datetime.UTC)
_EXACT_IN_FLOAT32 = 2**24


class NotPlainError(ValueError):
    """A cell needs the conversions, the warning or the error that a frame's column would get."""


def cell_reader(schema: Schema, column: Column, on_unseen: Callable[[str], float]) -> CellReader:
    """The reader for a column. `on_unseen` is given its name at a category that is new."""
    if column.categories is not None:
        return _category_reader(column, schema.missing_word, on_unseen)
    blanks = {"", schema.missing_word}
    has_decimal_comma = schema.decimal_marks.get(column.name) == ","
    match column.kind:
        case "number" if column.name not in schema.units and not has_decimal_comma:
            return _number_reader(blanks, parse_number)
        case "number" | "category":  # Text would need a check of its format, or have no code.
            return _number_reader(blanks, refuse)
        case "date":
            return partial(_read_date, blanks, schema.date_formats.get(column.name))
        case "time" | "duration":
            return partial(_read_length, blanks, column.kind, schema.date_formats.get(column.name))
    return lambda cell: math.nan


def refuse(cell: Any) -> float:
    """The reader for which no cell is plain."""
    raise NotPlainError


def is_null(cell: Any) -> bool:
    """Whether it is None, a NaN or a NaT of any type, or pandas' `NA`."""
    if cell is None or cell is getattr(sys.modules.get("pandas"), "NA", None):
        return True
    return isinstance(cell, (*_NUMBERS, datetime.date, np.datetime64)) and cell != cell


def _null(cell: Any) -> float:
    return math.nan if is_null(cell) else refuse(cell)


def _number_reader(blanks: set[str | None], parse: Callable[[str], float]) -> CellReader:
    def read(cell: Any) -> float:
        if isinstance(cell, _NUMBERS) and not isinstance(cell, np.timedelta64):
            return float(cell)
        if isinstance(cell, str):
            return math.nan if cell in blanks else parse(cell)
        return _null(cell)

    return read


def parse_number(text: str) -> float:
    """The value of text such as `-12.5`, which has no other reading."""
    return float(text) if _PLAIN_NUMBER.fullmatch(text) else refuse(text)


def whole_number(cell: Any) -> int:
    """An integer, or a float that surely is one, as pandas makes where another is missing."""
    is_integer = type(cell) is int or isinstance(cell, np.integer)
    is_whole = isinstance(cell, float | np.floating) and float(cell).is_integer()
    if is_integer or (is_whole and abs(cell) < _EXACT_IN_FLOAT32):
        return int(cell)
    raise NotPlainError


def _category_reader(
    column: Column, missing_word: str | None, on_unseen: Callable[[str], float]
) -> CellReader:
    assert column.categories is not None
    codes = category_codes(column.categories)

    def read_text(cell: Any) -> float:
        if isinstance(cell, str):
            if cell == missing_word:
                return math.nan
            code = codes.get(cell if cell in codes else normalised(cell))
            return on_unseen(column.name) if code is None else float(code)
        return float(codes[str(cell)]) if isinstance(cell, bool | np.bool_) else _null(cell)

    def read_integer(cell: Any) -> float:
        if type(cell) is not int and is_null(cell):
            return math.nan
        code = codes.get(whole_number(cell))
        return on_unseen(column.name) if code is None else float(code)

    return read_text if column.categories.dtype == object else read_integer


def _days_from_epoch(moment: datetime.datetime) -> float:
    return (moment - (_EPOCH if moment.tzinfo is None else _UTC_EPOCH)) / _DAY


def _read_date(blanks: set[str | None], date_format: str | None, cell: Any) -> float:
    if isinstance(cell, str):
        return math.nan if cell in blanks else _days_from_epoch(_parse_date(cell, date_format))
    if isinstance(cell, datetime.datetime):
        return _days_from_epoch(cell) if cell == cell else math.nan  # pandas' NaT is one too.
    if isinstance(cell, datetime.date):
        return float(cell.toordinal() - _EPOCH.toordinal())
    return float(days_of(np.asarray(cell))) if isinstance(cell, np.datetime64) else _null(cell)


def _parse_date(text: str, date_format: str | None) -> datetime.datetime:
    """A date in the format of the training file, or else in ISO 8601."""
    if date_format is not None and "%" in date_format:
        with suppress(ValueError, re.error):
            return datetime.datetime.strptime(text, date_format)
    if not _ISO_DATE.match(text):
        raise NotPlainError
    return datetime.datetime.fromisoformat(text)


def _read_length(blanks: set[str | None], kind: str, date_format: str | None, cell: Any) -> float:
    """A duration, or a time of day, in days."""
    if isinstance(cell, str):
        if cell in blanks:
            return math.nan
        if kind != "time" or ":" not in cell or date_format not in (None, "%H:%M", "%H:%M:%S"):
            raise NotPlainError
        cell = datetime.time.fromisoformat(cell)
    if isinstance(cell, datetime.time) and cell.tzinfo is None:
        return _days_from_epoch(datetime.datetime.combine(_EPOCH, cell))
    if isinstance(cell, datetime.timedelta):
        return cell / _DAY
    return float(days_of(np.asarray(cell))) if isinstance(cell, np.timedelta64) else _null(cell)
