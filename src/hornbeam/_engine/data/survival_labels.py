"""Labels for survival analysis, checked and put in the forms that its losses and metrics read."""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, F64, I64, Mask
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.numbers import require
from hornbeam._engine.errors import HornbeamError


class RiskSets(NamedTuple):
    """The rows' times and events, as Cox's partial likelihood needs them."""

    times: I64  # For each row, the rank of its time among the distinct ones.
    is_event: Mask
    events: F64  # At each distinct time.

    def sums_at_risk(self, hazards: F64) -> F64:
        """At each distinct time, the sum over the rows that last at least that long."""
        return np.cumsum(np.bincount(self.times, hazards)[::-1])[::-1]


def risk_sets(dataset: Dataset, purpose: str) -> RiskSets:
    """The risk sets of labels that are times, and negative where censored."""

    def compute() -> RiskSets:
        labels = dataset.label(purpose)
        if not (labels > 0).any():
            raise HornbeamError(
                f"{purpose} needs events, but no label is above 0: all are censored."
            )
        times = np.unique(abs(labels), return_inverse=True)[1]
        return RiskSets(times, labels > 0, np.bincount(times, labels > 0).astype(np.float64))

    return dataset.derived("risk sets", compute)


def time_ranges(dataset: Dataset, purpose: str) -> F32:
    """The earliest and the latest time of each row's event, as two rows."""

    def compute() -> F32:
        lower, upper = (
            dataset.require(f"label_{end}_bound", purpose) for end in ("lower", "upper")
        )
        require((lower >= 0) | np.isneginf(lower), lower, "label_lower_bound must be from 0 up")
        require(lower < np.inf, lower, "label_lower_bound must be finite")
        require((upper > 0) & (upper >= lower), upper, _UPPER_RULE)
        return np.stack([np.maximum(lower, 0), upper])

    return dataset.derived("time ranges", compute)


_UPPER_RULE = "label_upper_bound must be above 0, and not below label_lower_bound"
