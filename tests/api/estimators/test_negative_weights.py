import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import log_loss

import hornbeam as hb
from hornbeam.core import XGBoostError

SMALL = {"n_estimators": 40, "max_depth": 2, "learning_rate": 0.2, "min_child_weight": 20}


def events(rows=12_000):
    """Classes that are equally likely everywhere, once the signs are counted.

    Where x is above 0, the background is doubled, and a third of its rows are negative.
    """
    random = np.random.default_rng(0)
    X, y = random.normal(size=(rows, 2)), np.arange(rows) % 2
    is_diluted = (y == 0) & (X[:, 0] > 0)
    return X, y, np.where(is_diluted, np.where(random.random(rows) < 1 / 3, -3.0, 3.0), 1.0)


@pytest.mark.parametrize(
    ("method", "chance"), [("reweight", 1 / 2), ("absolute", 1 / 4), ("drop", 1 / 3)]
)
def test_only_reweighting_keeps_the_density_of_each_class(method, chance):
    X, y, weights = events()
    model = hb.XGBClassifier(negative_weights=method, **SMALL).fit(X, y, sample_weight=weights)
    chances = model.predict_proba(X)[:, 1]
    assert chances[X[:, 0] > 0.2].mean() == pytest.approx(chance, abs=0.04)
    assert chances[X[:, 0] < -0.2].mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_a_regression_learns_the_signs_from_its_target_too(kind):
    X, y, weights = events()
    model = hb.XGBRegressor(negative_weights="reweight", **SMALL)
    predictions = model.fit(kind(X), y, sample_weight=weights).predict(kind(X))
    assert predictions[X[:, 0] > 0.2].mean() == pytest.approx(0.5, abs=0.04)


def test_metrics_use_the_signed_weights():
    X, y, weights = events(2000)
    model = hb.XGBClassifier(negative_weights="absolute", eval_metric=["logloss", "auc"], **SMALL)
    model.fit(
        X,
        y,
        sample_weight=weights,
        eval_set=[(X, y)],
        sample_weight_eval_set=[weights],
        verbose=False,
    )
    scores, chances = model.evals_result()["validation_0"], model.predict_proba(X)[:, 1]
    losses = -np.log(np.where(y, chances, 1 - chances))
    assert scores["logloss"][-1] == pytest.approx(np.average(losses, weights=weights), rel=1e-5)
    assert scores["logloss"][-1] != pytest.approx(
        log_loss(y, chances, sample_weight=abs(weights)), rel=0.01
    )
    order = (1 + np.sign(chances[y == 1, None] - chances[y == 0])) / 2
    pairs = np.outer(weights[y == 1], weights[y == 0])
    assert scores["auc"][-1] == pytest.approx(np.average(order, weights=pairs), rel=1e-5)


def test_it_goes_with_class_weights_and_early_stopping_on_any_threads():
    X, y, weights = events()
    options = {"class_weight": "balanced", "validation_fraction": 0.2, "early_stopping_rounds": 3}
    one, two = (
        hb.XGBClassifier(negative_weights="reweight", n_jobs=threads, **SMALL, **options).fit(
            X, y, sample_weight=weights * (1 + 9 * y)
        )
        for threads in (1, 2)
    )
    assert one.get_booster().save_raw() == two.get_booster().save_raw()
    assert one.predict_proba(X)[:, 1].mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("weights", [None, np.linspace(0, 2, 2000)], ids=["none", "positive"])
def test_without_negative_weights_the_option_changes_nothing(weights):
    X, y, _ = events(2000)
    models = (hb.XGBClassifier(negative_weights=each, **SMALL) for each in (None, "reweight"))
    assert_array_equal(*(each.fit(X, y, sample_weight=weights).predict_proba(X) for each in models))


@pytest.mark.parametrize("scale", [2.0**-60, 2.0**40])
def test_normalised_weights_give_one_model_at_any_scale(scale):
    X, _, weights = events(2000)
    model = hb.XGBRegressor(normalize_weights=True, **SMALL)
    found = model.fit(X, X[:, 1], sample_weight=abs(weights) * scale).predict(X)
    plain = hb.XGBRegressor(**SMALL).fit(
        X, X[:, 1], sample_weight=abs(weights) / abs(weights).mean()
    )
    assert_allclose(found, plain.predict(X), atol=1e-6)


@pytest.mark.parametrize(
    ("options", "change", "named"),
    [
        ({}, lambda y, w: w, "pass negative_weights='reweight'"),
        ({"class_weight": "balanced"}, lambda y, w: w, "pass negative_weights='reweight'"),
        ({"negative_weights": "signed"}, lambda y, w: w, "one of reweight, absolute, drop"),
        ({"negative_weights": "drop"}, lambda y, w: -w, "add up to 0 or less"),
        ({"negative_weights": "drop"}, lambda y, w: w[1:], "the data has 200 rows"),
        ({"negative_weights": "drop"}, lambda y, w: w * np.nan, "must be finite"),
        ({"negative_weights": "reweight"}, lambda y, w: 3 * y - 1.0, "class number 0 add up"),
    ],
)
def test_weights_that_cannot_be_used_are_named(options, change, named):
    X, y, weights = events(200)
    with pytest.raises(XGBoostError, match=named):
        hb.XGBClassifier(**options).fit(X, y, sample_weight=change(y, weights))


def test_a_ranker_has_no_weights_of_rows():
    X, y, _ = events(20)
    with pytest.raises(XGBoostError, match="not of queries"):
        hb.XGBRanker(negative_weights="drop").fit(X, y, group=[10, 10], sample_weight=[2, -1])
