"""`lambdarank_unbiased`: learning relevance from clicks that favour the top of a page."""

import numpy as np
import pytest

import hornbeam
from tests.models import assert_fits_as_xgboost, score
from tests.samples import generated


@pytest.mark.parametrize("objective", ["rank:ndcg", "rank:map", "rank:pairwise"])
@pytest.mark.parametrize(
    "option", [{}, {"lambdarank_bias_norm": 0.2}, {"lambdarank_num_pair_per_sample": 8}], ids=str
)
def test_the_trees_are_xgboosts(objective, option):
    table = generated(objective, levels=40, weighted=True)
    table = table.changed(base_margin=np.random.default_rng(1).normal(0, 0.3, 600))
    params = {"objective": objective, "lambdarank_unbiased": True, "max_depth": 3}
    assert_fits_as_xgboost(table, params | option, rounds=3)


def test_debiasing_ranks_better_by_the_true_grades():
    table, fresh = (generated("rank:ndcg", rows=8000, seed=seed) for seed in (0, 1))
    # The page was ordered by one feature that matters and one that does not.
    queries, shown = table.info["qid"], table.values[:, 0] + table.values[:, 5]
    table = table.rows(np.lexsort((-shown, queries)))
    positions = np.arange(8000) - np.searchsorted(queries, queries)
    chances = (0.1 + 0.3 * table.label) / (1 + positions) ** 0.7
    clicks = table.changed(label=np.random.default_rng(2).random(8000) < chances)
    params = {"objective": "rank:ndcg", "max_depth": 3, "lambdarank_num_pair_per_sample": 20}
    plain, debiased = (
        score(
            clicks.train(hornbeam, params | {"lambdarank_unbiased": flag}, 40),
            fresh.matrix(hornbeam),
        )
        for flag in (False, True)
    )
    assert debiased > plain + 0.01
