"""A hornbeam model, which needs only Python's standard library.

`predict(record)` scores a dict that has a key for each of `COLUMNS`, with None or NaN for a missing
value. A classifier also has `predict_proba(record)`.
"""

from __future__ import annotations

import math
import operator
import re
from array import array
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone
from numbers import Real
from typing import Any

_Rows = Sequence[tuple[float, ...]]

nan, inf = math.nan, math.inf
_DAY = timedelta(days=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)  # noqa: UP017 (Python 3.9 has no other name)


def _float32(x: float) -> float:
    return array("f", [x])[0]


def _exp(x: float) -> float:
    return math.exp(min(x, 700.0))


def _is_null(cell: Any) -> bool:
    try:
        return cell is None or bool(cell != cell)
    except TypeError:  # pandas.NA is neither true nor false.
        return True


class _Row:
    """A record's cells as text or numbers. Dates, times and durations are numbers of days."""

    def __init__(
        self, record: Mapping[str, Any], columns: Sequence[str], markers: Sequence[float | str]
    ) -> None:
        if not hasattr(record, "keys"):
            raise TypeError(f"The record must be a dict, not {type(record).__name__}.")
        absent = [name for name in columns if name not in record]
        if absent:
            raise ValueError(
                f"The record lacks the column(s) {', '.join(map(repr, absent))}, which the model "
                "needs. Give None for a missing value."
            )
        self._record, self._markers = record, markers

    def _cell(self, name: str) -> Any:
        cell = self._record[name]
        is_blank = isinstance(cell, str) and (not cell or cell in self._markers)
        return None if is_blank or _is_null(cell) else cell

    def _error(self, name: str, expected: str) -> ValueError:
        return ValueError(f"Column {name!r} must hold {expected}, not {self._record[name]!r}.")

    def text(self, name: str, categories: Mapping[str, float]) -> str | None:
        """A number stands for the category that spells it, so 7 finds "007"."""
        cell = self._record[name]
        if _is_null(cell):
            return None
        if isinstance(cell, str) or str(cell) in categories:
            return str(cell)
        numbers = {each: _number_in(each) for each in categories}
        found = [each for each, number in numbers.items() if number == cell]
        is_numeric = any(number == number for number in numbers.values())
        if len(found) > 1 or not (is_numeric and isinstance(cell, Real)):
            raise self._error(name, "text")
        return found[0] if found else str(cell)

    def integer(self, name: str) -> float:
        number = self.number(name)
        if number % 1 > 0:
            raise self._error(name, "a whole number")
        return number

    def number(self, name: str) -> float:
        cell = self._cell(name)
        if cell is None:
            return nan
        try:
            number = float(cell)
        except (TypeError, ValueError, OverflowError):
            raise self._error(name, "a number") from None
        if math.isinf(_float32(number)) and number not in self._markers:
            raise self._error(name, "a number within the range of float32")
        return number

    def grouped_number(self, name: str) -> float:
        """For a column in which the training file's points grouped the thousands."""
        cell = self._cell(name)
        if isinstance(cell, str) and "." in cell:
            raise self._error(name, "a number (a point in its text may group the thousands)")
        return self.number(name)

    def offset(self, name: str) -> float:
        number = self.number(name)
        if number != number:
            raise self._error(name, "a number, since it is an offset")
        return number

    def exposure(self, name: str) -> float:
        number = self.number(name)
        if not number > 0:
            raise self._error(name, "a number above 0, since it is an exposure")
        return number

    def date(self, name: str, spelling: str | None) -> float:
        cell = self._cell(name)
        if cell is None:
            return nan
        own = spelling if isinstance(cell, str) else None
        moment = cell if isinstance(cell, datetime) else _parse(str(cell), own, datetime)
        if moment is None or (not isinstance(cell, (date, str)) and "-" not in str(cell)):
            raise self._error(name, "a date, or text such as '2024-12-31'")
        if moment.tzinfo is None:
            moment = moment.replace(tzinfo=_EPOCH.tzinfo)
        return float((moment - _EPOCH) / _DAY)

    def time(self, name: str, spelling: str | None) -> float:
        cell = self._cell(name)
        if cell is None or isinstance(cell, timedelta):
            return self.duration(name)
        clock = _parse(str(cell), spelling, time) if isinstance(cell, (time, str)) else None
        if clock is None or clock.utcoffset():
            raise self._error(name, "a time of day, or text such as '23:59'")
        seconds = 3600 * clock.hour + 60 * clock.minute + clock.second
        return timedelta(0, seconds, clock.microsecond) / _DAY

    def duration(self, name: str) -> float:
        cell = self._cell(name)
        if cell is None:
            return nan
        if not isinstance(cell, timedelta):
            raise self._error(name, "a timedelta")
        return cell / _DAY


def _number_in(text: str) -> float:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return nan


