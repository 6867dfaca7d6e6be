"""One battery over every objective: derivatives, weights as multipliers, the best intercept."""

import numpy as np
import pytest
import xgboost

import hornbeam
from hornbeam._engine import objectives
from hornbeam._engine.objectives.base import RoundContext
from tests.engine.objectives.reference_losses import loss_of, smooth_loss
from tests.models import assert_close
from tests.samples import OBJECTIVES, generated, params_for

ROWS = 48
STEP = 1e-4
UNDAMPED = {"lambdarank_normalization": False, "lambdarank_score_normalization": False}
CASES = [params_for(name) | (UNDAMPED if "rank" in name else {}) for name in OBJECTIVES] + [
    {"objective": "binary:logistic", "scale_pos_weight": 3},
    {"objective": "reg:pseudohubererror", "huber_slope": 0.4},
    {"objective": "reg:tweedie", "tweedie_variance_power": 1.2},
    {"objective": "reg:expectileerror", "expectile_alpha": [0.1]},
    {"objective": "survival:aft", "aft_loss_distribution_scale": 0.7},
    {"objective": "survival:aft", "aft_loss_distribution": "logistic"},
    {"objective": "survival:aft", "aft_loss_distribution": "extreme"},
]


def cases(keep=lambda params: True):
    chosen = list(filter(keep, CASES))
    ids = [" ".join(map(str, params.values())) for params in chosen]
    return pytest.mark.parametrize("params", chosen, ids=ids)


def has_no_intercept(params):
    """These losses see only the differences between margins."""
    return params["objective"].startswith(("rank:", "survival:cox"))


def keeps_xgboosts_intercept(params):
    """XGBoost's are far from the optimum, and its users' settings are tuned with them."""
    is_rough = params["objective"] in ("binary:hinge", "binary:logitraw")
    return is_rough or "scale_pos_weight" in params


def sample(params, weighted=False):
    table = generated(params["objective"], rows=ROWS, weighted=weighted)
    if params["objective"] == "survival:cox":  # With tied times.
        return table.changed(label=table.label.round(1))
    return table


def intercept(params, table, library=hornbeam):
    return table.fitted(library, params | {"eta": 0}, rounds=1).reshape(ROWS, -1)[0].astype(float)


def some_margins(params, table):
    start = intercept(params, table)
    noise = np.random.default_rng(1).uniform(-1.2, 1.2, (ROWS, len(start)))
    return (start + noise).astype(np.float32)


def derivatives(params, table, margins):
    """The engine's gradients and Hessians, each as rows by outputs."""
    matrix = table.matrix(hornbeam)
    learner = hornbeam.Booster(params, [matrix])._learner
    out = np.empty((margins.shape[1], 2, ROWS), np.float32)
    learner.predictor.objective.gradients(
        learner.device, RoundContext(matrix._dataset), margins.copy(), out
    )
    return out[:, 0].T, out[:, 1].T


def numerical_derivatives(loss, margins):
    margins = margins.astype(float)
    slopes, bends, here = np.empty_like(margins), np.empty_like(margins), loss(margins)
    for place in np.ndindex(margins.shape):
        step = np.zeros_like(margins)
        step[place] = STEP
        above, below = loss(margins + step), loss(margins - step)
        slopes[place] = (above - below).sum() / (2 * STEP)
        bends[place] = (above - 2 * here + below).sum() / STEP**2
    return slopes, bends


