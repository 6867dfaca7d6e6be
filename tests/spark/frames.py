"""The table that the Spark tests share, and what they need to compare with training in memory."""

import datetime
import decimal

import numpy as np
import pyarrow as pa
import pytest

ROWS = 900
RAW = ["town", "sold", "seen", "wait", "price", "rooms", "is.new", "x0"]

# PySpark warns of pandas 3, and leaves its sockets to the garbage collector.
ON_SPARK = [
    pytest.mark.slow,
    pytest.mark.xdist_group("spark"),
    pytest.mark.filterwarnings("ignore::ResourceWarning"),
    pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas"),
]

_random = np.random.default_rng(0)
X = _random.normal(size=(ROWS, 4)) * (_random.random((ROWS, 4)) < 0.6)
X[_random.random(X.shape) < 0.03] = np.nan


def _table():
    row = np.arange(ROWS)
    towns, days = _random.integers(6, size=ROWS), _random.integers(700, size=ROWS)
    towns[-100:] += 3  # Only the last worker has these towns, and the class "rare".
    score = np.nansum(X[:, :2], axis=1) + towns % 3 + days / 350 + _random.normal(size=ROWS)
    grades = np.where(row >= ROWS - 30, "rare", np.where(score > 2, "good", "poor"))
    return pa.table(
        {
            "id": row,
            "array": X.tolist(),
            "x0": X[:, 0],
            "town": pa.array([f"town {9 - each}" for each in towns], mask=row < 150),
            "sold": [datetime.date(2021, 1, 1) + datetime.timedelta(int(each)) for each in days],
            "seen": pa.array(days * 3_600_000_000, pa.timestamp("us", "UTC")),
            "wait": pa.array(towns * 60_000_000, pa.duration("us")),
            "price": [decimal.Decimal(int(each)) / 4 for each in days],
            "rooms": pa.array(towns % 4, mask=row % 11 == 0),
            "is.new": pa.array(days > 300, mask=row % 13 == 0),
            "score": score,
            "label": (score > 2).astype(np.float64),
            "grade": grades,
            "weight": _random.uniform(0.5, 2, ROWS),
            "margin": _random.normal(size=ROWS) / 4,
            "held_out": (row < 400) & (row % 2 == 0),  # The last worker has none.
            "query": [f"query {each}" for each in row % 45],
        }
    )


TABLE = _table()


def column(name):
    return TABLE[name].to_numpy()


def assert_same_bytes(on_spark, in_memory):
    assert on_spark.get_booster().save_raw() == in_memory.get_booster().save_raw()


def collected(frame, *names):
    """Each of these columns as an array, with vectors as its rows."""
    rows = frame.select(*names).collect()
    return [np.array([np.array(cell) for cell in cells]) for cells in zip(*rows, strict=True)]
