"""Every parameter in the table has an effect, and none of XGBoost's is passed over in silence."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xgboost

import hornbeam
from hornbeam._engine.grow.precision import LEAST_PACKED_ROWS
from hornbeam._engine.params import uses
from hornbeam._engine.params.table import ROWS, ROWS_BY_NAME
from tests.models import allow_gblinear, trees
from tests.samples import OBJECTIVES, generated, params_for, with_categories, with_targets

_DROPOUT = {"rate_drop": 0.5}
_LINEAR = {"booster": "gblinear"}
_RANKING = {"objective": "rank:ndcg"}
_AFT = {"objective": "survival:aft"}

# For each parameter, a value that changes the predictions, and the settings under which it does.
CHANGES = {
    "booster": ("gblinear", {}),
    "objective": ("reg:absoluteerror", {}),
    "num_class": (4, params_for("multi:softprob")),
    "base_score": (3, {}),
    "boost_from_average": (False, {}),
    "eta": (0.1, {}),
    "lambda": (9, {}),
    "alpha": (9, {}),
    "updater": ("grow_colmaker", {}),
    "seed": (1, {"subsample": 0.5}),
    "tree_method": ("exact", {}),
    "gamma": (9, {}),
    "max_depth": (2, {}),
    "min_child_weight": (50, {}),
    "max_delta_step": (0.1, {}),
    "subsample": (0.5, {}),
    "sampling_method": ("gradient_based", {"subsample": 0.5}),
    "colsample_bytree": (0.5, {}),
    "colsample_bylevel": (0.5, {}),
    "colsample_bynode": (0.5, {}),
    "monotone_constraints": ((-1, 0, 0, 0, 0, 0), {}),
    "interaction_constraints": ([[0, 2], [1, 3]], {}),
    "num_parallel_tree": (3, {"subsample": 0.5}),
    "multi_strategy": ("multi_output_tree", params_for("multi:softprob")),
    "rate_drop": (0.5, {}),
    "skip_drop": (0.9, _DROPOUT),
    "one_drop": (True, {}),
    "sample_type": ("weighted", _DROPOUT),
    "normalize_type": ("forest", _DROPOUT),
    "grow_policy": ("lossguide", {"max_leaves": 12}),
    "max_leaves": (4, {}),
    "max_bin": (8, {}),
    "max_cat_to_onehot": (99, {}),
    "max_cat_threshold": (2, {}),
    "cat_smooth": (50, {}),
    "min_samples_leaf": (50, {}),
    "extra_trees": (True, {}),
    "feature_selector": ("random", _LINEAR),
    "tolerance": (0.2, _LINEAR),
    "top_k": (1, _LINEAR | {"feature_selector": "greedy"}),
    "scale_pos_weight": (3, {"objective": "binary:logistic"}),
    "huber_slope": (3, {"objective": "reg:pseudohubererror"}),
    "quantile_alpha": ([0.1, 0.4, 0.7], params_for("reg:quantileerror")),
    "expectile_alpha": ([0.1, 0.4, 0.7], params_for("reg:expectileerror")),
    "tweedie_variance_power": (1.1, {"objective": "reg:tweedie"}),
    "aft_loss_distribution": ("logistic", _AFT),
    "aft_loss_distribution_scale": (2, _AFT),
    "lambdarank_pair_method": ("mean", _RANKING),
    "lambdarank_num_pair_per_sample": (2, _RANKING),
    "lambdarank_normalization": (False, _RANKING),
    "lambdarank_score_normalization": (False, _RANKING),
    "lambdarank_unbiased": (True, _RANKING),
    "lambdarank_bias_norm": (3, _RANKING | {"lambdarank_unbiased": True}),
    "ndcg_exp_gain": (False, _RANKING),
}
# These act on something other than a new model's predictions, and have tests of their own.
OTHERS = """
    num_target eval_metric disable_default_eval_metric seed_per_iteration device nthread verbosity
    validate_parameters process_type refresh_leaf max_cached_hist_node packed_sums
    zero_as_missing time_limit
