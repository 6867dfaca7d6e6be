"""The GPU's models against the CPU's."""

import math

import numpy as np
import pytest

import hornbeam as hb
from tests import samples
from tests.engine.cuda.devices import DEPTH, FEW_ROWS, ROUNDS, ROWS, trained_on_both

pytestmark = pytest.mark.slow

LEAFWISE = {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 2**DEPTH - 1}
FEW_BINS = {"max_bin": 16}


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"packed_sums": False, "alpha": 0.3, "gamma": 0.1, "max_delta_step": 0.8},
        LEAFWISE | {"subsample": 0.8},
        {"max_leaves": 11, "max_depth": 9},
        {"max_depth": 0, "min_child_weight": ROWS // 200},
        {"gamma": ROWS / 100, "max_depth": 8},
        {"max_cached_hist_node": 4, "max_depth": DEPTH + 1},
        {"subsample": 0.6, "colsample_bytree": 0.8, "colsample_bynode": 0.7, "seed": 3},
        {"colsample_bylevel": 0.7, "colsample_bynode": 0.5, "gamma": ROWS / 2000, "max_depth": 6},
        {"colsample_bynode": 0.5, "max_leaves": 6, "max_depth": 6},
        {"subsample": 0.5, "sampling_method": "gradient_based"},
        {"monotone_constraints": (1, -1), "interaction_constraints": [[0, 1], [2, 3, 4]]},
        {"monotone_constraints": (-1, 1, 0, 1), "min_samples_leaf": 20},
        {"extra_trees": True},
        {"min_samples_leaf": ROWS // 12},
        {"tree_method": "approx"},
        {"booster": "dart", "rate_drop": 0.5, "one_drop": True},
        {"num_parallel_tree": 2, "subsample": 0.7},
    ],
    ids=lambda params: "-".join(params) or "plain",
)
def test_ways_of_growing_with_missing_values_and_weights(params, packed):
    table = samples.generated("binary:logistic", rows=ROWS, missing=0.15, weighted=True)
    trained_on_both(table, FEW_BINS | {"objective": "binary:logistic"} | params)


