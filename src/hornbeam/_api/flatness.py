"""The logistic loss with a penalty on scores that depend on one variable, such as a mass."""

from typing import Any

import numpy as np
from scipy.special import expit

from hornbeam._engine import F32, F64, Array, HornbeamError, resolve
from hornbeam._tabular.frames import Frame, read_column
from hornbeam.core import DMatrix

DEFAULT_FLATNESS = 6.0

_BINS = 10
_LEAST_ROWS = 10 * _BINS
_CURVATURE = 0.1  # Stands for the slope of a quantile by the margin, and keeps the steps stable.
_OBJECTIVES = ("binary:logistic", "binary:logitraw")


def read_flat_column(frame: Frame | None, name: str, missing: float | None) -> F64:
    """The values of the column that `flat_in` names."""
    if frame is None or name not in frame.columns:
        raise HornbeamError(f"flat_in needs a table with the column {name!r}.")
    column = read_column(frame.get_column(name)).without(missing)
    if column.kind == "category":
        raise HornbeamError(f"The flat_in column {name!r} must hold numbers.")
    return column.values.astype(np.float64)


class FlatnessLoss:
    """A custom objective for one matrix, whose class 0 is the background.

    A background row's gradient gains `flatness` times the quantile of its margin among all of the
    background, less that within its bin of the variable (after Rogozhnikov and others, 2015). Two
    sets of bins overlap by half, so that the edges leave no steps.
    """

    def __init__(
        self, matrix: DMatrix, variable: F64, flatness: float | None, params: dict[str, Any]
    ) -> None:
        resolved = resolve(
            {name: params.get(name) for name in ("objective", "scale_pos_weight", "base_score")}
        )
        self._labels = matrix.get_label().astype(np.float64)
        if resolved.objective not in _OBJECTIVES or self._labels.ndim > 1:
            raise HornbeamError(
                f"flat_in needs one column of two classes, and {_OBJECTIVES[0]} as the objective."
            )
        self._flatness = DEFAULT_FLATNESS if flatness is None else flatness
        scale = resolved.scale_pos_weight
        given = matrix.get_weight().astype(np.float64)
        weights = given if given.size else np.ones(len(variable))
        self._weights = weights * np.where(self._labels == 1, 1.0 if scale is None else scale, 1.0)
        self._rows = np.flatnonzero((self._labels == 0) & ~np.isnan(variable) & (weights > 0))
        if len(self._rows) < _LEAST_ROWS or not np.ptp(variable[self._rows]):
            raise HornbeamError(
                f"flat_in needs {_LEAST_ROWS} rows of the background, the first class, with values "
                f"that differ. {len(self._rows):,} have any value."
            )
        order = np.argsort(variable[self._rows], kind="stable")
        places = np.empty(len(order))
        places[order] = _BINS * _quantiles(
            variable[self._rows][order], self._weights[self._rows][order]
        )
        self._binnings = [(places + shift).astype(np.uint8) for shift in (0, 0.5)]
        # A custom objective's base score is not estimated.
        self.params: dict[str, Any] = {}
        if params.get("base_score") is None and resolved.objective == _OBJECTIVES[0]:
            self.params["base_score"] = float(np.average(self._labels, weights=self._weights))

    def __call__(self, margins: F32, _: DMatrix) -> tuple[F64, F64]:
        chances = expit(margins.astype(np.float64))
        grad, hess = chances - self._labels, chances * (1 - chances)
        order = np.argsort(margins[self._rows], kind="stable")
        rows = self._rows[order]
        scores, weights = margins[rows], self._weights[rows]
        excess = _quantiles(scores, weights)
        for bins in self._binnings:
            excess -= _quantiles_by_bin(scores, weights, bins[order]) / len(self._binnings)
        grad[rows] += self._flatness * excess
        hess[rows] += self._flatness * _CURVATURE
        return grad * self._weights, hess * self._weights


def _quantiles(ascending: F32 | F64, weights: F64) -> F64:
    """The share of the weight below each value, and half of that which equals it."""
    totals = np.append(0, np.cumsum(weights))
    edges = np.flatnonzero(np.r_[True, ascending[1:] != ascending[:-1], True])
    middles = (totals[edges[:-1]] + totals[edges[1:]]) / (2 * totals[-1])
    return np.repeat(middles, np.diff(edges))


def _quantiles_by_bin(ascending: F32, weights: F64, bins: Array) -> F64:
    quantiles = np.empty(len(bins))
    order = np.argsort(bins, kind="stable")
    for rows in np.split(order, np.cumsum(np.bincount(bins))[:-1]):
        if len(rows):
            quantiles[rows] = _quantiles(ascending[rows], weights[rows])
    return quantiles
