"""Figure 3: training time against trees and threads."""

import time
from dataclasses import replace
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier

from hornbeam.callback import TrainingCallback
from hornbeam.higgs import _layout as layout
from hornbeam.higgs._paper.run import COLOURS, PaperRun, new_figure
from hornbeam.higgs._recipes import Recipe
from hornbeam.higgs._training import WEIGHT_FACTOR, balance, feature_values, train

_TREES = 400
_THREADS = (1, 2, 4)
_WARM_UP_TREES = 2


class _Stopwatch(TrainingCallback):
    """The seconds from its creation to the end of each round."""

    def __init__(self, bar: TrainingCallback) -> None:
        super().__init__()
        self.seconds: list[float] = []
        self._bar = bar
        self._start = time.perf_counter()

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        self.seconds.append(time.perf_counter() - self._start)
        return self._bar.after_iteration(model, epoch, evals_log)


def figure3(run: PaperRun) -> str:
    """Write the figure and its numbers, and return a summary."""
    events, recipe = run.study.training, run.shortened(Recipe(rounds=_TREES))
    cores = joblib.cpu_count()
    counts = [threads for threads in _THREADS if threads <= cores]
    seconds = {}
    with run.bar((len(counts) + 1) * recipe.rounds, "Figure 3") as bar:
        for threads in counts:
            seconds["hornbeam", threads] = _time_hornbeam(events, recipe, threads, bar)
        seconds["scikit-learn", 1] = _time_scikit_learn(events, recipe, bar)

    figure, axes = new_figure("Figure 3: training time", "trees", "seconds")
    trees, frames, labels = np.arange(1, recipe.rounds + 1), [], []
    for ((library, threads), times), colour in zip(seconds.items(), COLOURS, strict=False):
        unit = "thread" if threads == 1 else "threads"
        labels.append(f"{library}, {threads} {unit}: {times[-1]:.1f} s")
        axes.plot(trees, times, color=colour, label=labels[-1])
        columns = {"library": library, "threads": threads, "trees": trees, "seconds": times}
        frames.append(pd.DataFrame(columns))
    axes.set(xlim=(0, recipe.rounds), ylim=(0, None))
    axes.legend(frameon=False)
    note = f"The baseline recipe, with exact splits, on {len(events):,} "
    note += f"{'toy ' if run.study.is_toy else ''}events. This machine has {cores} core(s)."
    run.save_numbers("figure3.csv", pd.concat(frames))
    run.save_figure("figure3.png", figure, note)
    return f"Time for {recipe.rounds:,} trees. {'; '.join(labels)}.\n"


def _time_hornbeam(
    events: pd.DataFrame, recipe: Recipe, threads: int, bar: TrainingCallback
) -> list[float]:
    recipe = replace(recipe, params=recipe.params | {"nthread": threads})
    train(events, replace(recipe, rounds=_WARM_UP_TREES))  # Compiling is not training.
    watch = _Stopwatch(bar)
    train(events, recipe, callbacks=[watch])
    return watch.seconds


def _time_scikit_learn(events: pd.DataFrame, recipe: Recipe, bar: TrainingCallback) -> list[float]:
    watch = _Stopwatch(bar)
    signal, weights = layout.labels_and_weights(events)
    values = np.nan_to_num(feature_values(events, physics=False), nan=layout.UNDEFINED)
    GradientBoostingClassifier(
        n_estimators=recipe.rounds,
        max_depth=recipe.params["max_depth"],
        learning_rate=recipe.params["eta"],
        random_state=0,
    ).fit(
        values,
        signal,
        sample_weight=WEIGHT_FACTOR * weights * np.where(signal, balance(signal, weights), 1),
        monitor=lambda tree, estimator, _: watch.after_iteration(estimator, tree, {}),
    )
    return watch.seconds
