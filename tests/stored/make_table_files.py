"""Write models of a table with every kind of column into `golden/tables-<release>/`.

    python -m tests.stored.make_table_files 0.2

Run it with a release whose stored schema has changed. An existing folder is never rewritten.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import hornbeam

GOLDEN = Path(__file__).with_name("golden")


def table():
    """The features, with their own types, and a target that follows the dates and times."""
    random, rows = np.random.default_rng(0), 40
    days, hours, waits = (random.integers(most, size=rows) for most in (700, 24, 99))
    frame = pd.DataFrame(
        {
            "sold": pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D"),
            "opened": [pd.Timestamp(2021, 1, 1, hour).time() for hour in hours],
            "wait": pd.to_timedelta(waits, "h"),
            "grade": pd.Categorical.from_codes(days % 3, ["poor", "fair", "good"], ordered=True),
            "zone": 10 * (hours % 3),
            "note": np.nan,
            "start": days % 4 / 4,
        }
    )
    return frame, (days / 100 + hours / 4 + waits / 20 + frame["zone"] / 5).round(2)


def write_command_lines(folder, frame, y):
    """Release 0.1 stored a booster's dates as days, and an automatic model's as four features."""
    cells = frame.drop(columns="wait").assign(y=y)
    cells.to_csv(folder / "table.csv", index=False, date_format="%d/%m/%Y")
    flags = {
        "command": "--offset start --rounds 3 -p max_depth=4",
        "command-auto": "--auto -p time_limit=0.001",
    }
    expected = {}
    for name, own in flags.items():
        train = f"train table.csv --target y --category zone --model model-{name}.ubj {own}"
        for line in (train, f"predict model-{name}.ubj table.csv --out scores.csv"):
            subprocess.run(
                [sys.executable, "-m", "hornbeam", *line.split()], cwd=folder, check=True
            )
        expected[name] = pd.read_csv(folder / "scores.csv")["prediction"]
        (folder / "scores.csv").unlink()
    return expected


def main(release):
    folder = GOLDEN / f"tables-{release}"
    folder.mkdir()
    frame, y = table()
    expected = write_command_lines(folder, frame, y)
    estimators = {"auto": hornbeam.AutoRegressor(time_limit=0.001)}
    if release != "0.1":  # Its other estimators took no dates.
        estimators["estimator"] = hornbeam.XGBRegressor(n_estimators=3, offset="start")
        hornbeam.DMatrix(frame).save_binary(folder / "table.buffer")
    for name, estimator in estimators.items():
        estimator.fit(frame, y).save_model(folder / f"model-{name}.ubj")
        expected[name] = estimator.predict(frame)
    pd.DataFrame(expected).to_csv(folder / "expected.csv", index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
