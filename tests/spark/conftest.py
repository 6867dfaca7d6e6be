import gc
import shutil
import warnings

import pytest
from pyspark.ml.functions import array_to_vector

from benchmarks.local_spark import LOOPBACK, free_port, local_cluster
from tests.spark.frames import TABLE

# Most of a short test's time would go to compiling Java twice over.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@pytest.fixture(scope="package")
def spark():
    """A classic session on two executors. Its driver serves Spark Connect too."""
    assert shutil.which("java"), "Spark needs Java 17 or later."
    settings = {
        "spark.connect.grpc.binding.address": LOOPBACK,
        "spark.connect.grpc.binding.port": str(free_port()),
        "spark.driver.extraJavaOptions": QUICK_JVM,
        "spark.executor.extraJavaOptions": QUICK_JVM,
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "128",
        "spark.sql.session.timeZone": "UTC",
    }
    with local_cluster(512, settings) as session:
        yield session
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):
        gc.collect()  # Or PySpark's open sockets would warn in some later test.


@pytest.fixture(scope="package")
def frame(spark):
    """`TABLE` in five partitions, with its numbers as a column of vectors too."""
    whole = spark.createDataFrame(TABLE).repartitionByRange(5, "id").sortWithinPartitions("id")
    return whole.withColumn("features", array_to_vector("array")).cache()
