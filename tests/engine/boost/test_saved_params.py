"""A saved model remembers the parameters that shaped it, and no others."""

import json

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_array_equal
from sklearn.base import clone

import hornbeam as hb
from tests.models import assert_close, document

X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=list("abc"))
Y = X["a"] + X["b"] * X["c"]
SHAPING = {
    "eta": 0.1,
    "max_depth": 3,
    "max_bin": 32,
    "subsample": 0.7,
    "seed": 5,
    "grow_policy": "lossguide",
    "monotone_constraints": {"a": 1},
    "interaction_constraints": [["a"], ["b", "c"]],
    "objective": "reg:pseudohubererror",
    "huber_slope": 2.5,
    "num_parallel_tree": 2,
}


def trained(params, matrix=None, **options):
    return hb.train(params, matrix or hb.DMatrix(X, Y), 3, **options)


@pytest.mark.parametrize("raw_format", ["json", "ubj"])
@pytest.mark.parametrize(
    "params", [SHAPING, {"objective": "reg:squarederror", "booster": "gblinear", "lambda": 1.0}]
)
def test_a_files_parameters_train_the_same_model(params, raw_format):
    saved = trained(params).save_raw(raw_format)
    loaded = hb.Booster(model_file=saved)
    assert loaded.training_params() == params
    assert loaded.save_raw(raw_format) == saved
    assert trained(loaded.training_params()).save_raw(raw_format) == saved


def test_xgboost_loads_the_file():
    model = trained(SHAPING)
    theirs = xgboost.Booster(model_file=model.save_raw())
    assert_close(theirs.inplace_predict(X), model.inplace_predict(X))


@pytest.mark.parametrize(
    "changes",
    [
        {"nthread": 2, "device": "cpu", "verbosity": 0, "time_limit": 600},
        {"eval_metric": "mae", "max_cached_hist_node": 4},
        {"tree_method": "hist", "gamma": 0, "lambda": 1},
        {"monotone_constraints": "(1,0,0)", "interaction_constraints": [[0], [1, 2]]},
        {"top_k": 3, "validate_parameters": False},
    ],
    ids=str,
)
def test_what_leaves_the_model_alone_leaves_its_bytes_alone(changes):
    assert trained(SHAPING | changes).save_raw() == trained(SHAPING).save_raw()


def test_the_bins_of_a_quantile_matrix_count_as_a_parameter():
    assert trained({}, hb.QuantileDMatrix(X, Y, max_bin=8)).training_params()["max_bin"] == 8


def test_they_are_those_of_the_latest_round():
    model = trained({}, callbacks=[hb.callback.LearningRateScheduler([0.5, 0.2, 0.1])])
    model.set_param({"max_depth": 1})
    assert model.training_params() == {"eta": 0.2, "objective": "reg:squarederror"}
    update = {"process_type": "update", "updater": "refresh"}
    assert trained(update, xgb_model=model).training_params() == model.training_params()


def test_training_from_a_file_takes_only_the_parameters_that_it_is_given_as_in_xgboost():
    continued = trained({"eta": 0.5}, xgb_model=trained({"max_depth": 2}).save_raw())
    assert continued.training_params() == {"eta": 0.5, "objective": "reg:squarederror"}


@pytest.mark.filterwarnings("ignore:.*XGBRF.*deprecated")
@pytest.mark.parametrize(
    ("kind", "params", "target"),
    [
        (hb.XGBRegressor, {"objective": "reg:quantileerror", "quantile_alpha": [0.25, 0.5]}, Y),
        (hb.XGBClassifier, {"learning_rate": 0.1, "min_samples_leaf": 9}, np.digitize(Y, [-1, 1])),
        (hb.XGBRFClassifier, {"subsample": 1, "colsample_bynode": 0.5, "random_state": 3}, Y > 0),
    ],
)
def test_a_loaded_estimator_refits_the_same_model(kind, params, target, tmp_path):
    model = kind(n_estimators=4, max_depth=2, n_jobs=1, **params).fit(X, target)
    model.save_model(tmp_path / "m.json")
    loaded = hb.load(tmp_path / "m.json")
    assert (loaded.n_estimators, loaded.max_depth, loaded.n_jobs) == (4, 2, None)
    again = clone(loaded).fit(X, target)
    assert_array_equal(again.predict(X, output_margin=True), model.predict(X, output_margin=True))


def test_an_estimator_keeps_the_parameters_that_it_was_given():
    model = hb.XGBRegressor(max_depth=9, eta=0.9, n_estimators=7)
    model.load_model(trained(SHAPING).save_raw())
    assert (model.max_depth, model.learning_rate, model.n_estimators) == (9, None, 7)
    assert (model.subsample, model.random_state) == (0.7, 5)


def with_note(parameters):
    edited = document(trained({}))
    edited["learner"]["attributes"]["hornbeam"] = json.dumps({"format": 1, **parameters})
    return json.dumps(edited).encode()


def test_a_file_that_remembers_nothing_sets_nothing():
    assert hb.load(with_note({})).n_estimators is None


def test_a_later_releases_parameters_and_a_device_are_passed_over():
    model = hb.load(with_note({"parameters": {"new": 1, "device": "cuda", "gamma": 2}}))
    assert (model.gamma, model.device) == (2, None)
    assert "new" not in model.get_params()


@pytest.mark.parametrize("note", [3, ["eta"], {"eta": "fast"}, {"max_depth": None}], ids=str)
def test_a_damaged_record_is_named(note):
    with pytest.raises(hb.core.XGBoostError, match="record of its parameters is damaged"):
        hb.load(with_note({"parameters": note}))
