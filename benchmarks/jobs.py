"""Time whole jobs on data frames beside XGBoost, and print a Markdown table."""

import argparse
from collections.abc import Callable
from functools import partial
from itertools import product
from types import ModuleType

import xgboost
from sklearn.metrics import log_loss

import hornbeam
from benchmarks.turns import take_turns
from benchmarks.workloads import WORKLOADS, Data

_PREDICTED_ROWS = 100_000


def _fit(library: ModuleType, data: Data) -> Callable[[], float]:
    model = library.XGBClassifier(
        n_estimators=200, learning_rate=0.1, eval_metric="auc", early_stopping_rounds=20
    )
    evals = [(data.held_out_values, data.held_out_labels)]
    return lambda: model.fit(data.values, data.labels, eval_set=evals, verbose=False).best_score


def _cross_validate(library: ModuleType, data: Data) -> Callable[[], float]:
    def job() -> float:
        matrix = library.DMatrix(data.values, data.labels)
        scores = library.cv({"objective": "binary:logistic", "eta": 0.1}, matrix, 50, nfold=5)
        return scores["test-logloss-mean"].iloc[-1]

    return job


def _search(library: ModuleType, data: Data) -> Callable[[], float]:
    def loss(depth: int, rate: float, share: float) -> float:
        settings = {"max_depth": depth, "learning_rate": rate}
        settings |= {"subsample": share, "colsample_bytree": share}
        model = library.XGBClassifier(n_estimators=50, **settings).fit(data.values, data.labels)
        return log_loss(data.held_out_labels, model.predict_proba(data.held_out_values))

    grid = list(product(range(3, 8), (0.05, 0.1, 0.3), (0.8, 1.0)))
    return lambda: min(loss(*each) for each in grid)


def _predict(library: ModuleType, data: Data) -> Callable[[], float]:
    model = library.XGBClassifier().fit(data.held_out_values, data.held_out_labels)
    rows = data.values[:_PREDICTED_ROWS]
    return lambda: model.predict_proba(rows)[:, 1].mean()


# Each job's table, and its share of the rows. A job returns a score, so that wrong work shows.
_JOBS = {
    "`XGBClassifier.fit` with AUC on an `eval_set`, and early stopping": (_fit, 0.25),
    "`cv` with five folds and 50 rounds": (_cross_validate, 0.25),
    "A search of 30 fits": (_search, 0.25),
    "`predict_proba` on up to 100,000 rows": (_predict, 0.5),
}


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.jobs", description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows (default: 1)")
    parser.add_argument("--repeats", type=int, default=3, help="turns for each (default: 3)")
    arguments = parser.parse_args(words)
    if min(arguments.scale, arguments.repeats) <= 0:
        parser.error("--scale and --repeats must be above 0")
    print("| job on `flights` | training rows | hornbeam | XGBoost | x XGBoost | scores |")
    print("| --- | ---: | ---: | ---: | ---: | --- |")
    for title, (make_job, share) in _JOBS.items():
        data = WORKLOADS["flights"].data(share * arguments.scale)
        rows = len(data.held_out_labels if make_job is _predict else data.labels)
        jobs = list(map(partial(make_job, data=data), (hornbeam, xgboost)))
        jobs[0]()  # Compiles hornbeam's kernels, or loads them.
        (ours, theirs), scores = take_turns(jobs, arguments.repeats)
        print(
            f"| {title} | {rows:,} | {ours:.3g} s | {theirs:.3g} s | {theirs / ours:.2f} "
            f"| {scores[0]:.4f} / {scores[1]:.4f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
