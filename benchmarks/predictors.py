"""Time batch prediction beside oneDAL and TL2cgen, on the same trees. TL2cgen needs gcc."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import tl2cgen
import treelite
import xgboost
from daal4py.mb import convert_model

import hornbeam
from benchmarks.libraries import XGBoostLike
from benchmarks.turns import take_turns
from benchmarks.workloads import WORKLOADS


def _row(name: str, threads: int, repeats: int, folder: Path) -> str:
    workload = WORKLOADS[name]
    data = workload.data(1)
    values, theirs = data.held_out_values, XGBoostLike("", xgboost, threads).train(workload, data)
    ours, one_dal = XGBoostLike("", hornbeam, threads).adopt(theirs), convert_model(theirs)
    library, settings = folder / f"{name}.so", {"parallel_comp": 4 * threads, "quantize": 1}
    tl2cgen.export_lib(treelite.frontend.from_xgboost(theirs), "gcc", library, settings)
    compiled = tl2cgen.Predictor(library, nthread=threads)
    jobs = [
        partial(ours.inplace_predict, values),
        lambda: one_dal.predict_proba(values)[:, 1],
        lambda: compiled.predict(tl2cgen.DMatrix(values)).ravel(),
    ]
    jobs[0]()  # Compiles hornbeam's kernels, or loads them.
    (own, *others), outputs = take_turns(jobs, repeats)
    times = " | ".join(f"{each:.3g} s | {each / own:.2f}" for each in others)
    return f"| `{name}` | {own:.3g} s | {times} | {np.ptp(outputs, axis=0).max():.0e} |"


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.predictors", description=__doc__)
    known = [name for name, workload in WORKLOADS.items() if workload.step == "predict"]
    parser.add_argument("workload", nargs="?", default="predict", choices=known)
    parser.add_argument("--repeats", type=int, default=5, help="turns for each (default: 5)")
    arguments = parser.parse_args(words)
    print("| workload | hornbeam | oneDAL | x oneDAL | TL2cgen | x TL2cgen | largest difference |")
    print("| --- |" + " ---: |" * 6)
    with tempfile.TemporaryDirectory() as folder:
        print(_row(arguments.workload, joblib.cpu_count(), arguments.repeats, Path(folder)))


if __name__ == "__main__":
    main()
