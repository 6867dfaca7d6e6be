"""Checking the estimators' arguments against a table."""

import math
import operator
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from hornbeam._auto.deadline import Deadline
from hornbeam._auto.folds import FoldSplit
from hornbeam._auto.losses import AbsoluteError, Loss, Pinball, SquaredError, Tweedie
from hornbeam._auto.portfolio import EFFORTS, Effort
from hornbeam._auto.problem import Structure
from hornbeam._engine import F32, I64, Array, HornbeamError, Mask, listed, parse_value
from hornbeam._tabular.schema import Schema

OBJECTIVES = {
    "reg:squarederror": "squared_error",
    "count:poisson": "poisson",
    "reg:gamma": "gamma",
    "reg:tweedie": "tweedie",
    "reg:absoluteerror": "absolute_error",
    "reg:quantileerror": "quantile",
}
"""A regressor's objectives: XGBoost's name, and the short one."""

_USUAL_POWER = 1.5


def read_loss(objective: Any, quantile_alpha: Any, tweedie_variance_power: Any) -> Loss:
    """The loss that a regressor's arguments state."""
    name = OBJECTIVES.get(objective, objective) if isinstance(objective, str) else None
    if name not in OBJECTIVES.values():
        names = ", ".join(OBJECTIVES)
        raise HornbeamError(f"objective must be one of {names}, not {objective!r}.")
    if (quantile_alpha is None) == (name == "quantile"):
        raise HornbeamError(
            "quantile_alpha and the objective reg:quantileerror go together. Give both, as in "
            "quantile_alpha=[0.1, 0.5, 0.9], or neither."
        )
    if tweedie_variance_power is not None and name != "tweedie":
        raise HornbeamError("tweedie_variance_power needs the objective reg:tweedie.")
    match name:
        case "poisson":
            return Tweedie(1)
        case "gamma":
            return Tweedie(2)
        case "tweedie":
            power = _USUAL_POWER if tweedie_variance_power is None else tweedie_variance_power
            return Tweedie(parse_value("tweedie_variance_power", power))
        case "absolute_error":
            return AbsoluteError()
        case "quantile":
            return Pinball(parse_value("quantile_alpha", quantile_alpha))
    return SquaredError()


def read_effort(effort: Any) -> Effort:
    if not isinstance(effort, str) or effort not in EFFORTS:
        raise HornbeamError(f"effort must be one of {listed(list(EFFORTS))}, not {effort!r}.")
    return EFFORTS[effort]


def read_time_limit(time_limit: Any) -> Deadline:
    limit = math.inf if time_limit is None else time_limit
    if not (isinstance(limit, Real) and float(limit) > 0):
        raise HornbeamError(f"time_limit must be seconds above 0, or None, not {limit!r}.")
    return Deadline(float(limit))


def require_column(argument: str, name: Any, columns: list[str]) -> None:
    """Raise unless an argument is None or the name of one of these columns."""
    if name is not None and not (isinstance(name, str) and name in columns):
        given = repr(name) if isinstance(name, str | int) else f"a {type(name).__name__}"
        raise HornbeamError(
            f"{argument} must be the name of a column of X, not {given}. X has {listed(columns)}."
        )


def read_monotone_constraints(given: Any, columns: list[str]) -> dict[str, int]:
    """The sign of each constrained column. A list, or a number in a dict, goes by position."""
    signs = {} if given is None else parse_value("monotone_constraints", given)
    by_name = {}
    for column, sign in signs.items() if isinstance(signs, dict) else enumerate(signs):
        name = columns[column] if isinstance(column, int) and column < len(columns) else column
        require_column("Each key of monotone_constraints", name, columns)
        if sign:
            by_name[str(name)] = sign
    return by_name


def check_roles(schema: Schema, monotone: dict[str, int], time: str | None) -> None:
    """Raise unless the constrained columns and the time are features that have an order."""
    columns = {column.name: column for column in schema.columns}
    for name in [*monotone, *([] if time is None else [time])]:
        if name not in columns:
            raise HornbeamError(
                f"Column {name!r} is the offset or exposure, and so no feature. It cannot be the "
                "time, or have a monotone constraint."
            )
    for name in monotone:
        if columns[name].kind == "category" and not columns[name].ordered:
            raise HornbeamError(
                f"monotone_constraints cannot hold for column {name!r}: its categories have no "
                "order. Give it as an ordered Categorical, or as numbers."
            )
    if time is not None and columns[time].kind == "category":
        raise HornbeamError(
            f"The time column {time!r} must hold dates or numbers, not text or categories."
        )


def read_structure(
    monotone: dict[str, int], time: str | None, cv: Any, groups: Any, X: Any, y: Array, kept: Mask
) -> Structure:
    """How to make the folds. A splitter is given all of `X`, `y` and `groups`."""
    codes = None if groups is None else _group_codes(groups, len(kept))
    if cv is None or isinstance(cv, Integral):
        folds = None if cv is None else operator.index(cv)
        if folds is not None and folds < 2:
            raise HornbeamError(f"cv must be 2 folds or more, not {cv}.")
        if codes is not None and time is not None:
            raise HornbeamError(
                "Folds can keep groups whole or run forward in time, but not both. Leave out "
                "groups or time, or give folds of your own as cv."
            )
        if codes is not None and len(np.unique(codes[kept])) < 2:
            raise HornbeamError("groups has only one group, but folds need two or more.")
        own = None if codes is None else codes[kept]
        return Structure(monotone, time, own, folds, None)
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise HornbeamError(
            f"cv must be a number of folds, a splitter or a list of pairs of rows, not {cv!r}."
        )

    def split(kept_groups: I64, times: F32 | None) -> FoldSplit:
        splits = cv.split(X, y, groups) if hasattr(cv, "split") else cv
        return FoldSplit.given(splits, kept, kept_groups, times)

    return Structure(monotone, time, None if codes is None else codes[kept], None, split)


def _group_codes(groups: Any, rows: int) -> I64:
    labels = np.asarray(groups)
    if labels.shape != (rows,):
        raise HornbeamError(
            f"groups must have a label for each of the {rows:,} rows, but its shape is "
            f"{labels.shape}."
        )
    codes = np.asarray(pd.factorize(labels)[0], np.int64)
    if codes.min() < 0:
        raise HornbeamError(f"groups is missing in row {codes.argmin():,}. Give it a group.")
    return codes
