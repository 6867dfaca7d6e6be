"""What each column of the user's table is, and the plain features that come from it."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np

from hornbeam._auto.frames import days_in, days_of, is_date
from hornbeam._engine import (
    F32,
    F64,
    FLOAT32_MAX,
    I64,
    Array,
    HornbeamError,
    Mask,
    listed,
    read_column,
    recode,
    warn,
    warn_of_numbers_in_text,
)

Kind = Literal["number", "category", "date"]

WIDTHS: dict[Kind, int] = {"number": 1, "category": 1, "date": 4}
UNSEEN = -1

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_THURSDAY = 3  # The weekday of 1970-01-01.


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    origin: float = 0.0  # Taken from each number first, so that float32 keeps close ones apart.
    levels: Array = field(default_factory=lambda: np.empty(0, object))
    novelty: float = 0.0  # The share of new rows that should hold a category unseen in training.

    @classmethod
    def of(cls, series: nw.Series[Any]) -> "Column":
        numbers, levels = _contents(series)
        present = numbers[np.isfinite(numbers)]
        if levels is None or _are_dates(series, levels):
            kind: Kind = "number" if levels is None and not is_date(series) else "date"
            is_apart = kind == "number" and len(present)
            origin = np.clip(0, present.min(), present.max()) if is_apart else 0
            return cls(series.name, kind, float(origin))
        warn_of_numbers_in_text(series, levels)
        counts = np.bincount(present.astype(np.intp), minlength=len(levels))
        lone = np.count_nonzero(counts == 1)  # Good and Turing's estimate.
        seen = np.sort(levels[counts > 0])
        return cls(series.name, "category", levels=seen, novelty=lone / len(numbers))

    def read(self, series: nw.Series[Any]) -> tuple[list[Array], list[Any]]:
        """Its features, and the categories that training did not see."""
        numbers, levels = _contents(series)
        kind = "date" if is_date(series) else "number" if levels is None else "category"
        if np.isnan(numbers).all():  # Such a column may have any type.
            return [numbers] * WIDTHS[self.kind], []
        if levels is not None and self.kind == "date":
            return _calendar(self._parsed(numbers, levels)), []
        if kind != self.kind:
            raise HornbeamError(
                f"Column {self.name!r} held a {self.kind} in each row of training, but its type "
                f"here is {series.dtype}. Convert it back."
            )
        if levels is not None:
            codes, unseen = recode(numbers.astype(np.float32), levels, self.levels, repr(self.name))
            return [np.where(np.isnan(codes) & ~np.isnan(numbers), UNSEEN, codes)], unseen
        if kind == "date":
            return _calendar(numbers), []
        for row in np.flatnonzero(np.maximum(abs(numbers), abs(self.origin)) > FLOAT32_MAX / 2)[:1]:
            raise HornbeamError(
                f"Column {self.name!r} holds inf, or a number too large for float32, in row "
                f"{row:,}. Clip it, or mark it as missing."
            )
        return [numbers - self.origin], []

    def _parsed(self, codes: F64, texts: Array) -> F64:
        places = np.nan_to_num(codes, nan=len(texts)).astype(np.intp)
        days: F64 = np.append(days_of(texts.astype(str)), np.nan)[places]
        is_filled = np.append(texts != "", False)[places]
        for row in np.flatnonzero(np.isnan(days) & is_filled)[:1]:
            raise HornbeamError(
                f"Column {self.name!r} holds dates, but row {row:,} has {texts[places[row]]!r}. "
                "Convert the column to dates, or write them like 2024-12-31."
            )
        return days


def _contents(series: nw.Series[Any]) -> tuple[F64, Array | None]:
    """Numbers, days or codes, with NaN for nulls, and what any codes stand for."""
    days = days_in(series)
    _, numbers, levels = read_column(series) if days is None else (None, days, None)
    return np.asarray(numbers, np.float64), levels


def _are_dates(series: nw.Series[Any], texts: Array) -> bool:
    """Readers of CSV leave dates as text."""
    filled = texts[texts != ""] if series.dtype == nw.String else texts[:0]
    is_valid = np.array([bool(_ISO_DATE.match(each)) for each in filled], np.bool_)
    if 2 * is_valid.sum() <= len(filled):
        return False
    is_valid &= ~np.isnan(days_of(filled))
    if is_valid.any() and not is_valid.all():
        warn(
            f"Column {series.name!r} is taken as categories, but most of its values are dates, "
            f"unlike {listed(filled[~is_valid].tolist(), 3)}. Correct those, or make them nulls."
        )
    return bool(is_valid.all())


def _calendar(days: F64) -> list[Array]:
    """The days, and the place of each in its week, its year and its day."""
    whole = np.floor(days)
    dates = np.nan_to_num(whole).astype(np.int64).astype("datetime64[D]")
    new_years = dates.astype("datetime64[Y]").astype("datetime64[D]").astype(np.int64)
    return [days, (whole + _THURSDAY) % 7, whole - new_years, np.round((days - whole) * 86_400)]


@dataclass(frozen=True)
class Schema:
    columns: list[Column]
    has_names: bool
    _warned: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, frame: nw.DataFrame[Any], has_names: bool) -> "Schema":
        return cls([Column.of(frame.get_column(name)) for name in frame.columns], has_names)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def sources(self) -> I64:
        """The column of each feature."""
        return np.repeat(range(len(self.columns)), [WIDTHS[each.kind] for each in self.columns])

    @cached_property
    def is_coded(self) -> Mask:
        """The features whose codes have no order. Two categories have one, either way round."""
        return np.array([len(column.levels) > 2 for column in self.columns])[self.sources]

    def read(self, frame: nw.DataFrame[Any], has_names: bool) -> F32:
        """Rows by features. Columns go by name where both sides have names, or the same labels."""
        present = set(frame.columns)
        by_name = (has_names and self.has_names) or present == set(self.names)
        names = self.names if by_name else frame.columns
        if lacking := [name for name in names if name not in present]:
            raise HornbeamError(f"X lacks the column(s) {listed(lacking)}, which training had.")
        features = []
        for column, name in zip(self.columns, names, strict=True):
            own, unseen = column.read(frame.get_column(name))
            features += own
            if unseen:
                self._warn_if_surprising(column, unseen, own[0])
        values = np.stack(features, axis=1, dtype=np.float32)
        for feature, source in enumerate(self.sources):
            if self.columns[source].kind == "category" and not self.is_coded[feature]:
                values[values[:, feature] == UNSEEN, feature] = np.nan
        return values

    def _warn_if_surprising(self, column: Column, unseen: list[Any], codes: F32) -> None:
        """New customers are to be expected, and new days of the week are not."""
        rows, expected = np.count_nonzero(codes == UNSEEN), column.novelty * len(codes)
        if rows > (2 * expected + 5 if expected else 0) and column.name not in self._warned:
            self._warned.add(column.name)
            warn(
                f"Column {column.name!r} has categories that training did not see, in {rows:,} "
                f"of {len(codes):,} rows: {listed(unseen)}. They tell the model nothing."
            )
