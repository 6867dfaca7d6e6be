"""Save an estimator and its model into `golden/<format>/`, for a new format of Spark ML's folders.

    python -m tests.spark.make_golden_files

An existing folder is never rewritten.
"""

from pathlib import Path

import numpy as np

from benchmarks.local_spark import local_cluster
from hornbeam.spark import SparkXGBClassifier
from hornbeam.spark._storage import _FORMAT
from tests.spark.frames import RAW, TABLE, collected

GOLDEN = Path(__file__).with_name("golden")
SCORED_ROWS = "id % 100 = 0"


def write(spark):
    folder, frame = GOLDEN / str(_FORMAT), spark.createDataFrame(TABLE)
    folder.mkdir(parents=True)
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
    for marker in [*folder.rglob(".*.crc"), *folder.rglob("_SUCCESS")]:
        marker.unlink()


if __name__ == "__main__":
    with local_cluster(512, {}) as session:
        write(session)
