"""Training with `flat_in` beside hep_ml's flatness loss, on the ATLAS Higgs events."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import jensenshannon
from sklearn.metrics import roc_auc_score

import hornbeam
from benchmarks.report import processor
from benchmarks.turns import take_turns

MASS = "DER_mass_MMC"
TREES = {"max_depth": 4, "learning_rate": 0.1}


def read_events(path: Path) -> tuple[pd.DataFrame, np.ndarray, np.ndarray, np.ndarray]:
    """The events that have a mass: features, labels, balanced weights, and which are odd."""
    events = pd.read_parquet(path)
    events = events[events[MASS] > 0]
    labels, weights = (events["Label"] == "s").to_numpy(int), events["Weight"].to_numpy(float)
    weights = weights / np.bincount(labels, weights)[labels] * len(labels) / 2
    features = events.filter(regex="^(DER|PRI)_").astype(float).fillna(-999)
    return features, labels, weights, (events["EventId"] % 2 == 1).to_numpy()


def divergence(mass: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
    """Jensen and Shannon's, in bits, between the masses on either side of the median score."""
    quantile = partial(np.quantile, weights=weights, method="inverted_cdf")
    bins = np.searchsorted(quantile(mass, np.arange(1, 10) / 10), mass)
    passes = scores > quantile(scores, 0.5)
    return jensenshannon(*(np.bincount(bins, weights * x, 10) for x in (passes, ~passes)), 2) ** 2


def main(words: list[str] | None = None) -> None:
    from hep_ml.gradientboosting import UGradientBoostingClassifier
    from hep_ml.losses import BinFlatnessLossFunction

    parser = argparse.ArgumentParser(prog="python -m benchmarks.flatness", description=__doc__)
    parser.add_argument("events", type=Path, help="a Parquet file with the challenge's columns")
    parser.add_argument("--rounds", type=int, default=150, help="default: 150")
    arguments = parser.parse_args(words)
    X, y, weights, odd = read_events(arguments.events)
    trees, others = TREES | {"n_estimators": arguments.rounds}, X.columns.drop(MASS).tolist()
    ours = trees | {"min_child_weight": 5, "n_jobs": 1, "flat_in": MASS}
    models = {
        "hornbeam, flatness=0": lambda: hornbeam.XGBClassifier(flatness=0, **ours),
        "hornbeam": lambda: hornbeam.XGBClassifier(**ours),
        "hep_ml": lambda: UGradientBoostingClassifier(
            BinFlatnessLossFunction([MASS], uniform_label=0), train_features=others, **trees
        ),
    }

    def out_of_fold(make) -> np.ndarray:
        scores = np.zeros(len(y))
        for test in (odd, ~odd):
            model = make().fit(X[~test], y[~test], sample_weight=weights[~test])
            scores[test] = model.predict_proba(X[test])[:, 1]
        return scores

    out_of_fold(models["hornbeam"])  # Loads the kernels.
    seconds, outputs = take_turns([partial(out_of_fold, each) for each in models.values()], 1)
    print(f"{processor()}, one thread. {len(y):,} events, {arguments.rounds} rounds.\n")
    print("| model | AUC | divergence | time |\n| --- | ---: | ---: | ---: |")
    for name, time, scores in zip(models, seconds, outputs, strict=True):
        sculpting = divergence(*(each[y == 0] for each in (X[MASS].to_numpy(), scores, weights)))
        auc = roc_auc_score(y, scores, sample_weight=weights)
        print(f"| {name} | {auc:.3f} | {sculpting:.3f} | {time:.3g} s |")


if __name__ == "__main__":
    main()
