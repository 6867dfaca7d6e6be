"""The automatic estimators' features: what they derive from each column of their schema."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from hornbeam._auto.words import WordScores
from hornbeam._engine import (
    F32,
    F64,
    FLOAT32_MAX,
    I64,
    Array,
    HornbeamError,
    Mask,
    collapsing_columns,
    listed,
    recode,
    warn,
)
from hornbeam._tabular.columns import Column, ColumnData, days_in_iso_text
from hornbeam._tabular.frames import Frame, as_frame, is_frame, read_column, warn_of_misread_text
from hornbeam._tabular.named_arrays import as_pandas, is_named_arrays
from hornbeam._tabular.records import RecordEncoder
from hornbeam._tabular.schema import Schema

UNSEEN = -1
"""The code of a category that training did not see."""

_DATE_FEATURES = 4
_LARGEST = FLOAT32_MAX / 2  # So that a number less its origin is finite.
_SECONDS_A_DAY = 86_400
_THURSDAY = 3  # The weekday of 1970-01-01.
_LENGTHS = ("time", "duration")
_MOST_DAYS = 3_000_000  # Larger numbers for a length of time are in some smaller unit.
_MOST_MERGED_INTEGERS, _MOST_MERGED_DATES = 0.01, 0.5  # As shares of the distinct values.
_MOST_STRAY_VALUES = 3  # So few, far from the rest, may be codes such as 0 or -1.
_MOST_DATE_GAPS = 10  # Mean gaps between training's dates, by which a later one is no surprise.
_NEAR_ZERO = 4  # In ranges of a column. Centring one so near gains only about two bits.
_SPELLED_VALUES = 1000  # A sample, since writing floats as text is slow.


class ColumnStatistics(NamedTuple):
    """What training measured of one column."""

    origin: float = 0.0  # Subtracted from each number, so that float32 keeps close ones apart.
    unseen_rate: float = 0.0  # The share of new rows expected to hold an unseen category.
    latest: float | None = None  # The day after which a date is beyond those of training.
    is_rounded: bool = False  # Whether a number is rounded to float32 before it is centred too.


@dataclass(frozen=True)
class FeatureEncoder:
    """Turns a table into float32 features.

    A date has four and any other column one. The word scores of free text come after those.
    """

    schema: Schema
    statistics: list[ColumnStatistics]
    word_scores: list[WordScores] = field(default_factory=list)
    has_untyped_times: bool = False  # Whether its numbers may be times or durations, as in 0.1.
    _warned: set[str] = field(default_factory=set)

    @classmethod
    def fit(
        cls, frame: Frame, schema: Schema, monotone: Collection[str] = (), has_time: bool = False
    ) -> "FeatureEncoder":
        """Infer the columns of a training table. `schema` has all else that is known of it.

        The `monotone` columns keep any order of their categories. Unless the model `has_time`, it
        warns of dates beyond these.
        """
        inferred = [_infer(frame.get_column(name), name in monotone) for name in frame.columns]
        statistics = [each._replace(latest=None) if has_time else each for _, each in inferred]
        return cls(schema.with_columns(column for column, _ in inferred), statistics)

    def without_categories(self, positions: Collection[int]) -> "FeatureEncoder":
        """A copy in which these columns of text have no categories, and so only their words."""
        columns = tuple(
            replace(column, categories=np.empty(0, object)) if at in positions else column
            for at, column in enumerate(self.schema.columns)
        )
        return replace(self, schema=replace(self.schema, columns=columns))

    @cached_property
    def sources(self) -> I64:
        """The column that each feature comes from."""
        widths = [_DATE_FEATURES if each.kind == "date" else 1 for each in self.schema.columns]
        scored = [each.column for each in self.word_scores for _ in each.weights.T]
        return np.append(np.repeat(range(len(widths)), widths), np.array(scored, np.int64))

    @cached_property
    def first_features(self) -> I64:
        """Each column's first feature: its number, its code or its days."""
        return np.unique(self.sources, return_index=True)[1]

    @cached_property
    def is_nominal(self) -> Mask:
        """Which features are codes with no order."""
        is_nominal = np.zeros(len(self.sources), np.bool_)
        is_nominal[self.first_features] = list(map(_is_nominal, self.schema.columns))
        return is_nominal

    def transform(self, frame: Frame, has_names: bool, missing: float | None = None) -> F32:
        """Rows by features. Columns go by name where both sides have names, or the same labels."""
        schema, present = self.schema, set(frame.columns)
        by_name = (has_names and schema.has_names) or present == set(schema.names)
        names = schema.names if by_name else frame.columns
        if lacking := [name for name in names if name not in present]:
            raise HornbeamError(f"X lacks the column(s) {listed(lacking)}, which training had.")
        return self.of_columns(
            lambda at: read_column(frame.get_column(names[at])), len(frame), missing
        )

    def of_columns(self, read: Callable[[int], ColumnData], rows: int, missing: Any) -> F32:
        """Rows by features. `read` gives the values of the schema's column at a position."""
        schema, features = self.schema, list[Array]()
        texts: dict[str, ColumnData] = {}
        for at, (column, statistics) in enumerate(
            zip(schema.columns, self.statistics, strict=True)
        ):
            if column.kind == "empty":
                features.append(np.full(rows, np.nan))
                continue
            data = self._convert(column, read(at), missing)
            if column.kind == "date":
                self._warn_of_later_dates(data, statistics.latest)
                features += _calendar(data.values.astype(np.float64))
            elif column.categories is not None:
                features.append(self._codes(data, column, statistics.unseen_rate))
                texts[column.name] = data
            else:
                features.append(_centred(data, statistics))
        for scores in self.word_scores:
            data = texts[schema.names[scores.column]]
            distinct = np.empty(0, object) if data.categories is None else data.categories
            features += list(scores.transform(distinct, data.values).T)
        return np.stack(features, axis=1, dtype=np.float32)

    @cached_property
    def _plain(self) -> "_PlainRows":
        return _PlainRows(self)

    def of_plain_rows(self, data: Any) -> F32 | None:
        """The fast path for records and short frames. It is None where they need any warning."""
        return None if self.word_scores else self._plain.features(data, self._warned)

    def column_values(self, features: F32) -> F64:
        """One number for each column, as a booster would have it: a value, days or a code."""
        values = features[:, self.first_features]
        is_category = np.array([each.kind == "category" for each in self.schema.columns])
        values[is_category & (values == UNSEEN)] = np.nan
        return np.asarray(values + np.array([each.origin for each in self.statistics]))

    def _convert(self, column: Column, data: ColumnData, missing: float | None) -> ColumnData:
        data = data.without(missing)
        if self.has_untyped_times and column.kind == "number" and data.kind in _LENGTHS:
            return data
        may_be_days = column.kind in _LENGTHS and data.kind == "number"
        if may_be_days and not (abs(data.values) > _MOST_DAYS).any():
            warn(
                f"Column {data.name!r} holds {column.kind}s in the model, but numbers here, "
                "which are taken as days."
            )
            return data
        return self.schema.convert(column, data).without(missing)

    def _warn_of_later_dates(self, data: ColumnData, latest: float | None) -> None:
        if latest is None or data.name in self._warned:
            return
        if rows := np.count_nonzero(data.values > latest):
            self._warned.add(data.name)
            warn(
                f"Column {data.name!r} has dates beyond those of training, in {rows:,} of "
                f"{len(data.values):,} rows. No trend is carried on to them, and validation_loss_ "
                f"and any intervals are optimistic there. To forecast, fit with time={data.name!r}."
            )

    def _codes(self, data: ColumnData, column: Column, unseen_rate: float) -> F32:
        """The training codes. Target encoding has a group for `UNSEEN`, where it is used."""
        categories = column.categories
        if data.kind == "empty" or data.categories is None:
            return data.values.astype(np.float32)
        if categories is None or not len(categories):
            return np.full(len(data.values), np.nan, np.float32)
        codes, unseen = recode(data.values, data.categories, categories, repr(data.name))
        is_unseen = np.isnan(codes) & ~np.isnan(data.values)
        rows = np.count_nonzero(is_unseen)
        if rows > _most_unseen(unseen_rate, len(codes)) and data.name not in self._warned:
            self._warned.add(data.name)
            warn(
                f"Column {data.name!r} has categories that training did not see, in {rows:,} "
                f"of {len(codes):,} rows: {listed(unseen)}. They tell the model nothing."
            )
        return np.where(is_unseen, np.float32(UNSEEN), codes) if _is_nominal(column) else codes


