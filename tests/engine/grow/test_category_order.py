"""The partial sort of categories, run as plain Python, against a full sort by NumPy."""

import numpy as np
import pytest

from hornbeam._engine.kernels.category_order import sort_categories, sorted_category
from hornbeam._engine.kernels.numeric_splits import NodeStats
from hornbeam._engine.maths.gain import Penalty, SplitRules


@pytest.mark.parametrize(("filled", "positive"), [(1, 0.5), (0.1, 0.5), (0.8, 0), (0.8, 1), (0, 0)])
@pytest.mark.parametrize(
    ("bins", "reach"), [(1, 64), (7, 1), (61, 64), (256, 64), (257, 64), (900, 5), (400, 90)]
)
def test_both_ends_are_those_of_a_stable_sort(bins, reach, filled, positive):
    rng = np.random.default_rng(bins)
    signs, is_filled = np.where(rng.random(bins) < positive, -1, 1), rng.random(bins) < filled
    sums = rng.integers(1, 12, (bins, 2)) * is_filled[:, None]  # Small, so that many weights tie.
    sums[:, 0] *= signs
    node = NodeStats(sums.reshape(1, -1), sums.sum(axis=0)[None], None, 0.0, 0)
    penalty, units = Penalty(1.0, 0.0, 0.0, 0.0), np.ones((1, 2))
    rules = SplitRules(penalty, units, None, False, 1, reach, 0.0, 1, False, 0)
    scratch = np.zeros((4, max(1024, 2 * bins) + 16), np.int64)

    sort_categories(node, 0, bins, rules, scratch)

    order = np.argsort(np.float32(-sums[:, 0] / (sums[:, 1] + 1)), kind="stable")
    counts = range(1, min(bins, reach) + 1)
    assert [sorted_category(scratch, bins, count) for count in counts] == [*order[:reach]]
    assert [sorted_category(scratch, bins, -count) for count in counts] == [*order[::-1][:reach]]
