"""Harrell's concordance index, for times to an event."""

import numpy as np

from hornbeam._engine import F64, Array, time_ranges
from hornbeam._evaluation.rows import ModelRows


def time_bounds(rows: ModelRows) -> tuple[F64, F64]:
    """The earliest and the latest time of each row's event."""
    if rows.model.objective.needs_label_bounds:
        lower, upper = time_ranges(rows.dataset, "Scoring").astype(np.float64)
        return lower, upper
    labels = rows.labels[:, 0]
    return abs(labels), np.where(labels > 0, labels, np.inf)


def risk_scores(rows: ModelRows, predictions: F64) -> F64:
    """A number for each row that is higher where the event is predicted sooner."""
    predicts_times = rows.model.objective.margin_scale == "log time"
    return -predictions[:, 0] if predicts_times else predictions[:, 0]


def concordance(lower: F64, upper: F64, risks: Array, weights: F64) -> float:
    """Harrell's C: of the pairs whose order in time is known, the share whose earlier row has the
    higher risk. A tie in risk counts half, and a pair weighs the product of its weights.

    Row i is known to precede row j where `ends[i] < starts[j]`. Such keys first differ in one
    bit, so a sort for each bit meets every pair once, without listing the pairs.
    """
    times = np.unique([lower, upper], return_inverse=True)[1].reshape(2, -1)
    starts, ends = 2 * times[0] + (upper > lower), 2 * times[1]
    ranks, count = np.unique(risks, return_inverse=True)[1], len(risks)
    right = pairs = 0.0
    for bit in range(int(starts.max()).bit_length()):
        late, early = starts >> bit & 1 == 1, ends >> bit & 1 == 0
        keys = (starts[late] >> bit + 1) * count + ranks[late]
        order = np.argsort(keys)
        keys, sums = keys[order], np.append(0, np.cumsum(weights[late][order]))
        base, own = (ends[early] >> bit + 1) * count, ranks[early]
        first, below, through, last = (
            sums[np.searchsorted(keys, base + each)] for each in (0, own, own + 1, count)
        )
        right += weights[early] @ ((below + through) / 2 - first)
        pairs += weights[early] @ (last - first)
    return float(right / pairs) if pairs else np.nan
