"""Packages that were written for XGBoost, unchanged, on hornbeam's models."""

import textwrap

import numpy as np
import pytest
import treelite
from numpy.testing import assert_allclose

import hornbeam as hb

pytestmark = pytest.mark.slow

SETUP = """
import hornbeam, numpy as np, xgboost as xgb
from numpy.testing import assert_allclose, assert_array_equal

assert xgb.Booster is hornbeam.Booster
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


def test_skforecast_passes_its_categories_on(job):
    job("""
        import pandas as pd
        from skforecast.recursive import ForecasterRecursive

        days = pd.date_range("2024-01-01", periods=200)
        shifts = np.random.default_rng(0).integers(4, size=200)
        exog = pd.DataFrame({"shift": pd.Categorical.from_codes(shifts, list("abcd"))}, days)
        sales = pd.Series(np.array([0.0, 9, 0, 9])[shifts], days, name="sales")
        model = xgb.XGBRegressor(n_estimators=1, max_depth=1, learning_rate=1, reg_lambda=0)
        forecaster = ForecasterRecursive(model, lags=2)
        forecaster.fit(sales[:190], exog=exog[:190])
        assert forecaster.estimator.get_booster().feature_types == ["q", "q", "c"]
        # One split sets b and d apart only if they are categories.
        assert_allclose(forecaster.predict(10, exog=exog[190:]), sales[190:], atol=1e-4)
    """)


def test_dtreeviz_draws_a_tree(job):
    job("""
        import dtreeviz, pandas as pd

        frame = pd.DataFrame(np.nan_to_num(X), columns=list("abcd"))
        options = {"tree_index": 0, "feature_names": list("abcd"), "target_name": "y"}
        model = xgb.XGBRegressor(n_estimators=1, max_depth=2).fit(frame, y)
        rows_in_leaves = np.unique(model.apply(frame), return_counts=True)
        for each in (model, model.get_booster()):
            tree = dtreeviz.model(each, frame, y, **options)
            assert_array_equal(tree.shadow_tree.get_leaf_sample_counts(), rows_in_leaves)
        assert "<svg" in tree.view(fancy=False).svg()
        model = xgb.XGBClassifier(n_estimators=1, max_depth=2).fit(frame, y > 0)
        tree = dtreeviz.model(model, frame, 1 * (y > 0), class_names=["no", "yes"], **options)
        assert tree.shadow_tree.is_classifier()
        assert "a" in tree.explain_prediction_path(frame.to_numpy()[0])
    """)


def test_mlflow_logs_train_and_fit_and_loads_their_models(job, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_AUTOLOGGING_TESTING", "true")  # Its failures then raise.
    job("""
        import mlflow

        # It would start a Python for each model, to see what loading one imports.
        mlflow.models.infer_pip_requirements = lambda *_, fallback, **__: fallback
        mlflow.xgboost.autolog()
        matrix = xgb.DMatrix(X, y)
        booster = xgb.train({"max_depth": 3}, matrix, 4, evals=[(matrix, "v")])
        first = mlflow.last_active_run()
        model = xgb.XGBClassifier(**small).fit(X, three, eval_set=[(X, three)])
        second = mlflow.last_active_run()

        loaded = []
        for run, metric in ((first, "v-rmse"), (second, "validation_0-mlogloss")):
            client, run_id = mlflow.MlflowClient(), run.info.run_id
            assert run.data.params["max_depth"] == "3"
            assert len(client.get_metric_history(run_id, metric)) >= 4
            files = [each.path for each in client.list_artifacts(run_id)]
            assert "feature_importance_weight.json" in files
            loaded.append(mlflow.xgboost.load_model(f"runs:/{run_id}/model"))
        assert_array_equal(loaded[0].predict(matrix), booster.predict(matrix))
        assert_array_equal(loaded[1].predict_proba(X), model.predict_proba(X))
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