def expected_hessians(params, table, margins, slopes, bends):
    """The second derivatives, or what stands in for them where Newton's step would be unsafe."""
    match params["objective"].split(":"):
        case ["multi" | "rank", _]:  # Twice the diagonal bounds the whole matrix.
            return 2 * bends
        case [_, "poisson"]:  # The largest that a step of max_delta_step could meet.
            return bends * np.exp(0.7)
        case [_, "hinge"]:  # It has no curvature, so a leaf takes its mean gradient.
            return abs(slopes)
        case [_, "squaredlogerror"]:  # It is concave far above the label.
            return np.maximum(bends, 0)
        case [_, "absoluteerror"]:  # The secant gives a parabola that lies above the loss.
            return slopes / (margins - table.label[:, None])
        case [_, "pseudohubererror"]:
            return np.maximum(bends, slopes / (margins - table.label[:, None]) / 3)
        case [_, "quantileerror"]:  # The secant again, from the slope at no error.
            errors, levels = margins - table.label[:, None], np.array(params["quantile_alpha"])
            scale = np.mean(abs(errors) ** 0.5, axis=0) ** 2
            return (slopes - scale * (0.5 - levels)) / errors
        case [_, "expectileerror"]:  # Gauss-Newton: without the bend of a gap's own link.
            return bends - slopes / (1 + np.exp(margins)) * (np.arange(margins.shape[1]) > 0)
    return bends


def test_the_battery_has_every_objective():
    assert sorted(OBJECTIVES) == sorted(objectives.OBJECTIVES)


@cases()
def test_gradients_and_hessians_are_the_losss(params):
    table = sample(params)
    margins = some_margins(params, table)
    slopes, bends = numerical_derivatives(smooth_loss(params, table, margins), margins)
    gradients, hessians = derivatives(params, table, margins)
    np.testing.assert_allclose(gradients, slopes, rtol=1e-4, atol=1e-5)
    expected = expected_hessians(params, table, margins, slopes, bends)
    np.testing.assert_allclose(hessians, expected, rtol=1e-3, atol=1e-5)


@cases()
def test_a_weight_multiplies_its_rows_derivatives(params):
    table, plain = sample(params, weighted=True), sample(params)
    margins, weights = some_margins(params, table), table.info["weight"]
    if "qid" in table.info:  # A group's weight counts against the groups' mean.
        weights = (weights / weights.mean())[table.info["qid"]]
    gradients, hessians = derivatives(params, table, margins)
    slopes, _ = numerical_derivatives(smooth_loss(params, table, margins), margins)
    np.testing.assert_allclose(gradients, weights[:, None] * slopes, rtol=1e-4, atol=1e-5)
    # Those two round their corner at a scale that the weights also move.
    if params["objective"] not in ("reg:absoluteerror", "reg:quantileerror"):
        assert_close(hessians, weights[:, None] * derivatives(params, plain, margins)[1], 1e-6)


@cases(lambda params: not has_no_intercept(params))
def test_a_whole_weight_trains_as_that_many_copies(params):
    table, counts = sample(params), np.random.default_rng(2).integers(1, 4, ROWS)
    weighted, copied = table.changed(weight=counts), table.rows(np.repeat(np.arange(ROWS), counts))
    margins = (
        each.train(hornbeam, params | {"max_depth": 2}, 2).predict(
            table.matrix(hornbeam), output_margin=True
        )
        for each in (weighted, copied)
    )
    assert_close(*margins)


@pytest.mark.parametrize("weighted", [False, True])
@cases(lambda params: not has_no_intercept(params) and not keeps_xgboosts_intercept(params))
def test_no_constant_beats_the_intercept(params, weighted):
    table = sample(params, weighted)

    def loss(constant):
        terms = loss_of(params, table, np.tile(constant, (ROWS, 1)))
        return np.average(terms, weights=table.info.get("weight"))

    best = intercept(params, table)
    for step in 1e-3 * np.vstack([np.eye(len(best)), -np.eye(len(best))]):
        assert loss(best + step) >= loss(best) - 1e-12


@cases(keeps_xgboosts_intercept)
def test_the_other_intercepts_are_xgboosts(params):
    table = sample(params, weighted=True)
    assert intercept(params, table) == pytest.approx(intercept(params, table, xgboost), abs=1e-6)


@cases(has_no_intercept)
def test_where_every_constant_is_as_good_margins_start_at_zero(params):
    table = sample(params)
    assert intercept(params, table) == 0
    margins = some_margins(params, table)
    assert_close(*(derivatives(params, table, margins + shift)[0] for shift in (0, 2)))