"""


@pytest.fixture(scope="module")
def table():
    return generated()


def test_every_parameter_is_covered():
    assert sorted([*CHANGES, *OTHERS.split()]) == sorted(row.names[0] for row in ROWS.values())


@pytest.mark.parametrize("name", CHANGES)
def test_a_parameter_changes_the_predictions(name):
    value, params = CHANGES[name]
    if "cat_" in name:
        table = with_categories()
    else:
        table = generated(params.get("objective", "reg:squarederror"))
    without, given = (table.fitted(hornbeam, params | each, 8) for each in ({}, {name: value}))
    assert not np.array_equal(without, given)


@pytest.mark.parametrize(
    "name", [name for name in CHANGES if ROWS_BY_NAME[name].use != uses.ALWAYS]
)
def test_a_parameter_is_named_where_it_has_no_use(name):
    value, _ = CHANGES[name]
    is_linear = ROWS_BY_NAME[name].use in (uses.LINEAR, uses.TOP_FEATURES)
    params = {"objective": "binary:hinge", name: value} | ({} if is_linear else _LINEAR)
    with pytest.warns(UserWarning, match=f"^{name} is not used here. It is for"):
        generated("binary:hinge").train(hornbeam, params, 1)


def test_num_target_sets_the_outputs_where_there_are_no_labels():
    table, ones = with_targets(), np.ones((600, 3))
    unlabelled = table.changed(label=None)
    fitted = unlabelled.fitted(hornbeam, {"num_target": 3}, 1, obj=lambda *_: (table.label, ones))
    assert fitted.shape == (600, 3)


@pytest.mark.parametrize(
    ("params", "metrics"),
    [({}, ["rmse"]), ({"eval_metric": "mae"}, ["mae"]), ({"disable_default_eval_metric": 1}, [])],
)
def test_the_metrics_are_those_asked_for(table, params, metrics):
    history = {}
    table.train(hornbeam, params, 1, evals=[(table.matrix(hornbeam), "all")], evals_result=history)
    assert list(history.get("all", ())) == metrics


@pytest.mark.parametrize("params", [{"seed_per_iteration": True}, {"max_cached_hist_node": 4}])
def test_what_is_documented_to_keep_the_model_does(table, params):
    usual, given = (table.train(hornbeam, {"subsample": 0.5} | each) for each in ({}, params))
    assert usual.save_raw() == given.save_raw()


def test_nthread_sets_the_number_of_threads(table):
    def started():
        before = set(threading.enumerate())
        table.train(hornbeam, {"nthread": 3}, 1)
        return set(threading.enumerate()) - before

    with ThreadPoolExecutor(1) as pool:  # A new caller has no workers yet.
        assert len(pool.submit(started).result()) == 2


@pytest.mark.parametrize(("packed_sums", "kind"), [(True, "packed"), (False, "wide")])
def test_verbosity_shows_the_sums_that_were_asked_for(packed_sums, kind, capsys):
    params = {"verbosity": 2, "packed_sums": packed_sums}
    generated(rows=LEAST_PACKED_ROWS).train(hornbeam, params, 1)
    assert f"{kind} sums" in capsys.readouterr().err


@pytest.mark.parametrize("quiet", [{"verbosity": 0}, {"validate_parameters": False}])
def test_warnings_about_parameters_can_be_hidden(table, quiet, recwarn):
    table.train(hornbeam, {"unknown": 1, "huber_slope": 2} | quiet, 1)
    assert not recwarn


@pytest.mark.parametrize("refresh_leaf", [True, False])
def test_an_update_reworks_the_trees_that_there_are(table, refresh_leaf):
    params = {"process_type": "update", "updater": "refresh", "refresh_leaf": refresh_leaf}
    model = table.train(hornbeam, rounds=1)
    [before], [after] = (
        trees(model),
        trees(generated(seed=1).train(hornbeam, params, 1, xgb_model=model)),
    )
    assert after["sum_hessian"] != before["sum_hessian"]
    assert (after["split_conditions"] != before["split_conditions"]) == refresh_leaf


def settings_in(section):
    for name, value in section.items() if isinstance(section, dict) else enumerate(section):
        yield from settings_in(value) if isinstance(value, dict | list) else [(name, value)]


@allow_gblinear
def test_xgboosts_other_settings_are_named_in_a_warning(table):
    settings = {}
    descent = _LINEAR | {"updater": "coord_descent"}
    methods = [{"tree_method": "exact"}, {"tree_method": "approx"}, descent]
    for params in (*methods, *map(params_for, OBJECTIVES)):
        model = generated(params.get("objective", "reg:squarederror")).train(xgboost, params, 1)
        settings |= settings_in(json.loads(model.save_config())["learner"])
    assert settings.keys() > {"eta", "top_k", "huber_slope", "default_direction"}
    for name in settings.keys() - ROWS_BY_NAME.keys():
        with pytest.warns(UserWarning, match=f"not used: {name!r}"):
            table.train(hornbeam, {name: settings[name]}, 1)