def _parse(text: str, spelling: str | None, kind: Any) -> Any:
    """A date or a time, as the training file spelled it or else in ISO 8601. None if neither."""
    text = re.sub(r"(?<=\.\d{6})\d+", "", text.strip())  # Nanoseconds.
    text = re.sub(r"(?i)\bSept\b", "Sep", text)
    for each in _variants(spelling) if spelling and "%" in spelling else ():
        with suppress(ValueError, re.error):
            return datetime.strptime(text, each)
    if quarter := re.fullmatch(r"(\d{4})[- ]?[Qq]([1-4])", text):
        text = f"{quarter[1]}-{3 * int(quarter[2]) - 2}"
    if day := re.fullmatch(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?)([ T].*)?)?", text):
        text = f"{day[1]}-{day[2]:0>2}-{day[3] or 1:0>2}{day[4] or ''}"
    try:
        return kind.fromisoformat(re.sub(r"Z$| UTC$", "+00:00", text))
    except ValueError:
        return None


def _variants(spelling: str) -> list[str]:
    """A format, and the same with or without a fraction of a second, and with a time zone."""
    old, new = (".%f", "") if "%f" in spelling else ("%S", "%S.%f")
    formats = dict.fromkeys([spelling, spelling.replace(old, new)])
    return [each + zone for zone in ("", " %z", "%z", " UTC", " GMT") for each in formats]


def _code(codes: Mapping[str, float], unseen: float, trims: bool, text: str | None) -> float:
    return nan if text is None else codes.get(text.strip(" ") if trims else text, unseen)


def _integers(text: str) -> list[int]:
    return list(map(int, text.split()))


def _singles(text: str) -> list[float]:
    return array("f", map(float, text.split())).tolist()


def _doubles(text: str) -> list[float]:
    return list(map(float, text.split()))


class _Forest:
    """Trees. A root or a child is the number of a split, or `~leaf`."""

    def __init__(self, width: int, **tables: str) -> None:
        self._width, self._leaves = width, _singles(tables["leaves"])
        self._trees = list(zip(_integers(tables["roots"]), _integers(tables["outputs"])))  # noqa: B905
        starts, codes = _integers(tables["set_starts"]), _integers(tables["sets"])
        sets = [
            frozenset(codes[start : starts[at + 1]]) or None for at, start in enumerate(starts[:-1])
        ]
        links = (
            _integers(tables[name]) for name in ("features", "lefts", "rights", "default_lefts")
        )
        self._splits = list(zip(_singles(tables["thresholds"]), sets, *links))  # noqa: B905

    def __call__(self, features: Sequence[float], start: Sequence[float]) -> Sequence[float]:
        margins = array("f", start)  # Each sum is rounded, as it was in training.
        splits, leaves, width = self._splits, self._leaves, self._width
        for node, output in self._trees:
            while node >= 0:
                threshold, codes, feature, left, right, default_left = splits[node]
                value = features[feature]
                if value != value:
                    node = left if default_left else right
                elif codes:
                    node = right if value in codes else left
                else:
                    node = left if value < threshold else right
            for lane in range(width):
                margins[output + lane] += leaves[~node * width + lane]
        return margins


def _rows(width: int, numbers: list[float]) -> list[tuple[float, ...]]:
    return [tuple(numbers[start : start + width]) for start in range(0, len(numbers), width)]


def _dot(left: Sequence[float], right: Sequence[float]) -> float:
    return float(sum(map(operator.mul, left, right)))


def _affine(weights: _Rows, biases: Sequence[float], x: Sequence[float]) -> list[float]:
    return [bias + _dot(weights[at], x) for at, bias in enumerate(biases)]


class _Lookup:
    """A table with a row for each of some keys, and a last one for any other."""

    def __init__(self, keys: _Rows, table: _Rows) -> None:
        self._rows, self._default = {key: table[at] for at, key in enumerate(keys)}, table[-1]

    def __call__(self, *key: float) -> Sequence[float]:
        return self._rows.get(key, self._default)


def _interpolate(knots: Sequence[float], heights: _Rows, x: float) -> Sequence[float]:
    if x != x:
        return heights[-1]
    x = min(max(x, knots[0]), knots[-1])
    high = bisect_left(knots, x, 1)
    share = (x - knots[high - 1]) / (knots[high] - knots[high - 1])
    return [low + share * (heights[high][at] - low) for at, low in enumerate(heights[high - 1])]


def _kernel(centres: _Rows, weights: _Rows, is_smooth: bool, x: Sequence[float]) -> list[float]:
    distances = [math.dist(x, centre) for centre in centres]
    likeness = [math.exp(-each) * (1 + each if is_smooth else 1) for each in distances]
    return [_dot(own, likeness) for own in weights]


def _word_sums(words: Sequence[str], weights: _Rows, text: str | None) -> list[float]:
    found = re.findall(rb"[0-9a-z\x80-\xff]+", (text or "").encode().lower())
    sums = [0.0] * len(weights[0])
    for word in sorted({each.decode() for each in found}):
        place = bisect_left(words, word)
        if place < len(words) and words[place] == word:
            sums = list(map(operator.add, sums, weights[place]))
    return sums
