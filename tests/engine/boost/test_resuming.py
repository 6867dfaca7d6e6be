"""Continued training: every parameter takes effect, and new categories are learned."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam
from tests.engine.params.test_parameter_effects import CHANGES
from tests.models import learned, load
from tests.samples import generated, with_categories

pytestmark = pytest.mark.slow

# A trained model refuses another booster or number of outputs, and has its intercept already.
FIXED = ("booster", "num_class", "boost_from_average")
CASES = {name: change for name, change in CHANGES.items() if name not in FIXED}
CASES["seed of pairs"] = (7, {"objective": "rank:ndcg", "lambdarank_pair_method": "mean"})
CASES["seed of dropout"] = (7, {"rate_drop": 0.5})
CASES["seed of coordinates"] = (7, {"booster": "gblinear", "feature_selector": "shuffle"})


def table_for(name, params):
    if "cat_" in name:
        return with_categories()
    return generated(params.get("objective", "reg:squarederror"))


def starts_from(model):
    return [model, model.save_raw(), model.save_raw("json"), pickle.loads(pickle.dumps(model))]


@pytest.mark.parametrize("name", CASES)
def test_a_resumed_run_is_the_unbroken_one(name):
    value, others = CASES[name]
    table, params = table_for(name, others), others | {name.split()[0]: value}
    expected = table.train(hornbeam, params, 4).save_raw()
    for start in starts_from(table.train(hornbeam, params, 2)):
        assert table.train(hornbeam, params, 2, xgb_model=start).save_raw() == expected


@pytest.mark.parametrize("name", CASES)
def test_a_change_takes_effect_however_it_comes(name):
    value, params = CASES[name]
    table, change = table_for(name, params), {name.split()[0]: value}
    matrix = table.matrix(hornbeam)
    live = hornbeam.Booster(params | {"nthread": 1}, [matrix])
    for iteration in range(8):
        if iteration == 2:
            starts = starts_from(live.copy())
            live.set_param(change)
        live.update(matrix, iteration)
    assert learned(live) != learned(table.train(hornbeam, params, 8))
    for start in starts:
        resumed = table.train(hornbeam, params | change, 6, xgb_model=start)
        assert resumed.save_raw() == live.save_raw()


def test_early_stopping_goes_by_the_metric_that_was_named_last():
    table, history = generated(), {}
    start = table.train(hornbeam, {"eval_metric": ["mae", "rmse"]}, 1)
    options = {"evals": [(table.matrix(hornbeam), "all")], "evals_result": history}
    table.train(hornbeam, {"eval_metric": "mae"}, 1, xgb_model=start, **options)
    assert list(history["all"]) == ["rmse", "mae"]


def test_a_booster_may_update_its_trees_twice():
    table = generated()
    model, matrix = table.train(hornbeam, rounds=1), table.matrix(hornbeam)
    for rounds in (1, 2):
        model.set_param({"process_type": "update", "updater": "refresh"})
        for iteration in range(rounds):
            model.update(matrix, iteration)
        model.set_param({"process_type": "default", "updater": "grow_quantile_histmaker"})
        model.update(matrix, rounds)
    assert model.num_boosted_rounds() == 3


def plans(prices):
    frame = pd.DataFrame({"plan": pd.Categorical(np.repeat(list(prices), 100))})
    return frame, np.repeat(list(prices.values()), 100)


class Batches(hornbeam.DataIter):
    def __init__(self, frame, labels, folder):
        super().__init__(cache_prefix=str(folder / "cache"))
        self.frame, self.labels, self.start = frame, labels, 0

    def reset(self):
        self.start = 0

    def next(self, input_data):
        rows, self.start = slice(self.start, self.start + 150), self.start + 150
        if rows.start >= len(self.frame):
            return False
        input_data(data=self.frame[rows], label=self.labels[rows])
        return True


MATRICES = {
    "values": lambda frame, labels, _: hornbeam.DMatrix(frame, labels),
    "bins": lambda frame, labels, _: hornbeam.QuantileDMatrix(frame, labels),
    "disk": lambda *given: hornbeam.ExtMemQuantileDMatrix(Batches(*given)),
}


@pytest.mark.parametrize("kind", MATRICES)
@pytest.mark.parametrize("names", ["abcd", [-5, 1, 2, 300]], ids=["text", "integers"])
def test_new_categories_are_learned_and_old_codes_keep_their_meaning(kind, names, tmp_path):
    a, b, c, d = names
    old_frame, old_labels = plans({b: 1.0, c: 2.0})
    old = hornbeam.train({}, hornbeam.DMatrix(old_frame, old_labels), 20)
    frame, labels = plans({a: 10.0, c: 2.0, d: -10.0})
    matrix, history = MATRICES[kind](frame, labels, tmp_path), {}
    options = {"evals": [(matrix, "all")], "evals_result": history, "verbose_eval": False}
    model = load(hornbeam, hornbeam.train({}, matrix, 30, xgb_model=old, **options))
    assert history["all"]["rmse"][-1] < 0.01
    assert_allclose(model.inplace_predict(frame), labels, atol=0.01)
    assert_array_equal(model[:20].inplace_predict(old_frame), old.inplace_predict(old_frame))
    assert_allclose(load(xgboost, model).inplace_predict(frame), labels, atol=0.01)
    with pytest.warns(UserWarning, match="training did not see"):
        old.inplace_predict(frame)


def test_an_estimator_learns_new_categories():
    old = hornbeam.XGBRegressor(n_estimators=20).fit(*plans({"b": 1.0, "c": 2.0}))
    frame, labels = plans({"a": 10.0, "b": 1.0, "c": 2.0, "d": -10.0})
    frame = frame.astype(str)
    model = hornbeam.XGBRegressor(n_estimators=30)
    model.fit(frame, labels, xgb_model=old, eval_set=[(frame[::2], labels[::2])], verbose=False)
    assert_allclose(model.predict(frame), labels, atol=0.01)


def test_a_round_that_fails_adds_no_category():
    model = hornbeam.train({}, hornbeam.DMatrix(*plans({"b": 1.0, "c": 2.0})), 1)
    before = model.save_raw()
    with pytest.raises(hornbeam.core.XGBoostError, match="needs labels"):
        model.update(hornbeam.DMatrix(plans({"a": 1.0})[0]), 1)
    assert model.save_raw() == before