class _PlainRows:
    """An encoder's features for rows of plain cells, from all of the columns at once."""

    def __init__(self, encoder: FeatureEncoder) -> None:
        columns, self._statistics = encoder.schema.columns, encoder.statistics
        self._records = RecordEncoder(encoder.schema, lambda name: UNSEEN)
        self._sources, self._origins = (
            encoder.sources,
            np.array([x.origin for x in self._statistics]),
        )
        self._is_rounded = np.array([x.is_rounded for x in self._statistics])
        self._is_category = np.array([each.kind == "category" for each in columns])
        self._unseen = np.where(list(map(_is_nominal, columns)), UNSEEN, np.nan)
        self._dates = np.flatnonzero([each.kind == "date" for each in columns])
        self._calendars = encoder.first_features[self._dates] + np.arange(_DATE_FEATURES)[:, None]
        self._latest = np.array(
            [np.inf if x.latest is None else x.latest for x in self._statistics]
        )
        self._has_room = bool((abs(self._origins) <= _LARGEST).all())

    def features(self, data: Any, warned: set[str]) -> F32 | None:
        values = self._records.encode(data, None)
        if values is None or not self._has_room or (abs(values) > _LARGEST).any():
            return None
        is_unseen, is_late = (values == UNSEEN) & self._is_category, values > self._latest
        if (is_unseen | is_late).any():
            for at in np.flatnonzero((is_unseen | is_late).any(axis=0)):
                most = _most_unseen(self._statistics[at].unseen_rate, len(values))
                is_surprising = is_late[:, at].any() or is_unseen[:, at].sum() > most
                if is_surprising and self._records.schema.columns[at].name not in warned:
                    return None
            values = np.where(is_unseen, self._unseen, values)
        values = np.where(self._is_rounded, values.astype(np.float32), values)
        features = (values - self._origins)[:, self._sources]
        if len(self._dates):
            features[:, self._calendars] = np.stack(_calendar(values[:, self._dates]), axis=1)
        return np.ascontiguousarray(features, np.float32)


