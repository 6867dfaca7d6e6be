"""Time whole processes: the first after installing, and a later one. Use an idle machine."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_START = """
import numpy as np
import {library} as library
values = np.random.default_rng(0).random((5000, 28), np.float32)
"""
_TRAIN = """
matrix = library.DMatrix(values, values[:, 0] + values[:, 1] > 2 * values[:, 2])
model = library.train({"objective": "binary:logistic"}, matrix, 100)
model.predict(matrix)
model.save_model("model.ubj")
"""
_SCORE = """
library.Booster(model_file="model.ubj").inplace_predict(values)
"""


def _seconds(library: str, job: str, folder: Path, kernels: str) -> float:
    # An installer writes bytecode, which a checkout may lack.
    settings = {
        "HORNBEAM_CACHE_DIR": str(folder / kernels),
        "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    command = [sys.executable, "-c", _START.format(library=library) + job]
    start = time.perf_counter()
    subprocess.run(command, check=True, cwd=folder, env=os.environ | settings)
    return time.perf_counter() - start


def measure(library: str, repeats: int) -> list[float]:
    """The first training, then the medians of later trainings and of later predictions."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _seconds(library, "library.DMatrix(values)", folder, "unused")  # For the bytecode.
        return [
            statistics.median(_seconds(library, job, folder, "kernels") for _ in range(count))
            for job, count in ((_TRAIN, 1), (_TRAIN, repeats), (_SCORE, repeats))
        ]


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.startup", description=__doc__)
    parser.add_argument("libraries", nargs="*", default=["hornbeam", "xgboost"], metavar="LIBRARY")
    parser.add_argument("--repeats", type=int, default=3, help="of later processes (default: 3)")
    arguments = parser.parse_args(words)
    if arguments.repeats < 1:
        parser.error("--repeats must be 1 or more")
    print("| library | first train and predict | a later one | import, load and predict |")
    print("| --- | ---: | ---: | ---: |")
    for library in arguments.libraries:
        cells = (f"{seconds:.2f} s" for seconds in measure(library, arguments.repeats))
        print(f"| {library} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
