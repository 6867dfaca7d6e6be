"""Peak memory of training from a `QuantileDMatrix`, over the input and the imports. For Linux."""

import argparse
import importlib
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks import tables
from benchmarks.growth import measured

_PARAMS = {"objective": "binary:logistic", "max_depth": 6}
_ROUNDS = 10


def _megabytes(name: str, rows: int) -> float:
    library = importlib.import_module(name)
    values, labels = tables.continuous(np.random.default_rng(0), rows)
    matrix_class, train = library.QuantileDMatrix, library.train  # These load hornbeam's engine.
    return measured(lambda: train(_PARAMS, matrix_class(values, labels), _ROUNDS))[1].megabytes


def _megabytes_apart(name: str, rows: int) -> float:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_megabytes, name, rows).result()


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.memory", description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="of 28 columns")
    rows = parser.parse_args(words).rows
    if rows < 2:
        parser.error("--rows must be 2 or more")
    _megabytes_apart(
        "hornbeam", min(rows, 300_000)
    )  # So that the compiler's memory is not counted.
    print("| library | peak MB |\n| --- | ---: |")
    for name in ("hornbeam", "xgboost"):
        print(f"| {name} | {_megabytes_apart(name, rows):,.0f} |", flush=True)


if __name__ == "__main__":
    main()
