"""Save estimators and their models into `golden/<format>/`, for a new format of Spark ML folders.

    python -m tests.spark.make_golden_files

It adds the folders that are absent, and never rewrites one.
"""

from pathlib import Path

import numpy as np

from benchmarks.local_spark import local_cluster
from hornbeam import XGBRegressor
from hornbeam.callback import EvaluationMonitor
from hornbeam.collective import Config
from hornbeam.spark import SparkXGBClassifier, SparkXGBRanker, SparkXGBRegressor
from hornbeam.spark._storage import _FORMAT
from tests.spark.frames import RAW, TABLE, collected, column

GOLDEN = Path(__file__).with_name("golden")
SCORED_ROWS = "id % 100 = 0"
NUMBERS = TABLE.select(["x0", "margin"])


def write_classifier(folder, frame):
    estimator = SparkXGBClassifier(
        features_col=RAW,
        probability_col="chance",
        n_estimators=2,
        max_depth=2,
        class_weight={0: 1, 1: 2},
    )
    model = estimator.fit(frame)
    estimator.save(str(folder / "estimator"))
    model.save(str(folder / "model"))
    scored = model.transform(frame.where(SCORED_ROWS))
    np.savetxt(folder / "probabilities.txt", *collected(scored, "chance"), "%.9g")


def write_other(folder, frame, name):
    """The regressor has the parts that are stored apart: a starting model, settings, callbacks."""
    usual = {"features_col": NUMBERS.column_names, "n_estimators": 2, "max_depth": 2}
    if name == "ranker":
        estimator = SparkXGBRanker(**usual, qid_col="query")
    else:
        start = XGBRegressor(n_estimators=1, max_depth=1).fit(NUMBERS, column("label"))
        estimator = SparkXGBRegressor(
            **usual,
            xgb_model=start.get_booster(),
            coll_cfg=Config(timeout=600),
            callbacks=[EvaluationMonitor(period=9)],
        )
    model = estimator.fit(frame)
    estimator.save(str(folder / name))
    model.save(str(folder / f"{name}-model"))
    np.savetxt(folder / f"{name}.txt", model.get_booster().inplace_predict(NUMBERS[::100]), "%.9g")


def write(spark):
    folder, frame = GOLDEN / str(_FORMAT), spark.createDataFrame(TABLE)
    if not (folder / "estimator").exists():
        write_classifier(folder, frame)
    for name in ("regressor", "ranker"):
        if not (folder / name).exists():
            write_other(folder, frame, name)
    for marker in [*folder.rglob(".*.crc"), *folder.rglob("_SUCCESS")]:
        marker.unlink()


if __name__ == "__main__":
    with local_cluster(512, {}) as session:
        write(session)
