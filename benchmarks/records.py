"""Time the prediction of one raw row of 14 mixed columns, as a dict and as a frame."""

import argparse
import math
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import xgboost

import hornbeam

_CALLS = 10  # In each turn. The first ones bring the job back into the processor's caches.
_CATEGORIES = (2, 5, 6, 7, 9, 15, 40)


def _table(rows: int) -> tuple[pd.DataFrame, Any]:
    """Six columns of numbers, seven of categories and one of dates, with a tenth missing."""
    rng = np.random.default_rng(0)
    columns: dict[str, Any] = {f"number_{at}": rng.normal(size=rows) for at in range(3)}
    columns |= {f"count_{at}": rng.poisson(5, rows) for at in range(3)}
    signal = columns["number_0"] * columns["count_0"] / 5 + rng.logistic(size=rows)
    for size in _CATEGORIES:
        codes = np.where(rng.random(rows) < 0.1, -1, rng.integers(0, size, rows))
        names = [f"kind {code}" for code in range(size)]
        columns[f"text_{size}"] = pd.Categorical.from_codes(codes, names)
        signal += rng.normal(size=size)[codes]
    columns["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 999, rows), "D")
    return pd.DataFrame(columns), signal > np.median(signal)


def _jobs(rows: int, with_auto: bool) -> dict[tuple[str, str], Callable[[], Any]]:
    frame, labels = _table(rows)
    row = frame[:1]
    record = row.to_dict("records")[0] | {"day": row["day"][0].isoformat()}  # As JSON has it.
    ours = hornbeam.XGBClassifier(n_jobs=1).fit(frame, labels)
    jobs = {
        ("`Booster.inplace_predict`", "dict"): partial(ours.get_booster().inplace_predict, record),
        ("`XGBClassifier.predict_proba`", "dict"): partial(ours.predict_proba, record),
        ("`XGBClassifier.predict_proba`", "frame"): partial(ours.predict_proba, row),
    }
    if with_auto:
        auto = hornbeam.AutoClassifier(n_jobs=1).fit(frame, labels)
        jobs["`AutoClassifier.predict_proba`", "dict"] = partial(auto.predict_proba, record)
        jobs["`AutoClassifier.predict_proba`", "frame"] = partial(auto.predict_proba, row)
    in_days = frame.assign(day=(frame["day"] - frame["day"].min()).dt.days)  # They take no dates.
    peers = {
        "XGBoost": xgboost.XGBClassifier(n_jobs=1, enable_categorical=True),
        "LightGBM": lightgbm.LGBMClassifier(n_jobs=1, max_depth=6, num_leaves=64, verbose=-1),
    }
    for name, peer in peers.items():
        jobs[name, "frame"] = partial(peer.fit(in_days, labels).predict_proba, in_days[:1])
    return jobs


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.records", description=__doc__)
    parser.add_argument("--rows", type=int, default=5000, help="to train on (default: 5000)")
    parser.add_argument("--repeats", type=int, default=30, help="turns for each (default: 30)")
    parser.add_argument("--no-auto", action="store_true", help="leave out AutoClassifier")
    arguments = parser.parse_args(words)
    jobs = _jobs(arguments.rows, not arguments.no_auto)
    best = dict.fromkeys(jobs, math.inf)
    for _ in range(arguments.repeats):
        for key, job in jobs.items():
            best[key] = min(best[key], *timeit.repeat(job, number=1, repeat=_CALLS))
    print("| model | one row as | best time |\n| --- | --- | ---: |")
    for (model, given), seconds in best.items():
        print(f"| {model} | a {given} | {seconds * 1e6:,.0f} µs |")


if __name__ == "__main__":
    main()
