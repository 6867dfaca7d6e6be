"""hep.Reweighter beside hep_ml's GBReweighter, both at their defaults and on one thread.

Each half of a sample is reweighted by a model of the other halves. The distance is the largest
Kolmogorov-Smirnov statistic of any column, between the reweighted original and the target. Times
are the processor's, for both fits and both predictions.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.turns import take_turns
from hornbeam import hep, higgs

EVENTS = Path(__file__).parents[2] / "shared" / "data" / "higgs_atlas.parquet"
MOMENTA = ["DER_pt_h", "PRI_tau_pt", "PRI_lep_pt", "PRI_met", "PRI_met_sumet", "PRI_jet_all_pt"]
SHAPES = ["DER_mass_vis", "DER_deltar_tau_lep", "DER_pt_tot", "PRI_tau_eta", "PRI_lep_eta"]
JETS = ["DER_mass_jet_jet", "DER_deltaeta_jet_jet", "PRI_jet_leading_pt", "PRI_jet_leading_eta"]
LEPTONS = ["PRI_tau_pt", "PRI_lep_pt", "DER_mass_vis", "DER_mass_transverse_met_lep"]


class Sample(NamedTuple):
    values: np.ndarray
    weights: np.ndarray

    def half(self, which: int) -> "Sample":
        return Sample(self.values[which::2], self.weights[which::2])


def sample(values: Any, weights: Any = None) -> Sample:
    return Sample(np.asarray(values, float), np.ones(len(values)) if weights is None else weights)


def real_cases(events: pd.DataFrame) -> Iterator[tuple[str, Sample, Sample]]:
    background, signal = (events[events.Label == label] for label in "bs")
    yield "background to signal, momenta", sample(background[MOMENTA]), sample(signal[MOMENTA])
    weighted = (sample(each[MOMENTA], each.Weight.to_numpy()) for each in (background, signal))
    yield "the same, with their weights", *weighted
    yield "signal to background, momenta", sample(signal[MOMENTA]), sample(background[MOMENTA])
    yield "background to signal, shapes", sample(background[SHAPES]), sample(signal[SHAPES])
    dijets = (sample(each.loc[each.PRI_jet_num >= 2, JETS]) for each in (background, signal))
    yield "background to signal, two jets", *dijets
    by_jets = (sample(background.loc[background.PRI_jet_num == n, LEPTONS]) for n in (0, 1))
    yield "no jet to one jet, leptons", *by_jets


def made_cases(count: int) -> Iterator[tuple[str, Sample, Sample]]:
    random = np.random.default_rng(0)
    original, target = random.normal(size=(2, count, 8))
    target[:, 1] = 0.5 * target[:, 0] + 0.7 * target[:, 1]
    yield "Gaussians, shifted and correlated", sample(original), sample(0.9 * target + 0.25)
    tails = (random.gamma(shape, 1, (count, 4)) for shape in (2, 2.5))
    signs = np.where(random.random((2, count)) < 0.1, -1.0, 1.0)
    yield "gammas, a tenth of the weights negative", *map(sample, tails, signs)


def distance(original: Sample, target: Sample) -> float:
    shares = np.append(
        original.weights / original.weights.sum(), -target.weights / target.weights.sum()
    )
    ranks = (
        np.unique(each, return_inverse=True)[1] for each in np.r_[original.values, target.values].T
    )
    return max(np.abs(np.bincount(each, shares).cumsum()).max() for each in ranks)


def out_of_fold(make: Callable[[], Any], original: Sample, target: Sample) -> Sample:
    weights = np.empty(len(original.weights))
    for held in (0, 1):
        one, other = original.half(1 - held), target.half(1 - held)
        model = make().fit(one.values, other.values, one.weights, other.weights)
        weights[held::2] = model.predict_weights(*original.half(held))
    return Sample(original.values, weights)


def main(words: list[str] | None = None) -> None:
    from hep_ml.reweight import GBReweighter

    parser = argparse.ArgumentParser(prog="python -m benchmarks.reweighting", description=__doc__)
    add = parser.add_argument
    add("--events", type=Path, default=EVENTS, help="the challenge's events, if the file exists")
    add("--rows", type=int, default=15_000, help="in each made sample (default: 15000)")
    add("--repeats", type=int, default=3, help="turns for each library (default: 3)")
    arguments = parser.parse_args(words)
    if min(arguments.rows, arguments.repeats) <= 0:
        parser.error("--rows and --repeats must be above 0")

    cases = list(made_cases(arguments.rows))
    if arguments.events.exists():
        cases = [*real_cases(higgs.load(arguments.events)), *cases]
    else:
        print(f"There is no {arguments.events}, so the real events are left out.\n")
    makers = partial(hep.Reweighter, n_jobs=1), GBReweighter
    out_of_fold(makers[0], *cases[0][1:])  # Loads the kernels.
    print("| case | events | distance before | hornbeam | hep_ml | hornbeam | hep_ml | speed-up |")
    print("| --- " * 8 + "|")
    for name, original, target in cases:
        jobs = [partial(out_of_fold, make, original, target) for make in makers]
        with threadpool_limits(1):
            (ours, theirs), results = take_turns(jobs, arguments.repeats, time.process_time)
        cells = [
            name,
            f"{len(original.weights) + len(target.weights):,}",
            *(f"{distance(each, target):.3f}" for each in (original, *results)),
            f"{ours:.2f} s",
            f"{theirs:.1f} s",
            f"{theirs / ours:.0f}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