def _most_unseen(unseen_rate: float, rows: int) -> float:
    """How many rows may hold unseen categories: new customers may, and new weekdays may not."""
    return 2 * unseen_rate * rows + 5 if unseen_rate * rows else 0


def _is_nominal(column: Column) -> bool:
    """Whether it has categories with no order. Two have one, either way round."""
    return column.categories is not None and len(column.categories) > 2 and not column.ordered


def read_frame(data: Any) -> tuple[Frame, bool]:
    """A frame, an array or a list of rows as a frame, and whether its columns came with names."""
    if sparse.issparse(data):
        raise TypeError("X is sparse. Make it dense, or use XGBClassifier or XGBRegressor.")
    if is_named_arrays(data):
        data = as_pandas(data)
    if not is_frame(data) or nw.dependencies.is_into_series(data):
        data = _frame_of_cells(data)
    labels = data.columns if isinstance(data, pd.DataFrame) else None
    return as_frame(data), labels is None or any(isinstance(each, str | tuple) for each in labels)


def _frame_of_cells(data: Any) -> pd.DataFrame:
    # NumPy would turn the numbers in a list that also holds text into text.
    cells = np.array(data, object) if isinstance(data, list | tuple) else np.asanyarray(data)
    if not cells.ndim:
        raise TypeError(
            f"X must be a frame, an array or a list of rows, not {type(data).__name__}."
        )
    if cells.ndim != 2:
        raise HornbeamError(
            f"X must have 2 dimensions, rows by columns, but its shape is {cells.shape}. "
            "Reshape your data: reshape(-1, 1) for one column, or reshape(1, -1) for one row."
        )
    if cells.dtype.kind == "c":
        raise HornbeamError("Complex data not supported. Give each part a column of its own.")
    cells = cells.astype(cells.dtype.newbyteorder("="), copy=False)
    return pd.DataFrame(cells if np.ma.isMaskedArray(cells) else np.asarray(cells))


def _infer(series: nw.Series[Any], keeps_order: bool) -> tuple[Column, ColumnStatistics]:
    """A training column's kind and statistics, with warnings of what would mislead the model."""
    data = read_column(series)
    present = data.values[np.isfinite(data.values)].astype(np.float64)
    if np.isnan(data.values).all():
        return Column(data.name, "empty"), ColumnStatistics()
    if data.kind == "date" or (series.dtype == nw.String and _holds_iso_dates(data)):
        if data.kind == "date":
            _warn_of_merged_dates(data.name, present)
        column = Column(data.name, "date")
        return column, ColumnStatistics(latest=_latest(column.convert(data).values))
    if data.categories is None:
        statistics = _centring(present)
        _warn_of_merged_numbers(data, present - statistics.origin)
        return Column(data.name, data.kind), statistics
    warn_of_misread_text(series, data, dates=False)
    if keeps_order and data.ordered:
        return Column(data.name, "category", data.categories, ordered=True), ColumnStatistics()
    counts = np.bincount(present.astype(np.intp), minlength=len(data.categories))
    unseen_rate = np.count_nonzero(counts == 1) / len(data.values)  # Good and Turing's estimate.
    column = Column(data.name, "category", np.sort(data.categories[counts > 0]))
    return column, ColumnStatistics(unseen_rate=unseen_rate)