@pytest.mark.parametrize("objective", samples.OBJECTIVES)
def test_every_objective_with_its_metric_and_predictions(objective):
    rows = FEW_ROWS if objective.startswith("rank") else max(FEW_ROWS, ROWS // 10)
    table = samples.generated(objective, rows=rows, columns=4, weighted=True)
    params = samples.params_for(objective) | {"max_bin": 4, "max_depth": 1, "min_child_weight": 0}
    model = trained_on_both(table, params | {"base_score": 0.4}, scored=True)
    found = model.inplace_predict(table.values)
    model.set_param("device", "cpu")
    np.testing.assert_array_equal(found, model.inplace_predict(table.values), strict=True)


@pytest.mark.parametrize("objective", ["reg:pseudohubererror", "reg:absoluteerror", "survival:aft"])
def test_intercepts_that_are_searched_for(objective):
    table = samples.generated(objective, rows=FEW_ROWS, columns=4, weighted=True)
    trained_on_both(table, {"objective": objective, "max_bin": 4, "max_depth": 1}, 1)


@pytest.mark.parametrize(
    ("objective", "metrics"),
    [
        ("binary:logistic", ["mae", "error@0.4", "auc", "aucpr", "ndcg@5"]),
        ("reg:gamma", ["mape", "gamma-nloglik"]),
        ("multi:softprob", ["merror", "auc", "brier"]),
        ("count:poisson", ["tweedie-deviance@1.2", "gini", "lift"]),
        ("survival:aft", ["interval-regression-accuracy"]),
    ],
)
def test_other_metrics(objective, metrics):
    table = samples.generated(objective, rows=FEW_ROWS, columns=4)
    params = samples.params_for(objective) | {"max_bin": 4, "max_depth": 1, "base_score": 0.4}
    trained_on_both(table, params | {"eval_metric": metrics}, 1)


@pytest.mark.parametrize(
    "params",
    [
        {},
        LEAFWISE,
        {"cat_smooth": 3, "max_cat_threshold": 4},
        {"extra_trees": True},
        {"min_samples_leaf": 50},
        {"monotone_constraints": (1,)},
    ],
    ids=lambda params: "-".join(params) or "plain",
)
def test_categories(params, packed):
    trained_on_both(samples.with_categories(rows=ROWS, missing=0.1), params)


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
def test_several_classes(strategy, packed):
    table = samples.generated("multi:softprob", rows=ROWS, columns=4, missing=0.1)
    params = samples.params_for("multi:softprob") | {"multi_strategy": strategy}
    trained_on_both(table, FEW_BINS | params)


def test_several_tiles_of_features(packed):
    table = samples.generated(rows=ROWS // 2, columns=37)
    trained_on_both(table.changed(values=table.values[:, ::-1]), {"max_bin": 4}, 1)


def test_more_bins_than_a_table_holds(packed):
    table = samples.generated(rows=max(ROWS, 330), columns=5, missing=0.05)
    trained_on_both(table, {"max_bin": 300, "max_depth": DEPTH - 1}, 1)


@pytest.mark.parametrize("max_bin", [8, 2000])
def test_sparse_rows(max_bin, packed):
    table = samples.generated(rows=ROWS, missing=0.6, weighted=True).sparse()
    trained_on_both(table, {"max_bin": max_bin, "subsample": 0.9})


def test_gradients_of_very_different_sizes():
    table = samples.generated(rows=ROWS, columns=4)
    weights = np.where(np.arange(ROWS) == 7, 1e9, np.arange(ROWS) % 3)
    trained_on_both(table.changed(weight=weights), FEW_BINS, 1)


def test_cuts_from_a_sample(monkeypatch):
    monkeypatch.setattr("hornbeam._engine.kernels.sketch.LEAST_SAMPLE", 1)
    table = samples.generated(rows=4 * ROWS, columns=4, missing=0.2, weighted=True)
    table.values[:, 2] = np.arange(4 * ROWS) == 5  # A rare value still gets its bin.
    trained_on_both(table, {"max_bin": 3, "max_depth": 2}, 1)


def test_a_users_objective_metric_and_margins():
    table = samples.generated(rows=FEW_ROWS, columns=4)
    trained_on_both(
        table.changed(base_margin=table.values[:, 1]),
        FEW_BINS,
        obj=lambda margins, matrix: (margins - matrix.get_label(), np.ones_like(margins)),
        custom_metric=lambda margins, _: ("first", float(margins[0])),
        scored=True,
    )


def test_a_compiled_loss():
    loss = hb.objective.CompiledLoss(lambda margin, label: (math.tanh(margin - label), 1.0))
    trained_on_both(samples.generated(rows=FEW_ROWS, columns=4), FEW_BINS, obj=loss)


def test_training_moves_between_devices():
    matrix = samples.generated(rows=FEW_ROWS, columns=4).matrix(hb)
    params = FEW_BINS | {"max_depth": DEPTH, "subsample": 0.8}
    booster = hb.Booster(params, [matrix])
    for number, device in enumerate(["cuda", "cpu", "gpu:0"] * (ROUNDS // 2)):
        booster.set_param("device", device)
        booster.update(matrix, number)
    assert booster.save_raw() == hb.train(params, matrix, number + 1).save_raw()


def test_hundreds_of_categories(packed):
    table = samples.with_categories(sizes=(2, 700), rows=ROWS, missing=0.05)
    trained_on_both(table, {"max_depth": 2, "max_cat_threshold": 400, "cat_smooth": 0})


@pytest.mark.parametrize(
    "params",
    [{}, {"min_samples_leaf": 3}, {"monotone_constraints": (0,) * 7 + (1,)}],
    ids=lambda params: "-".join(params) or "plain",
)
@pytest.mark.parametrize("kind", ["q", "c"])
def test_ties_go_as_on_the_cpu(params, kind):
    """Labels of 0 and 1 on a few rows, with copies of columns, make many splits equal."""
    random = np.random.default_rng(0)
    values = random.integers(0, [3, 12, 40, 300], (200, 4)).astype(np.float32)
    values[random.random(values.shape) < [0.3, 0.1, 0, 0.1]] = np.nan
    types = [kind] * 7 + ["q"]
    table = samples.Table(
        np.tile(values, 2), label=random.integers(2, size=200), feature_types=types
    )
    given = {"base_score": 0.5, "eta": 1, "max_depth": 5, "lambda": 0} | params
    trained_on_both(table, given, 1)


def test_no_threshold_lies_past_the_largest_float():
    values = np.resize([1, np.finfo(np.float32).max, np.nan], (FEW_ROWS, 1)).astype(np.float32)
    table = samples.Table(values, label=np.isnan(values[:, 0]))
    for params in ({}, {"monotone_constraints": (-1,), "eta": 0.5}):
        trained_on_both(table.changed(label=table.label * (-1 if not params else 1)), params, 1)


def test_a_level_of_more_nodes_than_a_block_has_threads(packed):
    values = np.arange(1024)[:, None] >> np.arange(10) & 1
    table = samples.Table(values, label=values @ 1.1 ** np.arange(10))
    model = trained_on_both(table, {"max_depth": 10, "lambda": 0, "min_child_weight": 0}, 1)
    assert model.get_dump()[0].count("leaf") == 1024


def test_a_tree_that_outgrows_its_buffers(monkeypatch):
    monkeypatch.setattr("hornbeam._engine.grow.frontier._FIRST_CAPACITY", 3)
    trained_on_both(samples.generated(rows=FEW_ROWS, columns=4), FEW_BINS)


def test_other_gradients_may_choose_the_splits():
    class Reduced(hb.objective.TreeObjective):
        def __call__(self, iteration, margins, matrix):
            return margins - matrix.get_label().reshape(margins.shape), np.ones_like(margins)

        def split_grad(self, iteration, grad, hess):
            return grad[:, :1], hess[:, :1]

    params = FEW_BINS | {"multi_strategy": "multi_output_tree"}
    trained_on_both(samples.with_targets(rows=FEW_ROWS), params, obj=Reduced())


def test_gradients_that_are_not_finite_are_refused_as_on_the_cpu():
    table = samples.generated("count:poisson", rows=FEW_ROWS, columns=4)
    table, messages = table.changed(base_margin=np.full(FEW_ROWS, 100.0)), []
    for device in ("cpu", "cuda"):
        with pytest.raises(ValueError, match="A gradient or a weight is too large") as caught:
            table.train(hb, {"objective": "count:poisson", "device": device, "base_score": 1})
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_copies_that_the_pinned_buffer_cannot_hold(monkeypatch):
    monkeypatch.setattr("hornbeam._engine.cuda_runtime.gpu._PINNED_BYTES", 1024)
    table = samples.generated("multi:softprob", rows=FEW_ROWS, columns=4)
    trained_on_both(table, FEW_BINS | samples.params_for("multi:softprob"))
