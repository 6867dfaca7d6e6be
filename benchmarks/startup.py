"""Time whole processes, each with an empty kernel cache. Run it in an install from a wheel."""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial

from benchmarks.turns import take_turns

_LIBRARIES = ("hornbeam", "xgboost")
_START = """
import numpy as np
import {library} as library
values = np.random.default_rng(0).random((5000, 28), np.float32)
"""
_JOBS = {
    "train, predict SHAP values and save": """
matrix = library.DMatrix(values, values[:, 0] + values[:, 1] > 2 * values[:, 2])
model = library.train({{"objective": "binary:logistic"}}, matrix, 100)
model.predict(matrix, pred_contribs=True)
model.save_model("{library}.ubj")
""",
    "import, load and predict": """
library.Booster(model_file="{library}.ubj").inplace_predict(values)
""",
}


def _run(source: str, folder: str) -> None:
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"HORNBEAM_CACHE_DIR": cache}
        subprocess.run([sys.executable, "-c", source], check=True, cwd=folder, env=environment)


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.startup", description=__doc__)
    parser.add_argument("--repeats", type=int, default=7, help="of each process (default: 7)")
    repeats = parser.parse_args(words).repeats
    if repeats < 1:
        parser.error("--repeats must be 1 or more")
    print("| process | hornbeam | XGBoost | share of XGBoost's time |")
    print("| --- | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        for title, job in _JOBS.items():
            sources = [(_START + job).format(library=library) for library in _LIBRARIES]
            (ours, theirs), _ = take_turns([partial(_run, s, folder) for s in sources], repeats)
            print(f"| {title} | {ours:.2f} s | {theirs:.2f} s | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
