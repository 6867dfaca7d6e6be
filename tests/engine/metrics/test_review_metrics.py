"""The metrics that XGBoost lacks, against scikit-learn's and SciPy's."""

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics

import hornbeam

any_weights = pytest.mark.parametrize("weighted", [False, True], ids=["unweighted", "weighted"])
any_ties = pytest.mark.parametrize("decimals", [6, 0], ids=["distinct", "tied"])
ROWS = 600


def score(objective, metric, margins, labels, weights=None, **params):
    """The metric of a model with no rounds, whose margins are the base margins."""
    matrix = hornbeam.DMatrix(np.zeros((len(labels), 1)), labels, weight=weights)
    matrix.set_base_margin(margins)
    booster = hornbeam.train({"objective": objective, "eval_metric": metric} | params, matrix, 0)
    return float(booster.eval(matrix).rpartition(":")[2])


def drawn(weighted, decimals=6):
    random = np.random.default_rng(0)
    signal = random.normal(size=ROWS)
    margins = (signal + random.normal(size=ROWS)).round(decimals) / 2
    return random, signal, margins, random.exponential(size=ROWS) if weighted else None


def lorenz_area(labels, order_by, weights, exposure):
    """scikit-learn's ROC curve of the amounts against the exposure is the Lorenz curve."""
    masses = np.concatenate([weights * labels, weights * exposure])
    sides = np.repeat([1, 0], len(labels))
    return metrics.roc_auc_score(sides, np.tile(order_by, 2), sample_weight=masses) - 0.5


@any_weights
@pytest.mark.parametrize(
    ("metric", "power", "params"),
    [
        ("poisson-deviance", 1, {}),
        ("tweedie-deviance@1", 1, {}),
        ("tweedie-deviance@1.9", 1.9, {}),
        ("tweedie-deviance", 1.3, {"tweedie_variance_power": 1.3}),
    ],
)
def test_deviances(metric, power, params, weighted):
    random, signal, margins, weights = drawn(weighted)
    labels = random.poisson(np.exp(signal)) * random.choice([0.5, 40], ROWS)
    expected = metrics.mean_tweedie_deviance(
        labels, np.exp(margins), sample_weight=weights, power=power
    )
    found = score("count:poisson", metric, margins, labels, weights, **params)
    assert found == pytest.approx(expected, rel=1e-6)


def test_a_deviance_has_no_value_for_a_negative_prediction():
    with pytest.warns(UserWarning, match="outside its domain"):
        assert np.isnan(score("reg:squarederror", "poisson-deviance", [-1, 1], [0, 1]))


@any_weights
@any_ties
@pytest.mark.parametrize("objective", ["binary:logistic", "binary:logitraw"])
def test_metrics_of_two_classes(objective, weighted, decimals):
    _, signal, margins, weights = drawn(weighted, decimals)
    labels, by_weight = signal > 0.7, {"sample_weight": weights}
    false, true, _ = metrics.roc_curve(labels, margins, drop_intermediate=False, **by_weight)
    prior = np.average(labels, weights=weights)
    expected = {
        "brier": metrics.brier_score_loss(labels, special.expit(margins), **by_weight),
        "gini": 2 * metrics.roc_auc_score(labels, margins, **by_weight) - 1,
        "ks": abs(true - false).max(),
        "lift": np.interp(0.1, prior * true + (1 - prior) * false, true) / 0.1,
        "lift@1": 1,
    }
    found = {name: score(objective, name, margins, labels, weights) for name in expected}
    assert found == pytest.approx(expected, rel=1e-6)
    if not weighted:
        assert found["ks"] == pytest.approx(stats.ks_2samp(margins[labels], margins[~labels])[0])


def test_the_brier_score_of_several_classes():
    random, _, _, weights = drawn(weighted=True)
    margins, labels = random.normal(size=(ROWS, 3)), random.integers(3, size=ROWS)
    errors = ((special.softmax(margins, axis=1) - np.eye(3)[labels]) ** 2).sum(axis=1)
    found = score("multi:softmax", "brier", margins, labels, weights, num_class=3)
    assert found == pytest.approx(np.average(errors, weights=weights), rel=1e-6)


