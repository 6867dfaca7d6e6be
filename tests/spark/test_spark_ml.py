"""Pipelines, tuning, saving and loading, XGBoost's folders, Spark Connect and the manual's page."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xgboost.spark
from numpy.testing import assert_allclose, assert_array_equal
from pyspark.ml import Pipeline
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder

import hornbeam
from hornbeam._alias import FOLDER
from hornbeam.collective import Config
from hornbeam.core import HornbeamError
from hornbeam.spark import SparkXGBClassifier, SparkXGBClassifierModel, SparkXGBRegressorModel
from tests.spark.frames import ON_SPARK, RAW, TABLE, X, assert_same_bytes, collected, column
from tests.spark.make_golden_files import GOLDEN, NUMBERS, SCORED_ROWS
from tests.test_docs import ROOT, code

pytestmark = ON_SPARK


def test_a_pipeline_is_cross_validated_saved_and_loaded(frame, tmp_path):
    assembler = VectorAssembler(inputCols=["x0", "score"], outputCol="two", handleInvalid="keep")
    classifier = SparkXGBClassifier(features_col="two", n_estimators=3, num_workers=2)
    tuned = CrossValidator(
        estimator=Pipeline(stages=[assembler, classifier]),
        estimatorParamMaps=ParamGridBuilder().addGrid(classifier.learning_rate, [0, 0.5]).build(),
        evaluator=BinaryClassificationEvaluator(numBins=0),
        numFolds=2,
        parallelism=2,
        seed=0,
    )
    fitted = tuned.fit(frame)
    assert fitted.avgMetrics == [0.5, pytest.approx(1, abs=0.02)]
    fitted.save(str(tmp_path / "tuned"))
    loaded = CrossValidatorModel.load(str(tmp_path / "tuned"))
    values = np.column_stack([column("x0"), column("score")])
    expected = hornbeam.XGBClassifier(n_estimators=3, learning_rate=0.5).fit(
        values, column("label")
    )
    assert_same_bytes(loaded.bestModel.stages[1], expected)
    (probabilities,) = collected(loaded.transform(frame), "probability")
    assert_array_equal(probabilities, expected.predict_proba(values))


def test_an_estimator_keeps_every_kind_of_parameter(spark, tmp_path):
    start = hornbeam.XGBClassifier(n_estimators=2).fit(X, column("label")).get_booster()
    plain = {"class_weight": {0: 1, 1: 3}, "coll_cfg": Config(timeout=9), "missing": -1.0}
    stopping = hornbeam.callback.EarlyStopping(rounds=4)
    saved = SparkXGBClassifier(
        **plain, features_col=RAW, xgb_model=start, callbacks=[stopping], eta=np.float32(0.5)
    )
    (tmp_path / "older").touch()
    saved.write().overwrite().save(str(tmp_path))
    assert not (tmp_path / "older").exists()
    loaded = SparkXGBClassifier.load(str(tmp_path))
    assert loaded.uid == saved.uid
    assert {name: loaded.getOrDefault(name) for name in plain} == plain
    assert loaded.getOrDefault("features_cols") == RAW
    assert loaded.getOrDefault("arbitrary_params_dict") == {"eta": 0.5}
    assert loaded.getOrDefault("callbacks")[0].rounds == 4
    assert loaded.getOrDefault("xgb_model").save_raw() == start.save_raw()


def test_a_model_from_memory_scores_on_spark_and_is_saved_in_lines(frame, tmp_path, monkeypatch):
    monkeypatch.setattr(hornbeam.spark._storage, "_LINE_CHARACTERS", 1000)
    table = TABLE.select([*RAW, "margin"])
    fitted = hornbeam.XGBRegressor(n_estimators=4, offset="margin").fit(table, column("score"))
    model = SparkXGBRegressorModel(fitted).setParams(prediction_col="a guess", callbacks=[print])
    model.save(str(tmp_path / "model"))
    assert "pickled" not in next(tmp_path.glob("model/metadata/part*")).read_text()
    scored = SparkXGBRegressorModel.load(str(tmp_path / "model")).transform(frame)
    assert scored.columns == [*frame.columns, "a guess"]
    assert_array_equal(*collected(scored, "a guess"), fitted.predict(table))
    with pytest.raises(HornbeamError, match="features_col names 'town', but"):
        model.transform(frame.drop("town", "features"))
    with pytest.raises(HornbeamError, match="holds a SparkXGBRegressorModel, which"):
        SparkXGBClassifierModel.load(str(tmp_path / "model"))


def test_the_first_stored_format_loads_and_a_later_one_is_refused(frame, tmp_path):
    model = SparkXGBClassifierModel.load(str(GOLDEN / "1" / "model"))
    (probabilities,) = collected(model.transform(frame.where(SCORED_ROWS)), "chance")
    assert_array_equal(probabilities, np.loadtxt(GOLDEN / "1" / "probabilities.txt", np.float32))
    estimator = SparkXGBClassifier.load(str(GOLDEN / "1" / "estimator"))
    assert estimator.getOrDefault("class_weight") == {0: 1, 1: 2}

    shutil.copytree(GOLDEN / "1" / "model", tmp_path / "later")
    path = next(tmp_path.glob("later/metadata/part*"))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"hornbeam_format": 2}))
    with pytest.raises(HornbeamError, match="Upgrade hornbeam"):
        SparkXGBClassifierModel.load(str(tmp_path / "later"))


@pytest.mark.parametrize("name", ["regressor", "ranker"])
def test_the_other_stored_estimators_and_models_load(spark, name):
    kind, path = f"SparkXGB{name.title()}", GOLDEN / "1" / name
    model = getattr(hornbeam.spark, f"{kind}Model").load(f"{path}-model")
    predictions = model.get_booster().inplace_predict(NUMBERS[::100])
    assert_array_equal(predictions, np.loadtxt(f"{path}.txt", np.float32))
    given = getattr(hornbeam.spark, kind).load(str(path)).getOrDefault
    if name == "ranker":
        assert given("qid_col") == "query"
    else:
        assert (given("coll_cfg").timeout, given("callbacks")[0].period) == (600, 9)
        assert given("xgb_model").num_boosted_rounds() == 1


@pytest.fixture(scope="module")
def xgboosts(frame, tmp_path_factory):
    """A pipeline that `xgboost.spark` has fitted, and the folder in which it has saved that."""
    classifier = xgboost.spark.SparkXGBClassifier(
        n_estimators=30,
        early_stopping_rounds=3,
        validation_indicator_col="held_out",
        pred_contrib_col="shap",
        missing=0.0,
        verbose=False,
    )
    pipeline, folder = Pipeline(stages=[classifier]).fit(frame), tmp_path_factory.mktemp("xgboost")
    pipeline.write().overwrite().save(str(folder))
    return pipeline, folder


def test_xgboosts_model_loads_and_gives_its_columns(frame, xgboosts):
    pipeline, folder = xgboosts
    model = SparkXGBClassifierModel.load(str(next(folder.glob("stages/*"))))
    assert model.get_booster().best_iteration < model.get_booster().num_boosted_rounds() - 1
    ours, theirs = model.transform(frame), pipeline.transform(frame)
    assert ours.dtypes == theirs.dtypes
    names = "rawPrediction", "prediction", "probability", "shap"
    for own, their in zip(collected(ours, *names), collected(theirs, *names), strict=True):
        assert_allclose(own, their, atol=1e-5)


def test_spark_connect_under_the_alias(spark, xgboosts, tmp_path):
    port = spark.conf.get("spark.connect.grpc.binding.port")
    path = os.pathsep.join([FOLDER, str(Path(hornbeam.__file__).parents[1]), str(ROOT)])
    command = [sys.executable, "-m", "tests.spark.connect_client", port, xgboosts[1], tmp_path]
    result = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, result.stderr
    # What was saved under the alias needs none to be loaded.
    metadata = json.loads(next(tmp_path.glob("metadata/part*")).read_text())
    assert metadata["class"] == "hornbeam.spark.SparkXGBClassifierModel"


def test_the_manuals_page_runs(spark, tmp_path):
    source = code(ROOT / "docs" / "spark.md", "python")
    exec(source.replace('"/models/', f'"{tmp_path}/'), {})
    assert list(tmp_path.glob("*/metadata"))
