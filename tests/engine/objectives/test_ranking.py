import numpy as np
import pytest
import xgboost

import hornbeam
from tests.models import assert_fits_as_xgboost, assert_same_bytes_on_any_threads, score, trees
from tests.samples import generated

each_objective = pytest.mark.parametrize("objective", ["rank:ndcg", "rank:map", "rank:pairwise"])
SMALL = {"max_depth": 3, "min_child_weight": 0.1}
RANDOM_PAIRS = {"lambdarank_pair_method": "mean"}


def ranked(objective, **options):
    """Distinct starting margins, or rounding would decide the order of rows that tie."""
    table = generated(objective, levels=40, **options)
    return table.changed(base_margin=np.random.default_rng(1).normal(0, 0.3, len(table.label)))


@each_objective
@pytest.mark.parametrize(
    "option",
    [
        {"lambdarank_num_pair_per_sample": 3},
        {"lambdarank_normalization": False},
        {"lambdarank_score_normalization": False},
    ],
    ids=str,
)
def test_each_option_changes_the_trees_as_it_does_xgboosts(objective, option):
    table, params = ranked(objective, weighted=True), SMALL | {"objective": objective}
    assert_fits_as_xgboost(table, params | option, rounds=3)
    assert trees(table.train(hornbeam, params | option, 3)) != trees(
        table.train(hornbeam, params, 3)
    )


def test_linear_gains_allow_any_grade():
    table = ranked("rank:ndcg")
    params = SMALL | {"objective": "rank:ndcg", "ndcg_exp_gain": False}
    assert_fits_as_xgboost(table.changed(label=table.label * 20), params, rounds=3)


@each_objective
@pytest.mark.parametrize("pairs", [1, 4])
def test_random_pairs_learn_as_well_as_xgboosts_and_weigh_as_much(objective, pairs):
    table, fresh = generated(objective, rows=3000), generated(objective, rows=3000, seed=1)
    params = (
        SMALL | RANDOM_PAIRS | {"objective": objective, "lambdarank_num_pair_per_sample": pairs}
    )
    ours, theirs = (
        [table.train(library, params | {"seed": seed}, 15) for seed in range(5)]
        for library in (hornbeam, xgboost)
    )
    found, reference = (
        np.mean([score(model, fresh.matrix(library)) for model in models])
        for models, library in ((ours, hornbeam), (theirs, xgboost))
    )
    assert found > 0.98 * reference
    cover, expected = (trees(models[0])[0]["sum_hessian"][0] for models in (ours, theirs))
    assert cover == pytest.approx(expected, rel=0.1)


def test_the_seed_chooses_the_random_pairs():
    table, params = generated("rank:ndcg"), SMALL | RANDOM_PAIRS | {"objective": "rank:ndcg"}
    first, again, other = (trees(table.train(hornbeam, params | {"seed": s})) for s in (1, 1, 2))
    assert first == again != other


@each_objective
@pytest.mark.parametrize("option", [RANDOM_PAIRS, {"lambdarank_unbiased": True}], ids=str)
def test_the_same_bytes_on_any_threads(objective, option):
    table = generated(objective, rows=8000, weighted=True)
    assert_same_bytes_on_any_threads(table, SMALL | option | {"objective": objective})


def test_group_sizes_say_the_same_as_query_numbers():
    table, params = generated("rank:ndcg", weighted=True), {"objective": "rank:ndcg"}
    sized = table.changed(qid=None, group=np.bincount(table.info["qid"]))
    assert sized.train(hornbeam, params).save_raw() == table.train(hornbeam, params).save_raw()


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"qid": np.arange(600) % 30}, "qid"),
        ({"qid": None, "group": [300, 299]}, "group"),
        ({"weight": np.ones(7)}, "weight"),
    ],
    ids=["unsorted", "short", "weights"],
)
def test_groups_that_do_not_fit_are_named(changes, named):
    with pytest.raises(ValueError, match=named):
        generated("rank:ndcg").changed(**changes).train(hornbeam, {"objective": "rank:ndcg"})
