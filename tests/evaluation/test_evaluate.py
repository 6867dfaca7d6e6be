"""`evaluate`, against scikit-learn's metrics of the model's own predictions."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special
from sklearn import metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import hornbeam
from hornbeam import DMatrix, XGBClassifier, XGBRanker, XGBRegressor, evaluate

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(600, 2)), columns=["a", "b"])
YEARS, WEIGHTS = RANDOM.uniform(0.1, 2, 600), RANDOM.exponential(size=600)
CLAIMS = RANDOM.poisson(YEARS * np.exp(X["a"] / 2))
ANSWERS = np.where(X["a"] + RANDOM.normal(size=600) > 1, "yes", "no")
WEIGHTED = {"sample_weight": WEIGHTS}
SMALL = {"n_estimators": 4, "max_depth": 2}


def close(value):
    return pytest.approx(value, rel=1e-5, abs=1e-7)


def test_a_classifier_is_set_beside_the_share_of_its_class():
    model = XGBClassifier(scale_pos_weight=3, **SMALL).fit(X, ANSWERS)
    scores, is_yes = evaluate(model, X, ANSWERS, **WEIGHTED), ANSWERS == "yes"
    assert list(scores.columns) == ["model", "constant", "better", "meaning"]
    assert {"brier", "gini", "ks", "lift"} < set(scores.index[1:])
    prior = np.full(600, np.average(is_yes, weights=WEIGHTS))
    for column, chances in (("model", model.predict_proba(X)[:, 1]), ("constant", prior)):
        assert scores[column].iloc[0] == close(metrics.log_loss(is_yes, chances, **WEIGHTED))
        assert scores[column]["brier"] == close(
            metrics.brier_score_loss(is_yes, chances, **WEIGHTED)
        )
        assert scores[column]["actual/expected"] == close(WEIGHTS @ is_yes / (WEIGHTS @ chances))
    assert scores["constant"][["gini", "ks", "lift"]].tolist() == close([0, 0, 1])
    assert scores["better"][["brier", "ks", "actual/expected"]].tolist() == [
        *("lower", "higher", "near 1")
    ]


@pytest.mark.parametrize(
    ("objective", "power", "metric"),
    [
        ("count:poisson", 1, "poisson-deviance"),
        ("reg:tweedie", 1.5, "tweedie-deviance@1.5"),
        ("reg:gamma", 2, "gamma-deviance"),
    ],
)
def test_with_an_offset_the_constant_is_the_best_rate(objective, power, metric):
    table, y = X.assign(log_years=np.log(YEARS)), CLAIMS + (power == 2)
    model = XGBRegressor(objective=objective, offset="log_years", **SMALL).fit(table, y)
    scores = evaluate(model, table, y, **WEIGHTED)

    def deviance(means):
        return metrics.mean_tweedie_deviance(y, means, power=power, **WEIGHTED)

    best = optimize.minimize_scalar(lambda intercept: deviance(YEARS * np.exp(intercept))).fun
    own = deviance(model.predict(table))
    assert scores.loc[metric, ["model", "constant"]].tolist() == close([own, best])
    assert scores["model"]["d2"] == pytest.approx(1 - own / best, abs=1e-5)
    assert scores["constant"][["d2", "gini", "lift"]].tolist() == close([0, 0, 1])
    assert not {"mae", "r2"} & set(scores.index)


def test_an_offset_of_log_odds_is_part_of_the_constant():
    offsets, y = X["a"].to_numpy() / 2, ANSWERS == "yes"
    model = XGBClassifier(**SMALL).fit(X, y, base_margin=offsets)
    scores = evaluate(model, X, y, base_margin=offsets)
    best = optimize.minimize_scalar(lambda x: metrics.log_loss(y, special.expit(offsets + x))).fun
    own = metrics.log_loss(y, model.predict_proba(X, base_margin=offsets))
    assert scores.iloc[0, :2].tolist() == close([own, best])
    assert scores["constant"]["auc"] == close(metrics.roc_auc_score(y, offsets))


@pytest.mark.parametrize("objective", ["count:poisson", "reg:squarederror"])
def test_totals_with_an_exposure_score_as_rates_with_weights(objective):
    model = XGBRegressor(objective=objective, **SMALL).fit(X, CLAIMS / YEARS, sample_weight=YEARS)
    names = ["gini", "lift", "actual/expected", "poisson-deviance"]
    rates = evaluate(model, X, CLAIMS / YEARS, sample_weight=YEARS, metrics=names).iloc[:, :2]
    rates.loc["poisson-deviance"] *= YEARS.mean()
    for table, exposure in ((X, YEARS), (X.assign(years=YEARS), "years")):
        totals = evaluate(model, table, CLAIMS, exposure=exposure, metrics=names).iloc[:, :2]
        assert totals.to_numpy() == close(rates.to_numpy())


def test_an_exposure_leaves_a_matrix_as_it_was():
    matrix = DMatrix(X, CLAIMS)
    booster = hornbeam.train({"objective": "count:poisson"}, matrix, 2)
    evaluate(booster, matrix, exposure=YEARS[::-1])
    again, fresh = evaluate(booster, matrix, exposure=YEARS), DMatrix(X, CLAIMS)
    pd.testing.assert_frame_equal(again, evaluate(booster, fresh, exposure=YEARS))


def test_only_amounts_have_a_gini():
    model = XGBRegressor(**SMALL).fit(X, CLAIMS)
    assert "gini" in evaluate(model, X, CLAIMS).index
    scores = evaluate(model, X, CLAIMS - 1)
    assert list(scores.index) == ["rmse", "mae", "r2"]
    assert scores.loc["r2", ["model", "constant"]].tolist() == close(
        [model.score(X, CLAIMS - 1), 0]
    )


def test_a_ranker_is_set_beside_a_random_order_even_if_the_rows_are_sorted():
    qid, y = np.arange(600) // 6, np.tile([1, 0, 0, 0, 0, 0], 100)
    model = XGBRanker(**SMALL).fit(X, y, qid=qid)
    with pytest.warns(UserWarning, match="the model scores alike keep the table's order"):
        scores = evaluate(model, X, y, qid=qid)
    assert scores["constant"]["ndcg@1"] == pytest.approx(1 / 6, abs=0.04)
    assert scores["model"].iloc[0] == close(model.score(X.assign(qid=qid), y))


def test_a_score_with_no_value_is_nan():
    model = XGBClassifier(**SMALL).fit(X, ANSWERS)
    scores = evaluate(model, X[:5], ["no"] * 5)["model"]
    assert list(scores.index[scores.isna()]) == ["auc", "gini", "ks", "lift", "aucpr"]


def encoder():
    return make_column_transformer((OneHotEncoder(), ["text"]), (StandardScaler(), ["a"]))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: make_pipeline(encoder(), "passthrough", model),
        lambda model: CalibratedClassifierCV(make_pipeline(encoder(), model), cv=2),
        lambda model: make_pipeline(
            encoder(), CalibratedClassifierCV(model, method="isotonic", cv=2)
        ),
        lambda model: GridSearchCV(model, {"max_depth": [1]}, cv=2),
    ],
    ids=["pipeline", "calibrated pipeline", "pipeline with calibration", "search"],
)
@pytest.mark.parametrize("classes", [2, 3])
def test_a_wrapper_is_scored_by_its_own_probabilities(wrap, classes):
    table = X.assign(text=[*"pqr"] * 200)
    y = np.where(X["b"] > 1, "maybe", ANSWERS) if classes == 3 else ANSWERS
    model = wrap(XGBClassifier(**SMALL)).fit(table, y)
    expected = (model.predict_proba(table) - (y[:, None] == model.classes_)) ** 2
    found = evaluate(model, table.assign(y=y), y)["model"]["brier"]
    assert found == close(expected.sum(axis=1).mean() / (2 if classes == 2 else 1))


def test_a_pipeline_of_frames_passes_its_exposure_on():
    steps = make_column_transformer((StandardScaler(), ["a"]), remainder="passthrough")
    inner = XGBRegressor(objective="count:poisson", exposure="remainder__years", **SMALL)
    table = X.assign(years=YEARS)
    model = make_pipeline(steps, inner).set_output(transform="pandas").fit(table, CLAIMS)
    scores, means = evaluate(model, table, CLAIMS), model.predict(table)
    assert scores["model"]["poisson-deviance"] == close(
        metrics.mean_poisson_deviance(CLAIMS, means)
    )
    assert max(map(len, scores.to_string().splitlines())) < 80


@pytest.mark.parametrize(
    "wrap", [make_pipeline, lambda model: GridSearchCV(model, {"max_depth": [2]}, cv=2)]
)
def test_a_wrapper_with_no_transformer_passes_its_exposure_on(wrap):
    table = X.assign(years=YEARS)
    inner = XGBRegressor(objective="count:poisson", exposure="years", **SMALL)
    model = wrap(inner).fit(table, CLAIMS)
    means = model.predict(table)
    found = evaluate(model, table.assign(y=CLAIMS), CLAIMS)["model"]["poisson-deviance"]
    assert found == close(metrics.mean_poisson_deviance(CLAIMS, means))
    values, bias = hornbeam.interpret.shap_values(model, table)
    np.testing.assert_allclose(np.exp(values.sum(axis=1) + bias), means, rtol=1e-5)


def test_a_frozen_model_and_a_transformed_target():
    model = CalibratedClassifierCV(FrozenEstimator(XGBClassifier(**SMALL).fit(X, ANSWERS)))
    expected = metrics.log_loss(ANSWERS, model.fit(X, ANSWERS).predict_proba(X))
    assert evaluate(model, X, ANSWERS)["model"]["logloss"] == close(expected)
    model = TransformedTargetRegressor(XGBRegressor(**SMALL), func=np.log1p, inverse_func=np.expm1)
    assert evaluate(model.fit(X, CLAIMS), X, CLAIMS)["model"]["r2"] == close(model.score(X, CLAIMS))


def test_a_calibrated_hinge_has_the_scores_of_probabilities():
    model = CalibratedClassifierCV(XGBClassifier(objective="binary:hinge", **SMALL), cv=2)
    scores = evaluate(model.fit(X, ANSWERS), X, ANSWERS, sample_weight=WEIGHTS)
    is_yes, chances = ANSWERS == "yes", model.predict_proba(X)[:, 1]
    constant = np.full(len(X), np.average(is_yes, weights=WEIGHTS))
    for column, values in {"model": chances, "constant": constant}.items():
        for name, oracle in {"logloss": metrics.log_loss, "auc": metrics.roc_auc_score}.items():
            assert scores[column][name] == close(oracle(is_yes, values, sample_weight=WEIGHTS))


def test_mistakes_are_named():
    rates, classifier = XGBRegressor(**SMALL).fit(X, CLAIMS), XGBClassifier(**SMALL).fit(X, ANSWERS)
    with_offset = XGBRegressor(offset="b", **SMALL).fit(X, CLAIMS)
    for model, arguments, options, message in [
        (rates, (X,), {}, "has no labels"),
        (rates, (X[:0], []), {}, "no rows"),
        (rates, (X, CLAIMS), {"metrics": ["ginny"]}, "Unknown eval_metric 'ginny'"),
        (rates, (X, CLAIMS), {"metrics": "R2"}, "rmse, .* r2, d2, actual/expected, concordance"),
        (rates, (X, CLAIMS), {"metrics": "ks"}, "from 0 to 1"),
        (rates, (X, CLAIMS), {"metrics": "d2"}, "Poisson, gamma or Tweedie"),
        (rates, (X, CLAIMS), {"metrics": "concordance"}, "does not suit"),
        (rates, (X, CLAIMS), {"exposure": "years"}, "'years', which X does not have"),
        (rates, (X, CLAIMS), {"exposure": YEARS * 0}, "above 0"),
        (rates, (X, CLAIMS), {"exposure": YEARS[:9]}, "600"),
        (rates, (X, CLAIMS), {"qid": CLAIMS}, "for ranking"),
        (rates, (DMatrix(X, CLAIMS),), WEIGHTED, "brings its own sample_weight"),
        (classifier, (X, ANSWERS), {"exposure": YEARS}, "count or amount"),
        (with_offset, (X, CLAIMS), {"exposure": YEARS}, "has an offset here already"),
        (with_offset, (X[["a"]], CLAIMS), {}, "offset 'b'"),
    ]:
        with pytest.raises(ValueError, match=message):
            evaluate(model, *arguments, **options)
    with pytest.raises(TypeError, match="list of metrics' names"):
        evaluate(rates, X, CLAIMS, metrics=[metrics.r2_score])
    with pytest.raises(TypeError, match=r"inside model must be a hornbeam .*LinearRegression"):
        evaluate(make_pipeline(StandardScaler(), LinearRegression()).fit(X, CLAIMS), X, CLAIMS)


def test_it_needs_no_drawing_library():
    code = (
        "import sys, hornbeam, hornbeam._pipeline.evaluation\n"
        "data = hornbeam.DMatrix([[0], [1]], [0, 1])\n"
        "hornbeam.evaluate(hornbeam.train({}, data, 1), data)\n"
        "assert not {'matplotlib', 'jinja2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_softmax_is_scored_by_its_probabilities():
    y = np.digitize(X["a"], [-0.5, 0.5])
    softmax, softprob = (
        evaluate(XGBClassifier(objective=f"multi:{name}", **SMALL).fit(X, y), X, y)
        for name in ("softmax", "softprob")
    )
    pd.testing.assert_frame_equal(softmax, softprob)


def test_the_constant_beside_raw_log_odds_is_the_share_of_the_class():
    model = XGBClassifier(objective="binary:logitraw", **SMALL).fit(X, ANSWERS)
    constant, is_yes = evaluate(model, X, ANSWERS)["constant"], ANSWERS == "yes"
    assert constant["logloss"] == close(metrics.log_loss(is_yes, np.full(600, is_yes.mean())))
    assert constant["error@0"] == close(is_yes.mean())
