"""Time hornbeam beside XGBoost on one GPU, from CuPy arrays, and print a Markdown table."""

import argparse
from functools import partial
from typing import Any

import cupy
import xgboost
from sklearn.metrics import log_loss

import hornbeam
from benchmarks.turns import take_turns
from benchmarks.workloads import WORKLOADS

LIBRARIES = (hornbeam, xgboost)
_SHAP_ROWS = 200_000


def _train(library: Any, values: Any, labels: Any, depth: int, rounds: int) -> Any:
    params = WORKLOADS["dense"].params | {"max_depth": depth, "device": "cuda"}
    return library.train(params, library.QuantileDMatrix(values, labels), rounds)


def _explain(library: Any, model: Any, values: Any) -> Any:
    return model.predict(library.DMatrix(values), pred_contribs=True)


def _finished(job: Any) -> Any:
    result = job()
    cupy.cuda.Device().synchronize()
    return result


def _race(jobs: list[Any], repeats: int) -> tuple[str, list[Any]]:
    jobs = [partial(_finished, job) for job in jobs]
    take_turns(jobs, 1)  # Compiles and loads kernels.
    (ours, theirs), results = take_turns(jobs, repeats)
    return f"{ours:.3g} s | {theirs:.3g} s | {theirs / ours:.2f}", results


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    add = parser.add_argument
    add("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    add("--depths", type=int, nargs="+", default=[6, 8])
    add("--rounds", type=int, default=100)
    add("--repeats", type=int, default=3, help="turns for each library (default: 3)")
    arguments = parser.parse_args(words)
    if min(*arguments.rows, *arguments.depths, arguments.rounds, arguments.repeats) < 1:
        parser.error("--rows, --depths, --rounds and --repeats must be 1 or more")
    if not xgboost.build_info()["USE_CUDA"]:
        parser.error("this needs the package xgboost, since xgboost-cpu has no GPU code")

    gpu, repeats = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(), arguments.repeats
    print(f"{gpu}; XGBoost {xgboost.__version__}; the median of {repeats} turns.\n")
    print("| rows | depth | work | hornbeam | XGBoost | x XGBoost | held-out loss |")
    print("| ---: | ---: | --- | ---: | ---: | ---: | --- |")
    data = WORKLOADS["dense"].data(max(arguments.rows) / WORKLOADS["dense"].rows)
    held_out = cupy.asarray(data.held_out_values)
    for rows in arguments.rows:
        values, labels = cupy.asarray(data.values[:rows]), cupy.asarray(data.labels[:rows])
        for depth in arguments.depths:
            start, work = f"| {rows:,} | {depth} |", (values, labels, depth, arguments.rounds)
            cells, models = _race([partial(_train, each, *work) for each in LIBRARIES], repeats)
            scores = (each.inplace_predict(held_out).get() for each in models)
            losses = " / ".join(f"{log_loss(data.held_out_labels, each):.4f}" for each in scores)
            print(f"{start} train | {cells} | {losses} |", flush=True)
            # Both score XGBoost's trees.
            models[0] = hornbeam.Booster({"device": "cuda"}, model_file=models[1].save_raw())
            cells, _ = _race([partial(each.inplace_predict, values) for each in models], repeats)
            print(f"{start} predict | {cells} | |", flush=True)
            pairs = zip(LIBRARIES, models, strict=True)
            cells, _ = _race(
                [partial(_explain, *pair, values[:_SHAP_ROWS]) for pair in pairs], repeats
            )
            print(f"{start} SHAP, {min(rows, _SHAP_ROWS):,} rows | {cells} | |", flush=True)


if __name__ == "__main__":
    main()