def _centring(numbers: F64) -> ColumnStatistics:
    """The origin of some finite numbers, and whether to round them before it is subtracted.

    Unless they are rounded, 7.4 and its float32 give two features, and a split may part those.
    They are not if they lie far from 0 and have more digits than float32, as epoch seconds do.
    """
    origin = float(np.clip(0, numbers.min(), numbers.max())) if len(numbers) else 0.0
    if not origin or abs(numbers).max() > _LARGEST:
        return ColumnStatistics(origin)
    if abs(origin) <= _NEAR_ZERO * np.ptp(numbers) or _fit_float32(numbers):
        return ColumnStatistics(float(np.float32(origin)), is_rounded=True)
    return ColumnStatistics(origin)


def _fit_float32(numbers: F64) -> bool:
    """Whether each is a float32, or the decimal that one is written as."""
    others = np.unique(numbers[numbers != numbers.astype(np.float32)])
    sample = others[:: len(others) // _SPELLED_VALUES + 1]
    return np.array_equal(sample.astype(np.float32).astype(str).astype(np.float64), sample)


def _latest(days: Array) -> float | None:
    """The last day, with room for the gap by which a row like those of training may be later."""
    distinct = np.unique(days[np.isfinite(days)]).astype(np.float64)
    if len(distinct) < 2:
        return None
    return float(distinct[-1] + _MOST_DATE_GAPS * (distinct[-1] - distinct[0]) / len(days))


def _warn_of_merged_numbers(data: ColumnData, centred: F64) -> None:
    """Warn if the feature of a numeric column cannot keep its values apart."""
    if collapsing_columns(centred[:, None]):
        sizes = np.unique(abs(centred))
        if np.count_nonzero(sizes < np.median(sizes) / 2) <= _MOST_STRAY_VALUES:
            cause = "a few others lie far from them. If those stand for 'unknown', make them nulls"
        else:
            cause = (
                f"its range leaves steps of up to {np.spacing(np.float32(sizes[-1])):g}. If finer "
                "ones matter, add a column that has them, such as the time since the row before"
            )
        warn(f"Column {data.name!r} has values so close that float32 makes them equal, as {cause}.")
        return
    # Past 2**53, integers were rounded before they were centred.
    is_integer = data.values.dtype.kind in "iu"
    if is_integer and _merged_share(data.values, centred) > _MOST_MERGED_INTEGERS:
        warn(
            f"Column {data.name!r} has integers so large and close that float32 makes them "
            "equal. Subtract the least one, or convert them with astype('category')."
        )


def _warn_of_merged_dates(name: str, days: F64) -> None:
    """Warn if most of a column's moments differ by less than the second that its features keep."""
    if _merged_share(days, np.round(days * _SECONDS_A_DAY)) > _MOST_MERGED_DATES:
        warn(
            f"Column {name!r} has times so close that its float32 features, which count whole "
            "seconds, make most of them equal. Give them as durations since the first."
        )


def _merged_share(before: Array, after: Array) -> float:
    """The share of the distinct values that a conversion has lost."""
    return 1 - len(pd.unique(after)) / len(pd.unique(before))


def _holds_iso_dates(data: ColumnData) -> bool:
    """Whether a column of text is dates such as 2024-12-31, which readers of CSV leave as text."""
    assert data.categories is not None
    texts = data.categories[data.categories != ""]
    is_date = ~np.isnan(days_in_iso_text(texts))
    if 2 * is_date.sum() <= len(texts):
        return False
    if not is_date.all():
        warn(
            f"Column {data.name!r} is taken as categories, but most of its values are dates, "
            f"unlike {listed(texts[~is_date].tolist(), 3)}. Correct those, or make them nulls."
        )
    return bool(is_date.all())


def _centred(data: ColumnData, statistics: ColumnStatistics) -> F64:
    values, origin = data.values.astype(np.float64), statistics.origin
    too_large = np.flatnonzero(np.maximum(abs(values), abs(origin)) > _LARGEST)
    if len(too_large):
        raise HornbeamError(
            f"Column {data.name!r} holds inf, or a number too large for float32, in row "
            f"{too_large[0]:,}. Clip it, or mark it as missing."
        )
    if statistics.is_rounded:
        values = values.astype(np.float32).astype(np.float64)
    return values - origin


def _calendar(days: F64) -> list[Array]:
    """A date's features: the days, the weekday, the day of the year and the second of the day."""
    whole = np.floor(days)
    dates = np.where(np.isnan(whole), 0, whole).astype(np.int64).astype("datetime64[D]")
    new_years = dates.astype("datetime64[Y]").astype("datetime64[D]").astype(np.int64)
    seconds = np.round((days - whole) * _SECONDS_A_DAY)
    return [days, (whole + _THURSDAY) % 7, whole - new_years, seconds]
