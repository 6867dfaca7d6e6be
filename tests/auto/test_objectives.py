"""Losses other than the squared error, offsets, exposures, and the intervals that go with them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit
from sklearn.metrics import mean_poisson_deviance

from hornbeam import AutoClassifier, AutoRegressor
from hornbeam.core import XGBoostError
from tests.auto.conftest import claims

pytestmark = pytest.mark.slow

RANDOM = np.random.default_rng


@pytest.fixture(scope="module")
def frequency():
    return AutoRegressor(exposure="years").fit(*claims(4000, 0)[:2])


def test_claims_with_an_exposure_find_their_rates(frequency):
    frame, _, expected = claims(3000, 1)
    predictions = frequency.predict(frame)
    assert np.median(abs(np.log(predictions / expected))) < 0.08
    assert predictions.sum() == pytest.approx(expected.sum(), rel=0.04)
    least = mean_poisson_deviance(*claims(4000, 0)[1:])
    assert frequency.validation_loss_ == pytest.approx(least, rel=0.015)
    assert frequency.feature_names_in_.tolist() == ["age", "region"]


def test_predictions_are_proportional_to_the_exposure_after_loading_too(frequency):
    frame = claims(50, 1)[0]
    loaded = pickle.loads(pickle.dumps(frequency))
    doubled = loaded.predict(frame.assign(years=2 * frame["years"]))
    assert_allclose(doubled, 2 * frequency.predict(frame), rtol=1e-6)
    values, bias = loaded.shap_values(frame)
    assert_allclose(np.exp(values.sum(axis=1) + bias), frequency.predict(frame), rtol=1e-5)


def test_an_offset_is_the_logarithm_of_an_exposure(frequency):
    frame, counts, _ = claims(4000, 0)
    logged = frame.assign(years=np.log(frame["years"].astype(np.float32).astype(np.float64)))
    model = AutoRegressor(objective="poisson", offset="years").fit(logged, counts)
    assert_array_equal(model.predict(logged), frequency.predict(frame))


def test_intervals_of_counts_start_at_whole_numbers_from_0(frequency):
    frame, counts, _ = claims(3000, 1)
    low, high = frequency.predict_interval(frame, 0.9).T
    assert low.min() == 0
    assert not (low % 1).any()
    assert 0.9 < np.mean((low <= counts) & (counts <= high)) < 0.97


@pytest.mark.parametrize("objective", ["reg:gamma", "tweedie"])
def test_skewed_amounts_get_their_means_and_lopsided_intervals(objective):
    X = RANDOM(0).random((6000, 2))
    means = 500 * np.exp(2 * X[:, 0])
    y = RANDOM(1).gamma(1.5, means / 1.5)
    if objective == "tweedie":
        y *= 2 * (RANDOM(2).random(6000) < 0.5)
    model = AutoRegressor(objective=objective).fit(X[:3000], y[:3000])
    predictions, (low, high) = model.predict(X[3000:]), model.predict_interval(X[3000:]).T
    assert np.median(abs(np.log(predictions / means[3000:]))) < 0.1
    assert low.min() >= 0
    assert (high - predictions > 1.2 * (predictions - low)).all()
    assert np.mean((low <= y[3000:]) & (y[3000:] <= high)) == pytest.approx(0.9, abs=0.025)


def test_the_absolute_error_ignores_outliers():
    x, noise = RANDOM(0).normal(size=(2, 1500))
    y = np.sin(2 * x) + noise / 10 + 100 * (np.arange(1500) % 20 == 0)
    model = AutoRegressor(objective="reg:absoluteerror").fit(x[:, None], y)
    assert np.mean(abs(model.predict(x[:, None]) - np.sin(2 * x))) < 0.1
    assert model.summary().loc["blend", "mae"] == pytest.approx(5.1, abs=0.1)


@pytest.mark.parametrize("levels", [0.9, [0.1, 0.9], [0.1, 0.5, 0.9]], ids=str)
def test_quantiles_hold_their_shares_for_easy_and_hard_rows(levels):
    X = RANDOM(0).random((7000, 2))
    y = X[:, 0] + RANDOM(1).normal(size=7000) * (0.1 + X[:, 1])
    model = AutoRegressor(objective="quantile", quantile_alpha=levels).fit(X[:3000], y[:3000])
    model, X, y = pickle.loads(pickle.dumps(model)), X[3000:], y[3000:]
    quantiles = model.predict(X)
    assert quantiles.shape == (4000, *np.shape(levels))
    quantiles = quantiles.reshape(4000, -1)
    assert (np.diff(quantiles) >= 0).all()
    for rows in (X[:, 1] < 0.3, X[:, 1] > 0.7):
        assert_allclose((y[rows, None] < quantiles[rows]).mean(axis=0), levels, atol=0.05)
    low, high = model.predict_interval(X).T
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.9, abs=0.025)


def test_an_offset_is_added_to_a_prediction():
    frame = pd.DataFrame(RANDOM(0).normal(size=(500, 2)) * [1, 1000], columns=["x", "base"])
    model = AutoRegressor(offset="base").fit(frame, frame["x"] + frame["base"])
    later = frame.assign(base=frame["base"] + 5000)
    assert np.mean(abs(model.predict(later) - later["x"] - later["base"])) < 0.05
    assert_allclose(model.predict_interval(later), model.predict_interval(frame) + 5000, atol=0.3)


def test_a_classifier_starts_from_its_offset():
    frame = pd.DataFrame(RANDOM(0).normal(size=(2000, 2)), columns=["x", "score"])
    y = RANDOM(1).random(2000) < expit(frame["x"] + frame["score"] - 1)
    margins = logit(AutoClassifier(offset="score").fit(frame, y).predict_proba(frame)[:, 1])
    assert np.mean(abs(margins - (frame["x"] + frame["score"] - 1))) < 0.2


@pytest.mark.parametrize(
    ("limit", "low", "high"),
    [(np.abs, 0, np.inf), (lambda y: y.round().clip(1, 5), 1, 5), (expit, 0, 1)],
    ids=["positive", "ratings", "shares"],
)
def test_intervals_stay_within_the_targets_range(limit, low, high):
    x, noise = RANDOM(0).normal(size=(2, 600))
    model = AutoRegressor().fit(x[:, None], limit(3 * x + 2 * noise + 1))
    bounds = model.predict_interval(x[:, None], 0.99)
    assert bounds.min() == low
    assert bounds.max() == high or high == np.inf


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"objective": "rank:ndcg"}, "objective must be one of reg:squarederror"),
        ({"objective": "quantile"}, "go together"),
        ({"quantile_alpha": 0.5}, "go together"),
        ({"objective": "quantile", "quantile_alpha": [0.9, 0.1]}, "ascending"),
        ({"tweedie_variance_power": 1.2}, "needs the objective reg:tweedie"),
        ({"objective": "tweedie", "tweedie_variance_power": 3}, "below 2"),
        ({"objective": "gamma"}, "y must be above 0"),
        ({"objective": "squared_error", "exposure": "years"}, "exposure needs the Poisson"),
        ({"exposure": "years", "offset": "age"}, "not both"),
        ({"exposure": "yeras"}, "exposure must be the name of a column of X, not 'yeras'"),
        ({"offset": np.ones(30)}, "not a ndarray"),
        ({"exposure": "region"}, "must hold numbers"),
        ({"exposure": "years", "time": "years"}, "no feature"),
    ],
)
def test_a_bad_objective_or_exposure_is_named(arguments, named):
    with pytest.raises(XGBoostError, match=named):
        AutoRegressor(**arguments).fit(*claims(30, 0)[:2])


def test_bad_counts_and_exposures_are_named(frequency):
    frame, counts, _ = claims(30, 0)
    with pytest.raises(XGBoostError, match="from 0 up"):
        AutoRegressor(objective="poisson").fit(frame, counts - 1)
    with pytest.raises(XGBoostError, match="0 in every row"):
        AutoRegressor(objective="poisson").fit(frame, counts * 0)
    with pytest.raises(XGBoostError, match="lacks the column 'years', which is the model's expo"):
        frequency.predict(frame.drop(columns="years"))
    with pytest.raises(XGBoostError, match="The exposure 'years' must be above 0"):
        frequency.predict(frame.assign(years=0.0))
    with pytest.raises(XGBoostError, match="'years' must be finite"):
        frequency.predict(frame.assign(years=np.nan))
    with pytest.raises(XGBoostError, match="need two classes"):
        AutoClassifier(offset="years").fit(frame, np.arange(30) % 3)
