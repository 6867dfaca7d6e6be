"""Fit and transform on two one-core Spark executors, beside `xgboost.spark`. For Linux.

Each library has a cluster of its own, so that no Python worker has served the other.
"""

import argparse
import logging
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import xgboost.spark
from pyarrow import parquet
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.functions import vector_to_array
from pyspark.sql import DataFrame, SparkSession, functions

import hornbeam.spark
from benchmarks import tables
from benchmarks.local_spark import local_cluster

_FILES, _WORKERS, _EXECUTOR_MEGABYTES = 8, 2, 3072
_COLUMNS = [f"x{feature}" for feature in range(28)]


class Result(NamedTuple):
    fit_seconds: float
    transform_seconds: float
    worker_megabytes: float
    loss: float


def write_table(folder: Path, rows: int) -> None:
    """Parquet files to train on, and one more to hold out."""
    for number in range(_FILES + 1):
        values, labels = tables.continuous_part(number, rows // _FILES)
        path = folder / ("train" if number < _FILES else "held_out") / f"{number}.parquet"
        path.parent.mkdir(exist_ok=True)
        parquet.write_table(pa.table([*values.T, labels], [*_COLUMNS, "label"]), path)


def _cached(session: SparkSession, folder: Path, as_vectors: bool) -> DataFrame:
    frame = session.read.parquet(str(folder))
    if as_vectors:
        assembler = VectorAssembler(inputCols=_COLUMNS, outputCol="features")
        frame = assembler.transform(frame).select("features", "label")
    frame.cache().count()
    return frame


def _peak_noting(library: Any, folder: Path) -> Any:
    """A callback that has each worker write the peak of its resident memory to a file."""

    class PeakNoting(library.callback.TrainingCallback):
        def after_training(self, model: Any) -> Any:
            with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as file:
                file.write(str(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6))
            return model

    return PeakNoting()


def _median_seconds(job: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        output = job()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), output


def _log_loss(scored: DataFrame) -> float:
    probability = vector_to_array("probability")[functions.col("label").cast("int")]
    return scored.select(functions.mean(-functions.log(probability))).first()[0]


def measure(
    library: Any, session: SparkSession, folder: Path, as_vectors: bool, rounds: int, repeats: int
) -> Result:
    frame, held_out = (
        _cached(session, folder / each, as_vectors) for each in ("train", "held_out")
    )

    def fit(data: DataFrame, rounds: int, **more: Any) -> Any:
        return library.spark.SparkXGBClassifier(
            features_col="features" if as_vectors else _COLUMNS,
            num_workers=_WORKERS,
            n_estimators=rounds,
            max_depth=6,
            learning_rate=0.1,
            verbose=False,
            **more,
        ).fit(data)

    def write_scores(model: Any, data: DataFrame) -> None:
        outputs = model.transform(data).select("rawPrediction", "prediction", "probability")
        outputs.write.format("noop").mode("overwrite").save()

    # Imports, hornbeam's kernels and the JVM's compiler. Memory is of the first full fit, since a
    # worker that Spark uses again starts with what its allocator has kept.
    write_scores(fit(held_out, 2), held_out)
    with tempfile.TemporaryDirectory() as peaks:
        fit(frame, rounds, callbacks=[_peak_noting(library, Path(peaks))])
        megabytes = max(float(path.read_text()) for path in Path(peaks).iterdir())
    fit_seconds, model = _median_seconds(lambda: fit(frame, rounds), repeats)
    transform_seconds, _ = _median_seconds(lambda: write_scores(model, frame), repeats)
    return Result(fit_seconds, transform_seconds, megabytes, _log_loss(model.transform(held_out)))


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.spark", description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000, help="of 28 columns")
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--columns", action="store_true", help="in place of a column of vectors")
    asked = parser.parse_args(words)
    if asked.rows < 10 * _FILES or min(asked.rounds, asked.repeats) < 1:
        parser.error(f"--rows must be {10 * _FILES} or more, and the others 1 or more")
    logging.getLogger("XGBoost-PySpark").setLevel(logging.WARNING)
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        write_table(Path(folder), asked.rows)
        for library in (hornbeam, xgboost):
            with local_cluster(_EXECUTOR_MEGABYTES, {}) as session:
                results[library.spark.__name__] = measure(
                    library, session, Path(folder), not asked.columns, asked.rounds, asked.repeats
                )
    theirs = results["xgboost.spark"]
    print(
        "| library | fit s | x XGBoost | transform s | x XGBoost | worker MB | held-out log loss |"
    )
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    for name, (fit, transform, megabytes, loss) in results.items():
        print(
            f"| {name} | {fit:.1f} | {theirs.fit_seconds / fit:.2f} | {transform:.1f} | "
            f"{theirs.transform_seconds / transform:.2f} | {megabytes:,.0f} | {loss:.4f} |"
        )


if __name__ == "__main__":
    main()
