"""Cutting a column into bands: ranges of about equal size, or its commonest categories."""

from dataclasses import dataclass

import numpy as np

from hornbeam._engine import F64, I64, Array
from hornbeam._report.naming import format_value
from hornbeam._report.page import number
from hornbeam._report.rows import ColumnValues
from hornbeam._tabular.columns import Column

_LEAST_SHARE = 0.02


@dataclass(frozen=True)
class Bands:
    """The bands of a column. After its own come one for all other values, and one for missing."""

    column: Column
    lows: Array  # The least value in each band, in rising order.
    highs: Array
    are_ranges: bool  # Otherwise each band is one value.

    @property
    def count(self) -> int:
        return len(self.lows) + 2

    @property
    def is_ordered(self) -> bool:
        return self.column.kind != "category" or self.column.ordered

    def codes(self, values: Array) -> I64:
        """Each row's band. The first and the last range have no outer ends."""
        other = len(self.lows)
        codes = np.maximum(np.searchsorted(self.lows, values, "right") - 1, 0)
        if other and not self.are_ranges:
            codes[self.lows[codes] != values] = other
        codes[np.isnan(values)] = other + 1
        return codes

    def name(self, first: int, last: int | None = None) -> str:
        """What the page calls a band, or the ordered bands from `first` to `last`."""
        last, own = first if last is None else last, len(self.lows)
        if first >= own:
            return "(other)" if first == own else "(missing)"
        low, high = self._value(self.lows[first]), self._value(self.highs[last])
        if low == high or (first == last and not self.are_ranges):
            return low
        if first == 0 and last < own - 1:
            return f"≤ {high}"
        return f"≥ {low}" if last == own - 1 else f"{low} to {high}"

    def _value(self, value: float) -> str:
        if self.column.kind == "number":
            return f"{value:.0f}" if value == round(value) and abs(value) < 1e4 else number(value)
        return format_value(self.column, value)


def bands_of(given: ColumnValues, sizes: F64, most: int, most_categories: int = 0) -> Bands:
    """Up to `most` bands. `sizes` say how much each row counts."""
    column, values = given
    is_present = ~np.isnan(values)
    distinct, places = np.unique(values[is_present], return_inverse=True)
    mass = np.bincount(places, abs(sizes[is_present]), len(distinct))
    if column.kind == "category":
        common = np.sort(np.argsort(-mass, kind="stable")[: most_categories or most])
        return Bands(column, distinct[common], distinct[common], are_ranges=False)
    if len(distinct) <= most or not mass.any():
        return Bands(column, distinct[:most], distinct[:most], are_ranges=False)
    starts = _equal_ranges(mass, most)
    ends = np.append(starts[1:], len(distinct)) - 1
    return Bands(column, distinct[starts], distinct[ends], are_ranges=True)


def _equal_ranges(mass: F64, most: int) -> I64:
    """Where each range starts. A common value has its own, and the rest share the others."""
    step = mass.sum() / most
    for _ in range(5):
        step = max(np.minimum(mass, step).sum() / most, _LEAST_SHARE * mass.sum())
    capped = np.minimum(mass, step)
    count = int(np.clip(round(capped.sum() / step), 2, most))
    middles = (np.cumsum(capped) - capped / 2) / capped.sum()
    return np.flatnonzero(np.diff(np.minimum((middles * count).astype(int), count - 1), prepend=-1))


def ranks_of(values: Array, sizes: F64, most: int = 10) -> tuple[Bands, I64]:
    """Bands of predictions, which are deciles by default, and each row's band."""
    bands = bands_of(ColumnValues(Column(""), values), sizes, most)
    return bands, bands.codes(values)
