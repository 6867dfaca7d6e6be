"""What holds for every objective. Derivatives and intercepts are in test_battery.py."""

import numpy as np
import pytest
import xgboost

import hornbeam
from tests.models import assert_fits_as_xgboost, assert_same_bytes_on_any_threads
from tests.samples import OBJECTIVES, OWN_INTERCEPT, generated, params_for

every_objective = pytest.mark.parametrize("objective", OBJECTIVES)


def assert_same_fit(params):
    objective = params["objective"]
    start = {"base_score": 0.5} if objective in OWN_INTERCEPT else {}
    table = generated(objective, levels=40, missing=0.1, weighted=True)
    assert_fits_as_xgboost(table, params | start | {"max_depth": 3}, rounds=3)


@every_objective
def test_the_trees_are_xgboosts(objective):
    # Well beyond the slope, our pseudo-Huber Hessian is larger than XGBoost's.
    within_slope = {"huber_slope": 8} if "huber" in objective else {}
    assert_same_fit(params_for(objective) | within_slope)


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "reg:pseudohubererror", "huber_slope": 4},
        {"objective": "reg:tweedie", "tweedie_variance_power": 1.2},
        {"objective": "count:poisson", "max_delta_step": 0.2},
        {"objective": "reg:quantileerror", "quantile_alpha": 0.1},
        {"objective": "reg:expectileerror", "expectile_alpha": 0.1},
        {"objective": "survival:aft", "aft_loss_distribution_scale": 0.7},
        {"objective": "survival:aft", "aft_loss_distribution": "logistic"},
        {"objective": "survival:aft", "aft_loss_distribution": "extreme"},
    ],
    ids=str,
)
def test_an_objectives_settings_mean_what_xgboosts_do(params):
    assert_same_fit(params)


@every_objective
def test_the_default_metric_is_xgboosts(objective):
    def names(library):
        log, evals = {}, [(table.matrix(library), "all")]
        table.train(library, params_for(objective), 1, evals=evals, evals_result=log)
        return list(log["all"])

    table = generated(objective, rows=100)
    assert names(hornbeam) == names(xgboost)


@every_objective
def test_the_same_bytes_on_any_threads(objective):
    table = generated(objective, rows=20_000, columns=4, missing=0.1, weighted=True)
    params = params_for(objective) | {"subsample": 0.8, "max_depth": 3}
    assert_same_bytes_on_any_threads(table, params, rounds=2)


@pytest.mark.parametrize(
    ("objective", "field", "value"),
    [
        ("reg:squaredlogerror", "label", -1),
        ("reg:gamma", "label", 0),
        ("reg:tweedie", "label", -0.5),
        ("count:poisson", "label", -1),
        ("binary:hinge", "label", 2),
        ("rank:ndcg", "label", -1),
        ("rank:ndcg", "label", 32),
        ("rank:map", "label", 2),
        ("survival:aft", "label_lower_bound", -1),
        ("survival:aft", "label_lower_bound", np.nan),
        ("survival:aft", "label_upper_bound", 1e-6),
    ],
)
def test_a_label_outside_the_domain_is_named_with_its_row(objective, field, value):
    table = generated(objective)
    if objective == "survival:aft":
        table = table.changed(label_lower_bound=np.ones(600), label_upper_bound=np.full(600, 2))
    column = table.info[field].astype(float)
    column[17] = value
    with pytest.raises(ValueError, match=r"(label|bound).*row 17\b"):
        table.changed(**{field: column}).train(hornbeam, params_for(objective))


@pytest.mark.parametrize(
    ("params", "named"),
    [
        ({"objective": "survival:aft"}, "label_lower_bound"),
        ({"objective": "reg:quantileerror"}, "quantile_alpha"),
        ({"objective": "reg:quantileerror", "quantile_alpha": 1.5}, "quantile_alpha"),
        ({"objective": "reg:expectileerror"}, "expectile_alpha"),
        ({"objective": "reg:tweedie", "tweedie_variance_power": 2.5}, "tweedie_variance_power"),
        ({"objective": "reg:pseudohubererror", "huber_slope": 0}, "huber_slope"),
        ({"objective": "reg:gamma", "base_score": -1}, "base_score"),
    ],
    ids=str,
)
def test_what_an_objective_lacks_is_named(params, named):
    with pytest.raises(ValueError, match=named):
        generated("reg:gamma").train(hornbeam, params)


@pytest.mark.parametrize("scale", [1, 30])
def test_pseudo_huber_converges_on_skewed_labels_far_beyond_the_slope(scale):
    table = generated()
    table, log = table.changed(label=scale * np.exp(table.label)), {}
    params = {"objective": "reg:pseudohubererror", "eta": 0.6, "lambda": 0, "min_child_weight": 0}
    table.train(hornbeam, params, 80, evals=[(table.matrix(hornbeam), "all")], evals_result=log)
    losses = np.array(log["all"]["mphe"])
    assert (np.diff(losses) < 0).all()
    assert losses[-1] < losses[0] / 2


def test_quantiles_cover_their_share_of_new_rows_and_never_cross():
    params = params_for("reg:quantileerror") | {"max_depth": 3}
    model, fresh = generated(rows=4000).train(hornbeam, params, 40), generated(rows=4000, seed=1)
    predictions = model.inplace_predict(fresh.values)
    covered = (fresh.label[:, None] < predictions).mean(axis=0)
    assert covered == pytest.approx(params["quantile_alpha"], abs=0.04)
    assert (np.diff(predictions) >= 0).all()
