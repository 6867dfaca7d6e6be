"""An offset comes with a fitted intercept, which lives in the trees."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam
from hornbeam._api.metadata import store_schema
from hornbeam._tabular.schema import Schema
from tests.engine.objectives.reference_losses import loss_of
from tests.models import allow_gblinear, assert_close, document, load
from tests.samples import OBJECTIVES, generated, params_for

POISSON = {"objective": "count:poisson", "eta": 0.05, "max_depth": 2}
BOOSTERS = {
    "gbtree": {},
    "forest": {"num_parallel_tree": 3, "subsample": 0.7},
    "exact": {"tree_method": "exact"},
    "dart": {"rate_drop": 0.5, "one_drop": True, "eta": 0.3},
    "gblinear": {"booster": "gblinear", "max_depth": None},
}
each_booster = pytest.mark.parametrize("more", BOOSTERS.values(), ids=BOOSTERS)


def with_offset(table, params):
    """An untrained model that knows its base margins to be an offset."""
    booster = hornbeam.Booster(params, [table.matrix(hornbeam)])
    store_schema(booster, Schema(offset=["log_years"]))
    return booster


def trained(table, params, rounds=5, **options):
    return table.train(hornbeam, params, rounds, xgb_model=with_offset(table, params), **options)


def margins(model, table, library=hornbeam, **options):
    return model.predict(table.matrix(library), output_margin=True, **options)


@pytest.fixture(scope="module")
def claims():
    """About one for every twenty years of exposure."""
    table, random = generated(rows=4000), np.random.default_rng(1)
    years = random.uniform(0.1, 1, 4000)
    counts = random.poisson(years * np.where(table.values[:, 0] > 1, 0.15, 0.05))
    return table.changed(label=counts, base_margin=np.log(years))


def assert_total_is_right(model, claims):
    assert np.exp(margins(model, claims)).sum() == pytest.approx(claims.label.sum(), rel=0.05)


def shifted_table(objective):
    table, params = generated(objective, weighted=True), params_for(objective)
    outputs = hornbeam.Booster(params, [table.matrix(hornbeam)]).predict(
        table.matrix(hornbeam), output_margin=True, strict_shape=True
    )
    offsets = np.random.default_rng(1).uniform(1.5, 2.5, outputs.shape).astype(np.float32)
    offsets[:, 1:] -= 3
    return table.changed(base_margin=offsets), params


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_no_constant_beats_the_intercept(objective):
    table, params = shifted_table(objective)
    offsets = table.info["base_margin"]
    best = margins(trained(table, params | {"eta": 0}, 1), table, strict_shape=True).astype(float)
    assert np.ptp(best - offsets, axis=0).max() < 1e-5
    if objective.startswith(("rank:", "survival:cox")):  # They see only differences.
        assert_array_equal(best, offsets)
        return

    def loss(at):
        return np.average(loss_of(params, table, at), weights=table.info["weight"])

    for step in 0.02 * np.vstack([np.eye(best.shape[1]), -np.eye(best.shape[1])]):
        assert loss(best + step) >= loss(best) - 1e-7


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_xgboost_predicts_the_same_from_the_base_margin(objective):
    table, params = shifted_table(objective)
    model = trained(table, params, 3)
    assert_close(margins(load(xgboost, model), table, xgboost), margins(model, table))


def test_vector_leaves_hold_the_intercept():
    table, params = shifted_table("multi:softprob")
    scalar, vector = (
        margins(trained(table, params | {"eta": 0, "multi_strategy": strategy}, 1), table)
        for strategy in ("one_output_per_tree", "multi_output_tree")
    )
    assert_array_equal(scalar, vector)


@allow_gblinear
@each_booster
def test_every_booster_predicts_the_total(claims, more):
    model = trained(claims, POISSON | more, 20)
    assert_total_is_right(model, claims)
    assert_close(margins(load(xgboost, model), claims, xgboost), margins(model, claims))


@each_booster
@pytest.mark.parametrize("given", [{}, {"base_score": 0.05}])
def test_a_resumed_run_on_other_threads_has_the_same_bytes(claims, more, given):
    params = POISSON | more | given
    start = trained(claims, params | {"nthread": 2}, 3).save_raw()
    resumed = claims.train(hornbeam, params, 3, xgb_model=start)
    assert resumed.save_raw() == trained(claims, params, 6).save_raw()


def test_dropout_may_shrink_the_first_tree_without_end(claims):
    params = POISSON | {"rate_drop": 1, "normalize_type": "forest", "eta": 1, "max_depth": 1}
    # With all others dropped, each round grows the same tree, and their weights come to 1.
    expected = margins(trained(claims, params | {"rate_drop": 0}, 1), claims)
    assert_close(margins(load(hornbeam, trained(claims, params, 160)), claims), expected)


@pytest.mark.parametrize("steps", [{"updater": "refresh"}, {"updater": "prune", "gamma": 1e9}])
def test_an_update_keeps_the_intercept(claims, steps):
    params = POISSON | {"process_type": "update"} | steps
    model = claims.train(hornbeam, params, 5, xgb_model=trained(claims, POISSON))
    assert_total_is_right(model, claims)


def poisson(margin, label):
    return np.exp(margin) - label, np.exp(margin)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_custom_objective_gets_an_intercept(claims, is_compiled):
    if is_compiled:
        obj = hornbeam.objective.CompiledLoss(poisson)
    else:
        obj = lambda margin, matrix: poisson(margin, matrix.get_label())  # noqa: E731
    assert_total_is_right(trained(claims, {"eta": 0.01}, 2, obj=obj), claims)


def test_gradients_that_ignore_the_margins_get_none(claims):
    ones, model = np.ones(4000), with_offset(claims, {"eta": 0, "verbosity": 0})
    model.boost(claims.matrix(hornbeam), 0, grad=ones, hess=ones)
    assert_array_equal(margins(model, claims), claims.info["base_margin"].astype(np.float32))


@pytest.mark.parametrize(
    ("params", "intercept"), [({"base_score": 0.2}, np.log(0.2)), ({"boost_from_average": 0}, 0)]
)
def test_an_intercept_may_be_given(claims, params, intercept):
    found = margins(trained(claims, POISSON | {"eta": 0} | params, 1), claims)
    assert_allclose(found - claims.info["base_margin"], intercept, atol=1e-5)


def test_a_plain_base_margin_gets_no_intercept(claims):
    params = POISSON | {"tree_method": "exact"}
    assert_close(claims.fitted(hornbeam, params), claims.fitted(xgboost, params), 1e-4)


def test_a_model_without_an_offset_may_go_on_with_one(claims):
    start = claims.changed(base_margin=None).train(hornbeam, POISSON, 3)
    store_schema(start, Schema(offset=["log_years"]))
    model = claims.train(hornbeam, POISSON, 3, xgb_model=start)
    assert model.get_dump()[:3] == start.get_dump()
    assert_total_is_right(model, claims)


@pytest.mark.parametrize("rounds", [(0, 2), (2, 4)])
def test_the_intercept_goes_with_the_first_round(claims, rounds):
    model = trained(claims, POISSON)
    expected = margins(load(xgboost, model), claims, xgboost, iteration_range=rounds)
    assert_close(margins(model, claims, iteration_range=rounds), expected)
    assert_close(margins(model[slice(*rounds)], claims), expected)
    assert_total_is_right(
        claims.train(hornbeam, POISSON, 1, xgb_model=model[slice(*rounds)]), claims
    )


def as_release_0_1_stored_it(claims):
    """No intercept, and a `base_score` that the offset replaced."""
    content = document(claims.train(hornbeam, POISSON))
    notes = {"format": 1, "data": {"version": 1, "offset": ["log_years"]}}
    content["learner"]["attributes"]["hornbeam"] = json.dumps(notes)
    return hornbeam.Booster(model_file=json.dumps(content).encode())


def test_a_stored_model_keeps_its_predictions(claims):
    expected = claims.fitted(hornbeam, POISSON)
    assert_array_equal(margins(as_release_0_1_stored_it(claims), claims), expected)


@pytest.mark.parametrize("make", [lambda each: trained(each, POISSON), as_release_0_1_stored_it])
@pytest.mark.parametrize("rows", [1, 100])
def test_a_model_that_gets_no_offset_says_so_and_takes_zero(claims, make, rows):
    model, values = pickle.loads(pickle.dumps(make(claims))), claims.values[:rows]
    expected = model.inplace_predict(values, base_margin=np.zeros(rows))
    matrix = hornbeam.DMatrix(values)
    for predict in (
        lambda: model.inplace_predict(values),
        lambda: model.predict(matrix),
        lambda: list(model.staged_predict(matrix))[-1],
        lambda: np.exp(model.predict(matrix, pred_contribs=True).sum(axis=1)),
    ):
        with pytest.warns(UserWarning, match="offset 'log_years'"):
            assert_close(predict(), expected)


def test_an_estimator_fits_the_intercept_again_after_loading(claims, tmp_path):
    frame = pd.DataFrame({"age": claims.values[:, 0], "log_years": claims.info["base_margin"]})
    options = {"objective": "count:poisson", "learning_rate": 0.02, "n_estimators": 5}
    model = hornbeam.XGBRegressor(offset="log_years", **options).fit(frame, claims.label)
    expected = model.predict(frame)
    assert expected.sum() == pytest.approx(claims.label.sum(), rel=0.05)
    model.save_model(tmp_path / "model.json")
    model.load_model(tmp_path / "model.json")
    assert_array_equal(model.fit(frame, claims.label).predict(frame), expected)
