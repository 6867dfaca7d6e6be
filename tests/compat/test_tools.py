"""Packages that were written for XGBoost, unchanged, on hornbeam's models."""

import textwrap

import numpy as np
import pytest
import treelite
from numpy.testing import assert_allclose

import hornbeam as hb

SETUP = """
import numpy as np, xgboost as xgb
from numpy.testing import assert_allclose, assert_array_equal

assert xgb.Booster.__module__ == "hornbeam.core"
X = np.random.default_rng(0).normal(size=(200, 4)).astype("f4")
y = 2 * X[:, 0] - X[:, 1] * X[:, 2]
X[::9, 1] = np.nan
three = np.digitize(y, [-1, 1])
small = {"n_estimators": 4, "max_depth": 3}
"""


@pytest.fixture
def job(script):
    return lambda source: script(SETUP + textwrap.dedent(source))


def test_shap_explains_estimators_and_boosters(job):
    job("""
        import shap

        for model in (
            xgb.XGBRegressor(**small).fit(X, y),
            xgb.XGBClassifier(**small).fit(X, y > 0),
            xgb.XGBClassifier(**small).fit(X, np.array(["a", "b", "c"])[three]),
            xgb.XGBRanker(**small).fit(X, three, group=[100, 100]),
        ):
            margins = model.predict(X, output_margin=True)
            for explainer in (
                shap.TreeExplainer(model),
                shap.TreeExplainer(model.get_booster()),
                shap.TreeExplainer(model, X[:20]),  # This one runs shap's own code on the trees.
            ):
                found = explainer(X)
                assert_allclose(found.values.sum(1) + found.base_values, margins, atol=1e-4)
            explainer = shap.Explainer(model)
            pairs = explainer.shap_interaction_values(X[:5])
            assert_allclose(pairs.sum(2), explainer.shap_values(X[:5]), atol=1e-4)
    """)


def test_optuna_prunes_train_cv_and_fit(job):
    job("""
        import optuna
        from optuna_integration import XGBoostPruningCallback as Pruning

        matrix = xgb.DMatrix(X, y)
        jobs = {
            "v-rmse": lambda eta, calls: xgb.train(
                {"eta": eta}, matrix, 5, evals=[(matrix, "v")], callbacks=calls
            ),
            "test-rmse": lambda eta, calls: xgb.cv({"eta": eta}, matrix, 5, callbacks=calls),
            "validation_0-rmse": lambda eta, calls: xgb.XGBRegressor(
                n_estimators=5, learning_rate=eta, callbacks=calls
            ).fit(X, y, eval_set=[(X, y)]),
        }
        for key, job in jobs.items():
            def objective(trial):
                job([0.5, 0.01][trial.number], [Pruning(trial, key)])
                return 0

            study = optuna.create_study(pruner=optuna.pruners.MedianPruner(n_startup_trials=1))
            study.optimize(objective, n_trials=2)
            found = [(trial.state.name, len(trial.intermediate_values)) for trial in study.trials]
            assert found == [("COMPLETE", 5), ("PRUNED", 1)], found
    """)


def test_onnx_runtime_predicts_what_the_converted_model_does(job):
    job("""
        import onnxmltools, onnxruntime
        from onnxmltools.convert.common.data_types import FloatTensorType

        def through_onnx(model):
            types = [("X", FloatTensorType([None, 4]))]
            graph = onnxmltools.convert_xgboost(model, initial_types=types).SerializeToString()
            session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
            return session.run(None, {"X": X})

        for model in (
            xgb.XGBRegressor(**small).fit(X, y),
            xgb.XGBRFRegressor(**small).fit(X, y),
            xgb.XGBRegressor(objective="count:poisson", **small).fit(X, three),
        ):
            assert_allclose(through_onnx(model)[0].ravel(), model.predict(X), atol=1e-5)
        booster = xgb.train({}, xgb.DMatrix(X, y), 3)
        assert_allclose(through_onnx(booster)[0].ravel(), booster.inplace_predict(X), atol=1e-5)
        for labels in (y > 0.5, three, three * 5 + 1, np.array(["a", "b", "c"])[three]):
            model = xgb.XGBClassifier(**small).fit(X, labels)
            classes, chances = through_onnx(model)
            assert_array_equal(classes, model.predict(X))
            assert_allclose(chances, model.predict_proba(X), atol=1e-5)
    """)


@pytest.mark.parametrize("suffix", ["json", "ubj"])
@pytest.mark.parametrize("task", ["regression", "binary", "text", "categories"])
def test_treelite_reads_the_saved_file(task, suffix, tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
    X[:, 2] = np.arange(200) % 7
    y = X[:, 0] - X[:, 1] + X[:, 2] % 2
    X[::9, 1] = np.nan
    types = ["q", "q", "c"] if task == "categories" else None
    if task in ("binary", "text"):
        labels = y > 0 if task == "binary" else np.array(["a", "b", "c"])[np.digitize(y, [0, 1])]
        model = hb.XGBClassifier(n_estimators=3).fit(X, labels)
        want = model.predict_proba(X)[:, task == "binary" :]
    else:
        model = hb.XGBRegressor(n_estimators=3, feature_types=types).fit(X, y)
        want = model.predict(X)[:, None]
    model.save_model(tmp_path / f"m.{suffix}")
    theirs = treelite.frontend.load_xgboost_model(tmp_path / f"m.{suffix}")
    assert_allclose(treelite.gtil.predict(theirs, X, nthread=1)[:, 0], want, atol=1e-5)
