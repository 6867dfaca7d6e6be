"""Running sums in falling order of score, against NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hornbeam._engine.cpu.curves import running_sums
from hornbeam._engine.runtime.threads import get_thread_pool


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize("rows", [0, 1, 47, 20_000])
@pytest.mark.parametrize("kind", ["distinct", "tied", "ascending", "constant"])
def test_each_distinct_score_gets_the_sums_above_it(kind, rows, threads):
    rng = np.random.default_rng(0)
    draws, amounts = rng.normal(size=rows).astype(np.float32), rng.integers(99, size=(rows, 3))
    kinds = {"distinct": draws, "tied": draws.round(), "ascending": np.sort(draws)}
    scores = kinds.get(kind, np.ones_like(draws))

    distinct, sums = running_sums(get_thread_pool(threads), scores, amounts)

    negated, places = np.unique(-scores, return_inverse=True)
    expected = np.zeros((len(negated) + 1, 3), np.int64)
    np.add.at(expected, places + 1, amounts)
    assert_array_equal(distinct, -negated)
    assert_array_equal(sums, expected.cumsum(axis=0).T)
