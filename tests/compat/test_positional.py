"""Keyword-only arguments that are passed by position mean what they mean to XGBoost."""

import numpy as np
import pytest
import xgboost

import hornbeam

X = np.random.default_rng(0).integers(5, size=(40, 3)).astype(np.float32)
y = X[:, 0] > 2
WEIGHTS = 1 + X[:, 1]


def booster(xgb):
    return xgb.train({"objective": "binary:logistic"}, xgb.DMatrix(X, y), 2)


def matrix_with_info(xgb):
    matrix = xgb.DMatrix(X)
    matrix.set_info(y, WEIGHTS)
    return matrix


CALLS = {
    "DMatrix": lambda xgb: xgb.DMatrix(X, y, WEIGHTS).get_weight(),
    "set_info": lambda xgb: matrix_with_info(xgb).get_weight(),
    "QuantileDMatrix": lambda xgb: xgb.QuantileDMatrix(X, y, WEIGHTS).get_weight(),
    "train": lambda xgb: xgb.train({}, data := xgb.DMatrix(X, y), 2, [(data, "a")]).predict(data),
    "cv": lambda xgb: xgb.cv({}, xgb.DMatrix(X, y), 2, 4).to_numpy(),
    "predict": lambda xgb: booster(xgb).predict(xgb.DMatrix(X), True),
    "XGBModel": lambda xgb: xgb.XGBModel(3, 5).max_leaves,
    "XGBClassifier": lambda xgb: xgb.XGBClassifier("binary:hinge").fit(X, y).predict_proba(X),
    "XGBRFRegressor": lambda xgb: xgb.XGBRFRegressor(0.5, 0.4).subsample,
    "fit": lambda xgb: xgb.XGBRegressor(n_estimators=2).fit(X, y, WEIGHTS).predict(X, True),
    "XGBRanker": lambda xgb: xgb.XGBRanker(n_estimators=1).fit(X, y, [20, 20]).predict(X, True),
    "EarlyStopping": lambda xgb: xgb.callback.EarlyStopping(3, "auc").rounds,
    "to_graphviz": lambda xgb: xgb.to_graphviz(booster(xgb), "", None, "LR").source.count("=LR"),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_result_and_the_warning_are_xgboosts(name):
    results, messages = [], []
    for library in (hornbeam, xgboost):
        with pytest.warns(FutureWarning) as caught:
            results.append(CALLS[name](library))
        messages.append([str(each.message) for each in caught if "Pass" in str(each.message)])
    np.testing.assert_allclose(*results, atol=1e-5)
    assert messages[0] == messages[1]


def test_an_argument_that_is_given_twice_is_refused():
    with pytest.raises(TypeError, match="multiple values"), pytest.warns(FutureWarning):
        hornbeam.DMatrix(X, y, WEIGHTS, weight=WEIGHTS)
