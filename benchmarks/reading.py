"""Time `read_table` on a wide and on a long CSV file, for each way of writing their cells."""

import argparse
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import hornbeam
from benchmarks.turns import take_turns

_SHAPES = ((50, 1200), (200_000, 5))


def _dates(date_format: str, draws: pd.Series) -> pd.Series:
    return pd.to_datetime((draws * 7e8).astype(int) + 10**9, unit="s").dt.strftime(date_format)


# Each turns uniform draws into cells.
_CELLS: dict[str, Callable[[pd.Series], pd.Series]] = {
    "0.1234": lambda draws: draws.round(4),
    "kind 7": lambda draws: (draws * 20).map("kind {:.0f}".format),
    "$12,345.60": lambda draws: (draws * 1e5).map("${:,.2f}".format),
    "2024-01-31": partial(_dates, "%Y-%m-%d"),
    "Mar-2018": partial(_dates, "%b-%Y"),
    "01/31/2024 13:45": partial(_dates, "%m/%d/%Y %H:%M"),
}


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reading", description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of the longer side (default: 1)")
    parser.add_argument("--repeats", type=int, default=3, help="turns for each (default: 3)")
    arguments = parser.parse_args(words)
    shapes = [
        tuple(round(side * arguments.scale) if side == max(shape) else side for side in shape)
        for shape in _SHAPES
    ]
    print("| cells like |", *(f"{rows:,} x {columns:,} |" for rows, columns in shapes))
    print("| --- |", *("---: |" for _ in shapes))
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for example, spell in _CELLS.items():
            jobs = []
            for rows, columns in shapes:
                cells = spell(pd.Series(np.random.default_rng(0).random(rows * columns)))
                path = Path(folder, f"{rows}.csv")
                table = pd.DataFrame(cells.to_numpy().reshape(rows, columns)).add_prefix("x")
                table.to_csv(path, index=False)
                jobs.append(partial(hornbeam.read_table, path))
            seconds, _ = take_turns(jobs, arguments.repeats)
            print(f"| `{example}` |", *(f"{each:.2f} s |" for each in seconds))


if __name__ == "__main__":
    main()
