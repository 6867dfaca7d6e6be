import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import hornbeam as hb
from hornbeam.interpret import shap_values

X = np.random.default_rng(0).normal(size=(120, 4)).astype(np.float32)
y = 2 * X[:, 0] - X[:, 1] + np.random.default_rng(1).normal(size=120)


@pytest.mark.parametrize("labels", [y > 0, np.digitize(y, [-1, 1])], ids=["two", "three"])
@pytest.mark.parametrize("rounds", [None, (0, 2)])
def test_values_and_shapes_are_xgboosts(labels, rounds):
    booster = hb.XGBClassifier(n_estimators=3).fit(X, labels).get_booster()
    theirs = xgboost.Booster(model_file=booster.save_raw())
    expected = xgboost.interpret.shap_values(theirs, X, iteration_range=rounds)
    for data in (X, hb.DMatrix(X)):
        for got, want in zip(
            shap_values(booster, data, iteration_range=rounds), expected, strict=True
        ):
            assert_allclose(got, want, atol=1e-5, strict=True)


def test_an_estimator_is_explained_as_it_predicts():
    marked = pd.DataFrame(np.where(X > 1, -999, X)).assign(
        kind=pd.Categorical(y > 2).rename_categories(str)
    )
    model = hb.XGBRegressor(learning_rate=0.9, early_stopping_rounds=2, missing=-999)
    model.fit(marked[:60], y[:60], eval_set=[(marked[60:], y[60:])], verbose=False)
    values, bias = shap_values(model, marked)
    assert_allclose(values.sum(1) + bias, model.predict(marked), atol=1e-5)
    assert (shap_values(model, marked, missing=np.nan)[0] != values).any()


@pytest.mark.parametrize("background", [None, X[:30]], ids=["path-dependent", "interventional"])
def test_the_estimators_method_explains_its_margins(background):
    model = hb.XGBClassifier(n_estimators=3).fit(X, np.digitize(y, [-1, 1]))
    for options in ({}, {"base_margin": X[:, :3], "iteration_range": (1, 3)}):
        values, bias = model.shap_values(X, X_background=background, **options)
        assert (values.shape, bias.shape) == ((120, 3, 4), (120, 3))
        margins = model.predict(X, output_margin=True, **options)
        assert_allclose(values.sum(axis=2) + bias, margins, atol=1e-5)
        assert_array_equal(values, shap_values(model, X, X_background=background, **options)[0])
    with pytest.raises(NotFittedError):
        hb.XGBRegressor().shap_values(X, X_background=background)


def test_a_rankers_query_column_is_no_feature():
    table = pd.DataFrame(X).add_prefix("x").assign(qid=np.arange(120) // 10)
    model = hb.XGBRanker(n_estimators=2).fit(table, y > 0)
    assert_array_equal(shap_values(model, table)[0], shap_values(model, X)[0])
    assert_array_equal(
        model.shap_values(table, X_background=table)[0], model.shap_values(X, X_background=X)[0]
    )


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_a_pipeline_is_explained_in_the_features_that_it_makes(output):
    table = pd.DataFrame({"size": X[:, 0], "kind": np.where(X[:, 1] > 0, "p", "q")})
    encoder = make_column_transformer(
        (StandardScaler(), ["size"]), (OneHotEncoder(sparse_output=False), ["kind"])
    )
    steps = make_pipeline(encoder, hb.XGBRegressor()).set_output(transform=output)
    search = GridSearchCV(steps, {"xgbregressor__n_estimators": [3]}, cv=2).fit(table, y)
    steps = search.best_estimator_
    features = steps[:-1].transform(table)
    for model in (steps, search):
        values, bias = shap_values(model, table.assign(y=y))
        assert_array_equal(values, steps[-1].shap_values(features)[0])
        assert_allclose(values.sum(axis=1) + bias, model.predict(table), atol=1e-5)
    bias = shap_values(steps, table, X_background=table[:9])[1]
    assert_allclose(bias, steps.predict(table[:9]).mean(), atol=1e-5)


def test_what_a_wrapper_cannot_explain_is_refused():
    steps = make_pipeline(StandardScaler(), hb.XGBClassifier(n_estimators=1)).fit(X, y > 0)
    for options in ({"missing": 0}, {"X_background": hb.DMatrix(X)}):
        with pytest.raises(ValueError, match="takes no DMatrix or missing"):
            shap_values(steps, X, **options)
    with pytest.raises(ValueError, match="not the calibration"):
        shap_values(CalibratedClassifierCV(steps, cv=2).fit(X, y > 0), X)


def test_mistakes_are_named():
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = hb.XGBRegressor(n_estimators=1).fit(frame, y)
    with pytest.raises(ValueError, match="feature_names"):
        shap_values(model, frame[list("dcb")])
    with pytest.raises(ValueError, match="base_margin cannot change a DMatrix"):
        shap_values(model, hb.DMatrix(frame), base_margin=y)
    with pytest.raises(ValueError, match="missing cannot change a DMatrix"):
        shap_values(model, hb.DMatrix(frame), missing=0)
    with pytest.raises(TypeError, match="Booster or estimator"):
        shap_values("model.json", frame)
