"""The saved model follows from the data and the learning parameters, and from nothing else."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hornbeam
from tests.models import assert_same_bytes_on_any_threads, leaf_counts, trees
from tests.samples import generated, params_for

SAMPLING = {
    "subsample": 0.7,
    "colsample_bytree": 0.9,
    "colsample_bylevel": 0.9,
    "colsample_bynode": 0.8,
    "seed": 11,
}
LEAFWISE = {"grow_policy": "lossguide", "max_leaves": 50, "max_depth": 0}


@pytest.fixture(scope="module")
def large():
    return generated("binary:logistic", rows=100_000, columns=8, missing=0.1, weighted=True)


@pytest.mark.parametrize("sums", ["wide", "packed"])
@pytest.mark.parametrize("growth", [{}, LEAFWISE], ids=["depthwise", "lossguide"])
def test_large_data_gives_the_same_bytes_on_any_threads(large, sums, growth, capsys):
    params = {"objective": "binary:logistic", "packed_sums": sums == "packed", "verbosity": 2}
    assert_same_bytes_on_any_threads(large, params | SAMPLING | growth, rounds=3)
    assert capsys.readouterr().err.count(f"{sums} sums") == 3 * 3


@pytest.mark.parametrize("method", ["exact", "hist"])
@pytest.mark.parametrize("objective", ["reg:squarederror", "multi:softprob"])
@pytest.mark.parametrize("is_sparse", [False, True], ids=["dense", "sparse"])
def test_small_data_gives_the_same_bytes_on_any_threads(method, objective, is_sparse):
    table = generated(objective, rows=9000, columns=10, missing=0.6, weighted=True)
    params = params_for(objective) | SAMPLING | {"tree_method": method}
    assert_same_bytes_on_any_threads(table.sparse() if is_sparse else table, params, rounds=2)


def test_the_best_score_is_the_same_on_any_threads(large):
    def best_scores(threads):
        params = {"objective": "binary:logistic", "eval_metric": ["auc", "logloss"]}
        log, matrix = {}, large.matrix(hornbeam)
        options = {"evals": [(matrix, "all")], "evals_result": log, "early_stopping_rounds": 2}
        model = large.train(hornbeam, params | {"nthread": threads}, 2, **options)
        return log, model.save_raw()

    assert best_scores(1) == best_scores(2) == best_scores(5)


def test_packed_sums_cost_no_loss(large):
    def loss(is_packed):
        params = {"objective": "binary:logistic", "packed_sums": is_packed}
        margins = large.fitted(hornbeam, params, 10)
        return np.mean(np.logaddexp(0, margins) - large.label * margins)

    assert loss(True) == pytest.approx(loss(False), rel=0.005)


def test_one_outlying_weight_keeps_the_sums_wide(large, capsys):
    weights = np.append(1e7, np.ones(99_999))
    large.changed(weight=weights).train(hornbeam, {"verbosity": 2}, 1)
    assert "wide sums" in capsys.readouterr().err


@pytest.mark.parametrize("growth", [{"max_depth": 9}, LEAFWISE], ids=["depthwise", "lossguide"])
@pytest.mark.parametrize("most", [1, 6, 20])
def test_the_histogram_cache_never_changes_the_model(growth, most):
    table, params = generated(rows=3000, missing=0.1, weighted=True), SAMPLING | growth
    unbounded = table.train(hornbeam, params, 3)
    assert min(leaf_counts(unbounded)) >= 50
    bounded = table.train(hornbeam, params | {"max_cached_hist_node": most}, 3)
    assert bounded.save_raw() == unbounded.save_raw()


@pytest.mark.parametrize("method", ["exact", "hist"])
def test_the_order_of_the_rows_does_not_matter(method):
    table, params = generated(missing=0.1, weighted=True), {"tree_method": method}
    shuffled = table.rows(np.random.default_rng(1).permutation(600))
    assert shuffled.train(hornbeam, params).save_raw() == table.train(hornbeam, params).save_raw()


@pytest.mark.parametrize("name", sorted(SAMPLING.keys() - {"seed"}))
def test_the_seed_chooses_the_sample(name):
    table = generated()
    first, again, other = (
        trees(table.train(hornbeam, {name: 0.5, "seed": seed})) for seed in (1, 1, 2)
    )
    assert first == again != other


def test_models_trained_side_by_side_do_not_disturb_each_other():
    matrix = generated(rows=3000).matrix(hornbeam)

    def saved(seed):
        return hornbeam.train(SAMPLING | {"seed": seed, "nthread": 2}, matrix, 5).save_raw()

    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(saved, range(3)))
    assert together == [saved(seed) for seed in range(3)]
