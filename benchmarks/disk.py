"""Training from disk beside training in memory: time, and the whole process's peak. For Linux."""

import argparse
import importlib
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import tables
from benchmarks.growth import Cost, megabytes_of

PARAMS = {"objective": "binary:logistic", "max_depth": 6}
_ROUNDS, _BATCHES, _BATCHES_IN_MEMORY = 20, 50, 10
_LIBRARIES = ["hornbeam", "xgboost"]


def _write(folder: Path, rows: int) -> list[Path]:
    """Batches that are already there are kept."""
    stems = [folder / f"{rows}-rows-{number}" for number in range(_BATCHES)]
    for number, stem in enumerate(stems):
        if not stem.with_suffix(".y.npy").exists():
            values, labels = tables.continuous_part(number, rows)
            np.save(stem.with_suffix(".x.npy"), values)
            np.save(stem.with_suffix(".y.npy"), labels)
    return stems


def _read(stem: Path, mode: Any = None) -> list[np.ndarray]:
    return [np.load(stem.with_suffix(f".{part}.npy"), mode) for part in "xy"]


def _from_disk(library: Any, stems: list[Path]) -> Any:
    class Files(library.DataIter):
        def reset(self) -> None:
            self.left = stems[::-1]

        def next(self, input_data: Any) -> bool:
            if not self.left:
                return False
            values, labels = _read(self.left.pop(), "r")
            input_data(data=values, label=labels)
            return True

    files = Files(cache_prefix=str(stems[0].with_name("cache")))
    files.reset()
    return library.ExtMemQuantileDMatrix(files)


def _cost(name: str, stems: list[Path], is_in_memory: bool) -> tuple[Cost, float]:
    """Also the seconds that went into building the matrix. Arrays in memory are loaded ahead."""
    library = importlib.import_module(name)
    train = library.train  # This loads hornbeam's engine.
    arrays = [np.concatenate(each) for each in zip(*map(_read, stems * is_in_memory), strict=True)]
    start = time.perf_counter()
    matrix = library.QuantileDMatrix(*arrays) if is_in_memory else _from_disk(library, stems)
    building = time.perf_counter() - start
    train(PARAMS, matrix, _ROUNDS)
    return Cost(time.perf_counter() - start, megabytes_of("VmHWM")), building


def _apart(*arguments: Any) -> tuple[Cost, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_cost, *arguments).result()


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.disk", description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000_000, help="of 28 columns")
    parser.add_argument("--folder", type=Path, help="keep the table here, for the next run")
    parser.add_argument("--libraries", nargs="*", choices=_LIBRARIES, default=_LIBRARIES)
    asked = parser.parse_args(words)
    if asked.rows < 2 * _BATCHES:
        parser.error(f"--rows must be {2 * _BATCHES} or more")
    batch_rows = asked.rows // _BATCHES
    with tempfile.TemporaryDirectory() as scratch:
        stems = _write(asked.folder or Path(scratch), batch_rows)
        if "hornbeam" in asked.libraries:  # So that the compiler's time and memory are not counted.
            _apart("hornbeam", stems[:2], True), _apart("hornbeam", stems[:2], False)
        print("| library | data | rows | seconds | of which building | M rows a second | peak MB |")
        print("| --- | --- |" + " ---: |" * 5)
        for name in asked.libraries:
            for place, own in (("in memory", stems[:_BATCHES_IN_MEMORY]), ("on disk", stems)):
                (seconds, peak), building = _apart(name, own, own is not stems)
                rows = batch_rows * len(own)
                figures = (
                    f"{seconds:.1f} | {building:.1f} | {rows / seconds / 1e6:.2f} | {peak:,.0f}"
                )
                print(f"| {name} | {place} | {rows:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
