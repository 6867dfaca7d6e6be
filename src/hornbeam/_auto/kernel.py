"""The kernel model: a weighted sum of a row's likeness to some of the training rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from hornbeam._engine import F32, F64

Floats = TypeVar("Floats", bound=NDArray[np.floating[Any]])

_CELLS_AT_ONCE = 2**19
_FEW_ROWS = 16


class Curve(NamedTuple):
    """One coordinate of a row: a piecewise linear function of a feature, level beyond its knots."""

    feature: int
    knots: F32  # Ascending.
    heights: F32
    absent: float  # For a missing value.


def coordinates_of(curves: list[Curve], values: F32) -> F64:
    """The points of these rows, as rows by curves."""
    by_curve = [np.interp(values[:, each.feature], each.knots, each.heights) for each in curves]
    is_missing = np.isnan(values[:, [each.feature for each in curves]])
    return np.where(is_missing, [each.absent for each in curves], np.transpose(by_curve))


class _CurveTable:
    """`coordinates_of` for all curves at once, which is quicker for a few rows."""

    def __init__(self, curves: list[Curve]) -> None:
        self._features = np.array([each.feature for each in curves], np.intp)
        self._absent = np.array([each.absent for each in curves])
        shape = len(curves), max(len(each.knots) for each in curves)
        self._knots, self._heights = np.full(shape, np.inf), np.zeros(shape)
        self._slopes, self._firsts = np.zeros(shape), np.arange(shape[0]) * shape[1]
        for at, curve in enumerate(curves):
            knots, heights = curve.knots.astype(np.float64), curve.heights.astype(np.float64)
            self._knots[at, : len(knots)], self._heights[at, : len(knots)] = knots, heights
            steps = np.diff(knots)
            np.divide(np.diff(heights), steps, out=self._slopes[at, : len(steps)], where=steps > 0)

    def coordinates(self, values: F32) -> F64:
        own = np.maximum(values[:, self._features], self._knots[:, 0])
        places = self._firsts + (self._knots[:, 1:] <= own[:, :, None]).sum(axis=2)
        rises = self._slopes.take(places) * (own - self._knots.take(places))
        return np.where(np.isnan(own), self._absent, rises + self._heights.take(places))


def squared_distances(points: F64, centres: F64, norms: F64 | None = None) -> F64:
    """Points by centres. `norms` are the centres' squared lengths, if those are at hand."""
    squares: F64 = (-2 * points) @ centres.T
    squares += np.einsum("ij,ij->i", points, points)[:, None]
    squares += np.einsum("ij,ij->i", centres, centres) if norms is None else norms
    np.maximum(squares, 0, out=squares)
    return squares


def matern(squares: Floats, is_smooth: bool) -> Floats:
    """The Matérn kernel at squared distances: exp(-d), or if smooth (1 + d) exp(-d)."""
    distances = np.sqrt(squares)
    likeness: Floats = np.negative(distances)  # type: ignore[assignment]
    np.exp(likeness, out=likeness)
    if is_smooth:
        distances += 1
        np.multiply(likeness, distances, out=likeness)
    return likeness


def matern_slopes(squares: Floats, is_smooth: bool) -> Floats:
    """The kernel's derivative by the squared distance, kept finite at a distance of 0."""
    distances = np.sqrt(squares)
    slopes: Floats = np.exp(-distances) / -2  # type: ignore[assignment]
    if not is_smooth:
        np.divide(slopes, distances + 1e-3, out=slopes)
    return slopes


@dataclass(frozen=True)
class KernelModel:
    """A part of the margins: the kernel between a row's point and each centre, by coefficients."""

    curves: list[Curve]  # Each has a mean of 0 in training.
    rows: F32  # The features of the rows that are centres, which take less room than their points.
    coefficients: F32  # Centres by outputs.
    is_smooth: bool

    @cached_property
    def centres(self) -> F32:
        """Centres by curves."""
        return coordinates_of(self.curves, self.rows).astype(np.float32, order="C")

    @cached_property
    def _centres(self) -> F64:
        return self.centres.astype(np.float64)

    @cached_property
    def _norms(self) -> F64:
        return np.asarray(np.einsum("ij,ij->i", self._centres, self._centres))

    @cached_property
    def _table(self) -> _CurveTable:
        return _CurveTable(self.curves)

    def _blocks(self, values: F32) -> list[F64]:
        if len(values) <= _FEW_ROWS:
            return [self._table.coordinates(values)]
        points, step = coordinates_of(self.curves, values), _CELLS_AT_ONCE // len(self.centres) + 1
        return [points[start : start + step] for start in range(0, len(points) or 1, step)]

    def margins(self, values: F32) -> F64:
        """Rows by outputs."""
        squares = (squared_distances(x, self._centres, self._norms) for x in self._blocks(values))
        return np.concatenate(
            [matern(each, self.is_smooth) @ self.coefficients for each in squares]
        )

    def shap_values(self, values: F32) -> F64:
        """Attributions that add up to the margins: rows by outputs by features, and the bias.

        A squared distance is a sum over coordinates. So each centre's change in likeness, from
        that at its mean squared distance, is shared as the coordinates share the change in that
        sum. This is DeepLIFT's rescale rule, which is exact where the kernel is linear.
        """
        centres = self._centres
        variances = np.square(centres).mean(axis=0)
        usual = variances.sum() + np.square(centres).sum(axis=1)
        usual_likeness = matern(usual, self.is_smooth)
        owners = np.zeros((len(self.curves), values.shape[1] + 1))
        owners[np.arange(len(owners)), [each.feature for each in self.curves]] = 1

        def of_block(points: F64) -> F64:
            squares = squared_distances(points, centres)
            slopes = np.tile(matern_slopes(usual, self.is_smooth), (len(points), 1))
            change = matern(squares, self.is_smooth) - usual_likeness
            np.divide(change, squares - usual, out=slopes, where=np.abs(squares - usual) > 1e-9)
            by_output = []
            for coefficients in self.coefficients.T.astype(np.float64):
                shares = (slopes @ coefficients)[:, None] * (np.square(points) - variances)
                shares -= 2 * points * (slopes @ (coefficients[:, None] * centres))
                by_output.append(shares @ owners)
            return np.stack(by_output, axis=1)

        contributions = np.concatenate([of_block(points) for points in self._blocks(values)])
        contributions[..., -1] = usual_likeness @ self.coefficients
        return contributions
