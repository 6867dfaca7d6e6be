"""An `except` clause that was written for XGBoost catches the same mistake here."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import xgboost

import hornbeam

X = np.random.default_rng(0).normal(size=(40, 3))
Y = (X[:, 0] > 0).astype(int)


def matrix(xgb):
    return xgb.DMatrix(X, Y)


def booster(xgb, params=None, rounds=2, **options):
    return xgb.train(params or {}, matrix(xgb), rounds, verbose_eval=False, **options)


FILE_MISTAKES = {
    "absent model": lambda xgb: xgb.Booster(model_file="no/m.json"),
    "absent model to continue": lambda xgb: booster(xgb, xgb_model="no/m.json"),
    "absent estimator": lambda xgb: xgb.XGBClassifier().load_model("no/m.json"),
    "absent text": lambda xgb: xgb.DMatrix("no/m.json?format=libsvm"),
    "absent matrix": lambda xgb: xgb.DMatrix("no/m.json"),
    "absent feature map": lambda xgb: booster(xgb).get_dump("no/m.json"),
    "no folder for a model": lambda xgb: booster(xgb).save_model("no/m.json"),
    "no folder for a dump": lambda xgb: booster(xgb).dump_model("no/m.json"),
    "no folder for a matrix": lambda xgb: matrix(xgb).save_binary("no/m.json"),
}
MISTAKES = {
    "damaged model": lambda xgb: xgb.Booster(model_file=bytearray(b"{x")),
    "number for a model": lambda xgb: xgb.Booster(model_file=3),
    "untrained": lambda xgb: xgb.Booster().predict(matrix(xgb)),
    "round past the end": lambda xgb: booster(xgb)[5],
    "no early stopping": lambda xgb: booster(xgb).best_iteration,
    "array to predict": lambda xgb: booster(xgb).predict(X),
    "too few columns": lambda xgb: booster(xgb).inplace_predict(X[:, :2]),
    "range past the end": lambda xgb: booster(xgb).inplace_predict(X, iteration_range=(0, 9)),
    "dict for data": lambda xgb: xgb.DMatrix({}),
    "infinite value": lambda xgb: xgb.DMatrix(np.full((2, 2), np.inf)),
    "too few labels": lambda xgb: xgb.DMatrix(X, Y[:3]),
    "repeated names": lambda xgb: xgb.DMatrix(X, feature_names=["a"] * 3),
    "pickled matrix": lambda xgb: pickle.dumps(matrix(xgb)),
    "unknown objective": lambda xgb: booster(xgb, {"objective": "x"}),
    "word for a depth": lambda xgb: booster(xgb, {"max_depth": "a"}),
    "fraction of rounds": lambda xgb: booster(xgb, rounds=1.5),
    "nothing to stop on": lambda xgb: booster(xgb, early_stopping_rounds=1),
    "too few rates": lambda xgb: booster(xgb, callbacks=[xgb.callback.LearningRateScheduler([1])]),
    "not fitted": lambda xgb: xgb.XGBClassifier().predict(X),
    "continuous classes": lambda xgb: xgb.XGBClassifier().fit(X, X[:, 0]),
    "bare pair": lambda xgb: xgb.XGBRegressor().fit(X, Y, eval_set=(X, Y)),
    "no queries": lambda xgb: xgb.XGBRanker().fit(X, Y),
    "forest that stops": lambda xgb: xgb.XGBRFRegressor(early_stopping_rounds=1).fit(X, Y),
    "number to plot": lambda xgb: xgb.plot_importance(3),
}


@pytest.fixture(autouse=True)
def empty_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:.*deprecated|Unknown data type")
@pytest.mark.parametrize("name", FILE_MISTAKES | MISTAKES)
def test_the_error_is_of_xgboosts_class(name):
    attempt = (FILE_MISTAKES | MISTAKES)[name]
    with pytest.raises(Exception) as theirs:  # noqa: PT011
        attempt(xgboost)
    is_own = theirs.type is xgboost.core.XGBoostError
    with pytest.raises(hornbeam.core.XGBoostError if is_own else theirs.type):
        attempt(hornbeam)


@pytest.mark.parametrize("name", FILE_MISTAKES)
def test_a_file_error_is_pythons_too_and_names_the_file(name):
    with pytest.raises(FileNotFoundError, match=r"no.m\.json") as caught:
        FILE_MISTAKES[name](hornbeam)
    assert isinstance(caught.value, hornbeam.core.XGBoostError)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_warning_about_a_file_points_at_the_callers_line():
    Path("t.csv").write_text("a;b\n1,5;2\n")
    Path("wide.csv").write_text("".join(f"{1_700_000_000 + row}\n" for row in range(9)))
    model = booster(hornbeam)
    with pytest.warns(UserWarning, match="decimal|float32|UBJSON") as caught:  # noqa: PT031
        hornbeam.read_table("t.csv")
        hornbeam.DMatrix("wide.csv?format=csv")
        model.save_model("model")
    assert [each.filename for each in caught] == [__file__] * 3