@any_ties
def test_the_gini_of_amounts_is_unchanged_by_a_shift(decimals):
    _, signal, margins, weights = drawn(True, decimals)
    labels = np.exp(signal)
    found, best = (lorenz_area(labels, each, weights, 1) for each in (margins, labels))
    for shift in (0, -50):
        gini = score("reg:squarederror", "gini", margins, labels + shift, weights)
        assert gini == pytest.approx(found / best, rel=1e-5)


@pytest.fixture(scope="module")
def policies():
    """Short policies have higher rates, so that an order by exposure would be far from neutral."""
    random = np.random.default_rng(0)
    X, exposure = random.integers(4, size=(4000, 2)), random.integers(1, 100, 4000) / 100
    claims = random.poisson(np.sqrt(exposure) * np.exp(X[:, 0] / 3 - 1))
    return X, claims, exposure, random.exponential(size=4000)


def test_with_an_exposure_rows_are_ordered_by_their_rate(policies):
    X, claims, exposure, weights = policies
    matrix = hornbeam.DMatrix(X, claims, weight=weights, base_margin=np.log(exposure))
    params = {"objective": "count:poisson", "max_depth": 1, "eval_metric": ["gini", "lift@0.05"]}
    booster = hornbeam.train(params, matrix, 3)
    gini, lift = (float(x.rpartition(":")[2]) for x in booster.eval(matrix).split("\t")[1:])
    rates = booster.inplace_predict(X, base_margin=np.zeros(len(X)))
    found, best = (lorenz_area(claims, x, weights, exposure) for x in (rates, claims / exposure))
    assert gini == pytest.approx(found / best, rel=1e-5)
    top, overall = (
        (weights * claims)[each].sum() / (weights * exposure)[each].sum()
        for each in (rates == rates.max(), slice(None))
    )
    assert lift == pytest.approx(top / overall, rel=1e-5)


@pytest.mark.parametrize(
    ("metric", "best"),
    [("gini", np.argmax), ("lift@0.3", np.argmax), ("poisson-deviance", np.argmin)],
)
def test_early_stopping_goes_the_right_way(policies, metric, best):
    X, claims = policies[0] + np.random.default_rng(0).random((4000, 2)), policies[1]
    model = hornbeam.XGBRegressor(
        objective="count:poisson", max_depth=3, eval_metric=metric, early_stopping_rounds=5
    )
    model.fit(X[:1000], claims[:1000], eval_set=[(X[1000:], claims[1000:])], verbose=False)
    assert 0 < model.best_iteration == best(model.evals_result_["validation_0"][metric])
    params = {"objective": "count:poisson", "max_depth": 1, "eval_metric": metric}
    table = hornbeam.cv(params, hornbeam.DMatrix(X, claims), 30, early_stopping_rounds=3)
    assert 0 < len(table) - 1 == best(table[f"test-{metric}-mean"])


def test_a_users_own_gini_is_still_minimised(policies):
    matrix, scores = hornbeam.DMatrix(*policies[:2]), iter([-0.1, -0.3, -0.2])
    options = {"evals": [(matrix, "valid")], "early_stopping_rounds": 1, "verbose_eval": False}
    booster = hornbeam.train(
        {}, matrix, 3, custom_metric=lambda *_: ("gini", next(scores)), **options
    )
    assert booster.best_iteration == 1


@pytest.mark.parametrize(
    ("metric", "cause"), [("gini", "are equal"), ("lift", "are 0"), ("ks", "one class")]
)
def test_a_score_with_no_value_says_why(metric, cause):
    with pytest.warns(UserWarning, match=cause):
        assert np.isnan(score("reg:squarederror", metric, [0.1, 0.2], [0, 0]))


@pytest.mark.parametrize(
    ("metric", "cause"),
    [
        ("poisson-deviance", "from 0 up"),
        ("lift", "from 0 up"),
        ("ks", "from 0 to 1"),
        ("brier", "from 0 to 1"),
        ("lift@0", "a share above 0"),
        ("tweedie-deviance@2", "below 2"),
    ],
)
def test_mistakes_are_named(metric, cause):
    with pytest.raises(ValueError, match=cause):
        score("reg:squarederror", metric, [0.1, 0.2], [-1, 3])
