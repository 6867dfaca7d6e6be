"""A program for `xgboost.spark` on Spark Connect, which a test runs under the alias.

It is a process of its own, since PySpark is either a Connect client or a classic one.
"""

import sys

import pytest
import xgboost
from numpy.testing import assert_array_equal
from pyspark.ml import PipelineModel
from pyspark.ml.functions import array_to_vector
from pyspark.sql import SparkSession
from xgboost.spark import SparkXGBClassifier, SparkXGBClassifierModel

from tests.spark.frames import TABLE, X, assert_same_bytes, collected, column

port, xgboosts_folder, folder = sys.argv[1:]
assert xgboost.XGBClassifier is sys.modules["hornbeam"].XGBClassifier
spark = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").getOrCreate()
frame = spark.createDataFrame(TABLE).withColumn("features", array_to_vector("array"))

params = {"n_estimators": 4, "subsample": 0.7}
model = SparkXGBClassifier(**params, num_workers=2).fit(frame)
expected = xgboost.XGBClassifier(**params).fit(X, column("label"))
model.write().overwrite().save(folder)
loaded = SparkXGBClassifierModel.load(folder)
assert_same_bytes(loaded, expected)
assert_array_equal(*collected(loaded.transform(frame), "probability"), expected.predict_proba(X))

with pytest.raises(xgboost.core.XGBoostError, match="has slots for 2"):
    SparkXGBClassifier(num_workers=3).fit(frame)
with pytest.raises(xgboost.core.XGBoostError, match="needs a tracker_host_ip"):
    SparkXGBClassifier(launch_tracker_on_driver=True).fit(frame)

(theirs,) = PipelineModel.load(xgboosts_folder).stages
assert isinstance(theirs, SparkXGBClassifierModel)
assert theirs.getOrDefault("missing") == 0
spark.stop()
