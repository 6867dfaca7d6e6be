"""The over-training check: each class's scores on the training rows, against those on test rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hornbeam._api.fitted import class_labels
from hornbeam._api.kfold import KFoldModel
from hornbeam._evaluation.kinds import ModelKind, kind_of
from hornbeam._evaluation.metrics import value_or_nan
from hornbeam._report.charts import COLORS, chart
from hornbeam._report.page import (
    Finding,
    PageTable,
    ScoreCard,
    Section,
    Unavailable,
    number,
    truncation_note,
)
from hornbeam._report.rows import ReportRows
from hornbeam._report.statistics import WeightedSample, kolmogorov_smirnov

_BINS = 25
_LEVEL = 0.05  # The chance of a false alarm, over all of the classes.
_HEADER = ("Class", "Effective training rows", "Effective test rows", "KS distance", "p-value")


class _Comparison(NamedTuple):
    name: str
    training: WeightedSample
    test: WeightedSample


def overtraining(section: Section, test: ReportRows, training: ReportRows) -> None:
    """Add the overlaid scores, and a weighted Kolmogorov-Smirnov test for each class."""
    test.require_labels("Comparisons with training")
    if training.unlabelled:
        raise Unavailable(f"The training rows need labels, but {training.unlabelled}")
    section.notes.append(f"Training: {training}. Test: {test}.")
    if isinstance(test.model, KFoldModel):
        section.notes.append(
            "A training row is scored by a fold's model that saw it, and a test row by the one "
            "that did not. Where they are the same rows, the p-values are too high."
        )
    names = class_labels(test.model)
    section.notes += truncation_note(len(COLORS), len(names), "classes")
    comparisons = []
    for index, name in enumerate(names[: len(COLORS)]):
        each = _Comparison(name, _class_scores(training, index), _class_scores(test, index))
        if min(each.training.weights.sum(), each.test.weights.sum()) > 0:
            comparisons.append(each)
        else:
            section.notes.append(f"Class {name} is left out: one of the sets has no weight of it.")
    if not comparisons:
        raise Unavailable("No class has weight in both the training and the test rows.")
    _tests(section, comparisons)
    seen, unseen = (
        number(value_or_nan(each, "auc", each.predictions)) for each in (training, test)
    )
    section.scores.append(ScoreCard("auc in training", seen, [f"On the test rows, {unseen}"]))

    is_binary = kind_of(test.model) is ModelKind.BINARY
    label = f"Probability of class {names[1]}" if is_binary else "Probability of the true class"
    legend = [f"class {each.name}" for each in comparisons]
    captions = {
        "linear": "Filled: test rows. Dots: training rows. A gap shows over-training.",
        "log": "The same on a logarithmic axis, which shows the tails that a tight cut selects.",
    }
    for scale, title in (("linear", "Training and test scores"), ("log", "Their tails")):
        with chart(section, title, captions[scale], legend=legend) as axes:
            _overlay(axes, comparisons, scale)
            axes.set(xlabel=label, ylabel="Share of the class, %")


def _class_scores(rows: ReportRows, index: int) -> WeightedSample:
    """The scores of one class's rows. With two classes, a label may be a share of each."""
    labels = rows.labels[:, 0]
    if kind_of(rows.model) is ModelKind.BINARY:
        scores, shares = rows.predictions[:, 0], labels if index else 1 - labels
    else:
        scores, shares = rows.predictions[:, index], 1.0 * (labels == index)
    return WeightedSample(scores[shares > 0], (rows.weights * shares)[shares > 0])


def _tests(section: Section, comparisons: Sequence[_Comparison]) -> None:
    lines, differing = [], []
    for name, training, test in comparisons:
        gap, p_value = kolmogorov_smirnov(training, test)
        shown = f"{p_value:.2g}" if p_value >= 1e-4 else "< 0.0001"
        sizes = (f"{each.effective_size:,.0f}" for each in (training, test))
        lines.append((name, *sizes, f"{gap:.4f}", shown))
        remarks = ["Weighted Kolmogorov-Smirnov test", f"The distance is {gap:.4f}"]
        section.scores.append(ScoreCard(f"p-value, class {name}", shown, remarks))
        if p_value < _LEVEL / len(comparisons):
            differing.append(f"class {name}")
    section.tables.append(PageTable(_HEADER, lines))
    if differing:
        section.finding = Finding(
            f"The training and test scores of {' and '.join(differing)} differ by more than "
            "chance. Take yields and efficiencies only from rows that the model never saw.",
            needs_attention=True,
        )
    else:
        section.finding = Finding("No class's scores differ by more than chance.")


def _overlay(axes: Any, comparisons: Sequence[_Comparison], scale: str) -> None:
    scores = np.concatenate([each.values for _, *samples in comparisons for each in samples])
    edges = np.histogram_bin_edges(scores, _BINS)
    centres = (edges[:-1] + edges[1:]) / 2
    for (_, training, test), color in zip(comparisons, COLORS, strict=False):
        axes.stairs(100 * test.shares(edges)[0], edges, fill=True, alpha=0.35, color=color)
        shares, errors = training.shares(edges)
        filled = shares > 0 if scale == "log" else errors > 0
        points = centres[filled], 100 * shares[filled], 100 * errors[filled]
        axes.errorbar(*points, fmt="o", color=color, markersize=3, elinewidth=1)
    axes.set_yscale(scale)
    if scale == "log":  # The usual labels of powers need the maths that the style turns off.
        axes.yaxis.set_major_formatter("{x:g}")
        axes.tick_params("y", which="minor", labelleft=False)
