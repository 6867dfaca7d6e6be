"""A Spark cluster on this machine, with two one-core executors that are processes of their own."""

import os
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pyspark
from pyspark.sql import SparkSession

import hornbeam

LOOPBACK = "127.0.0.1"


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as server:
        return server.getsockname()[1]


@contextmanager
def local_cluster(megabytes: int, settings: dict[str, str]) -> Iterator[SparkSession]:
    """A session on the cluster. It listens only on loopback, and its processes end with it."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        # Executors work in a folder under Spark's home, which is otherwise in site-packages.
        for name in ("bin", "jars", "python"):
            Path(home, name).symlink_to(Path(pyspark.__file__).with_name(name))
        folders = Path(hornbeam.__file__).parents[1], Path(__file__).parents[1]
        environment = {
            "PYSPARK_PYTHON": sys.executable,
            "PYTHONPATH": os.pathsep.join(map(str, folders)),
            "SPARK_HOME": home,
            "SPARK_LOCAL_HOSTNAME": LOOPBACK,
            "SPARK_LOCAL_IP": LOOPBACK,
            "SPARK_SCALA_VERSION": "2.13",
        }
        common = {
            "spark.driver.bindAddress": LOOPBACK,
            "spark.driver.host": LOOPBACK,
            "spark.executor.memory": f"{megabytes}m",
            "spark.local.dir": f"{home}/scratch",
            "spark.log.level": "OFF",
            "spark.master": f"local-cluster[2,1,{megabytes}]",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.warehouse.dir": f"{home}/warehouse",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
        }
        with patch.dict(os.environ, environment):
            session = SparkSession.builder.config(map=common | settings).getOrCreate()
        gateway = session.sparkContext._gateway
        try:
            yield session
        finally:
            session.stop()
            gateway.shutdown()
            gateway.proc.stdin.close()  # The JVM ends with its input.
            gateway.proc.wait()
            pyspark.SparkContext._gateway = pyspark.SparkContext._jvm = None
