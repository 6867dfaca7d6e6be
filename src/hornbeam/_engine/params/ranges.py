"""The kinds of value that parameters take. Each may also come as text, as XGBoost's do."""

import ast
import math
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hornbeam._engine.arrays import FLOAT32_MAX

T = TypeVar("T")
Feature = int | str  # A position or a name.

_INT32_MAX = 2**31 - 1
_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103  # The least number that rounds to infinity.


class Range(NamedTuple):
    """The values that a parameter takes: in words, and as a parser that raises on others."""

    words: str
    parse: Callable[[Any], Any]


class PastLimit(ValueError):
    """A value that fits its range's words, which leave out the limit that this one holds."""


def _within(value: T, allowed: bool) -> T:
    if not allowed:
        raise ValueError
    return value


def number(low: float = 0.0, high: float = FLOAT32_MAX) -> Range:
    """Numbers are float32 in model files and configurations, and so they are here."""
    words = f"a number from {low:g} " + ("up" if high == FLOAT32_MAX else f"to {high:g}")

    def parse(value: Any) -> float:
        given = float(value)
        if FLOAT32_MAX < abs(given) < _FLOAT32_OVERFLOW:  # As the largest float32 is written.
            given = math.copysign(FLOAT32_MAX, given)
        return float(np.float32(_within(given, low <= given <= high)))

    return Range(words, parse)


def _narrowed(words: str, wider: Range, holds: Callable[[Any], bool]) -> Range:
    return Range(words, lambda value: _within(parsed := wider.parse(value), holds(parsed)))


def integer(low: int = 0, high: int = _INT32_MAX) -> Range:
    def parse(value: Any) -> int:
        is_whole = isinstance(value, int | np.integer) or str(value).lstrip("-").isdecimal()
        whole = int(value) if is_whole else _within(int(float(value)), float(value).is_integer())
        if whole > high == _INT32_MAX:
            raise PastLimit(f"{high:,}")
        return _within(whole, low <= whole <= high)

    least = f" from {low:,}" if low > -_INT32_MAX else ""
    most = f" to {high:,}" if high < _INT32_MAX else ""
    return Range(
        "a whole number" + least + (" up" if bool(least) != bool(most) else "") + most, parse
    )


def one_of(*choices: str) -> Range:
    return Range("one of " + ", ".join(choices), lambda value: _within(value, value in choices))


DEVICE = Range(
    "cpu, cuda, or cuda:N for one of several GPUs; gpu means cuda",
    lambda value: _within(value, bool(re.fullmatch(r"cpu|(cuda|gpu)(:[0-9]+)?", value))),
)


def several_of(*choices: str) -> Range:
    def parse(value: Any) -> tuple[str, ...]:
        names = tuple(map(str.strip, value.split(",") if isinstance(value, str) else value))
        return _within(names, bool(names) and set(names) <= set(choices))

    return Range("one or more of " + ", ".join(choices), parse)


def _names(value: Any) -> tuple[str, ...]:
    names = (value,) if isinstance(value, str) else tuple(value)
    return _within(tuple(dict.fromkeys(names)), all(isinstance(name, str) for name in names))


def _numbers(value: Any) -> tuple[float, ...]:
    items = value.strip("[](), ").split(",") if isinstance(value, str) else np.ravel(value)
    return _within(tuple(map(number(-FLOAT32_MAX).parse, items)), len(items) > 0)


def _literal(value: Any) -> Any:
    return ast.literal_eval(value.strip() or "()") if isinstance(value, str) else value


def _feature(value: Any) -> Feature:
    return str(value) if isinstance(value, str) else int(integer().parse(value))


def _trends(value: Any) -> tuple[int, ...] | dict[Feature, int]:
    given, trend = _literal(value), integer(-1, 1).parse
    if isinstance(given, Mapping):
        return {_feature(name): trend(each) for name, each in given.items()}
    return tuple(map(trend, np.ravel(given).tolist()))


def _feature_sets(value: Any) -> tuple[tuple[Feature, ...], ...]:
    sets = (_within(each, not isinstance(each, str)) for each in _literal(value))
    return tuple(tuple(map(_feature, each)) for each in sets)


_TRUTH = {"true": True, "1": True, "false": False, "0": False}
FLAG = Range("true or false", lambda value: _TRUTH[str(value).lower()])
CHANCE = number(0, 1)
SHARE = _narrowed("a number above 0, up to 1", CHANCE, lambda value: value > 0)
FRACTION = _narrowed("a number above 0, and below 1", SHARE, lambda value: value < 1)
POSITIVE = _narrowed("a number above 0", number(), lambda value: value > 0)
POWER = _narrowed("a number from 1, and below 2", number(1), lambda value: value < 2)
NAME = Range("a name", lambda value: _within(value, isinstance(value, str)))
NAMES = Range("a name or a list of names", _names)
NUMBERS = Range("a finite number, or one for each output", _numbers)
LEVELS = _narrowed(
    "a number from 0 to 1, or an ascending list of them",
    NUMBERS,
    lambda levels: [0, *levels, 1] == sorted([0, *levels, 1]),
)
TRENDS = Range("1, 0 or -1 for each feature, as a list or a dict by name", _trends)
FEATURE_SETS = Range("a list of lists of feature names or positions", _feature_sets)
