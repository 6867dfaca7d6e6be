"""The paired bootstrap of the difference between two models' scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hornbeam._engine import F64, I64
from hornbeam._evaluation.kinds import ModelKind, kind_of
from hornbeam._evaluation.metrics import value_or_nan
from hornbeam._evaluation.rows import ModelRows

RESAMPLES = 500
_MOST_ROWS = 20_000
_MOST_SURVIVAL_ROWS = 4_000  # Concordance takes many sorts.
_FEWEST_EVENTS, _MOST_ROWS_IF_RARE = 100, 200_000
_FEWEST_UNITS = 10
_LEAST_VALID = 0.9


class Comparison(NamedTuple):
    """Two models' scores by one metric."""

    metric: str
    first: float
    second: float
    differences: F64  # The second less the first, in each resample where both have a value.

    @property
    def interval(self) -> tuple[float, float] | None:
        """The percentile interval at 95%, or None if too many resamples have no value."""
        if len(self.differences) < _LEAST_VALID * RESAMPLES:
            return None
        low, high = np.quantile(self.differences, [0.025, 0.975])
        return float(low), float(high)


class Bootstrap(NamedTuple):
    """The comparisons, and the size of their resamples."""

    comparisons: list[Comparison]
    drawn: int  # Rows in each resample, or for ranking queries.
    units: int  # Those that they were drawn from.


def paired_bootstrap(rows: ModelRows, metrics: Sequence[str], first: F64, second: F64) -> Bootstrap:
    """Score two sets of predictions on the same resamples of the rows, or of whole queries.

    Of many rows, a resample has only m of the n. Its departures are then scaled by sqrt(m / n): the
    m-out-of-n bootstrap.
    """
    outcomes, kind = rows.outcomes(), kind_of(rows.model)
    starts = rows.dataset.group_starts if kind is ModelKind.RANKING else None
    units = rows.count if starts is None else len(starts) - 1
    drawn = min(units, max(_FEWEST_UNITS, units * _rows_to_draw(rows) // rows.count))

    def scores(part: ModelRows, chosen: I64 | slice) -> list[list[float]]:
        pair = first[chosen], second[chosen]
        return [[value_or_nan(part, name, each) for each in pair] for name in metrics]

    random, resampled = np.random.default_rng(0), []
    for _ in range(RESAMPLES):
        chosen, sizes = random.integers(units, size=drawn), None
        if starts is not None:
            chosen, sizes = _rows_of_queries(starts, chosen)
        resampled.append(scores(outcomes.take(chosen, sizes), chosen))
    comparisons = []
    with np.errstate(invalid="ignore"):
        differences = np.diff(resampled)[..., 0].T
    for name, (one, other), own in zip(
        metrics, scores(rows, slice(None)), differences, strict=True
    ):
        own = own[np.isfinite(own + (other - one)) & (units >= _FEWEST_UNITS)]
        if drawn < units and len(own):
            own = other - one + (own - own.mean()) * np.sqrt(drawn / units)
        comparisons.append(Comparison(name, one, other, own))
    return Bootstrap(comparisons, drawn, units)


def _rows_to_draw(rows: ModelRows) -> int:
    """Enough for a resample to hold many events, even where they are rare."""
    if kind_of(rows.model) is ModelKind.SURVIVAL:
        return _MOST_SURVIVAL_ROWS
    events = max(1, int(rows.labels.any(axis=1).sum()))
    return int(np.clip(_FEWEST_EVENTS * rows.count // events, _MOST_ROWS, _MOST_ROWS_IF_RARE))


def _rows_of_queries(starts: I64, queries: I64) -> tuple[I64, I64]:
    """The rows of these queries, one after another, and how many each has."""
    sizes = np.diff(starts)[queries]
    shifts = starts[queries] - (np.cumsum(sizes) - sizes)
    return np.arange(sizes.sum()) + np.repeat(shifts, sizes), sizes
