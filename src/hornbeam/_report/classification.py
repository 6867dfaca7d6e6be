"""How a classifier's probabilities and choices compare with the true classes."""

from typing import Any

import numpy as np
from sklearn.metrics import roc_curve

from hornbeam._api.fitted import class_labels
from hornbeam._engine import F64, I64
from hornbeam._report.charts import (
    COLORS,
    GUIDE,
    calibration,
    chart,
    heatmap,
    histogram,
    log_if_skewed,
)
from hornbeam._report.naming import output_names
from hornbeam._report.page import PageTable, Section, Unavailable, percent, truncation_note
from hornbeam._report.rows import ReportRows

_MOST_CELLS = 30
_MOST_LINES = 200
_NEAR_THE_LINE = "Each dot is about a tenth of the rows. On the dashed line, probabilities hold."


def binary_calibration(section: Section, rows: ReportRows) -> None:
    """Add precision and recall, calibration, the ROC curve and each class's probabilities."""
    names = class_labels(rows.model)
    probabilities, labels = rows.predictions[:, 0], rows.labels[:, 0]
    gives_classes, is_chosen = not rows.has_scores, probabilities > 0.5
    # Where a class is rare, a threshold of 0.5 may never choose it.
    if gives_classes or 0 < is_chosen.sum() < rows.count:
        if not gives_classes:
            section.notes.append(
                f"The table predicts class {names[1]} where its probability is over 0.5."
            )
        section.tables.append(PageTable(_HEADER, _lines(names, _binary_counts(rows, 0))))
    _calibration_and_roc(section, rows)
    caption = "How far apart the model puts the two classes."
    with chart(section, "Probabilities by true class", caption, legend=names) as axes:
        axes.set_xlabel("Predicted probability")
        if np.quantile(probabilities, 0.9) < 0.25:
            log_if_skewed(axes.xaxis, probabilities)
        for share, color in zip((1 - labels, labels), COLORS, strict=False):
            histogram(axes, probabilities, rows.weights * share, color)
        axes.set_ylabel("Share of the class, %")


def multilabel_calibration(section: Section, rows: ReportRows) -> None:
    """Add each label's precision and recall, calibration and ROC curve."""
    names = output_names(rows.model)[:_MOST_LINES]
    section.notes += truncation_note(len(COLORS), rows.model.outputs, "labels' curves")
    lines = [_lines(["", name], _binary_counts(rows, at))[1] for at, name in enumerate(names)]
    section.tables.append(PageTable(("Label", *_HEADER[1:]), lines))
    _calibration_and_roc(section, rows)


def multiclass_calibration(section: Section, rows: ReportRows) -> None:
    """Add calibration, the confusion matrix, and each class's precision and recall."""
    names, weights = class_labels(rows.model), rows.weights
    truths, choices = rows.labels[:, 0].astype(np.int64), rows.predictions.argmax(axis=1)
    with chart(section, "Calibration of the likeliest class", _NEAR_THE_LINE) as axes:
        axes.set(xlabel="Its predicted probability", ylabel="Share that are of that class")
        calibration(axes, [(rows.predictions.max(axis=1), 1.0 * (truths == choices))], weights)
    totals = np.stack(
        [
            np.bincount(each, weights * mask, len(names))
            for each, mask in ((truths, truths == choices), (truths, True), (choices, True))
        ]
    )
    common = np.argsort(-totals[1], kind="stable")
    shown = np.sort(common[:_MOST_CELLS])
    caption = "Where the rows of each true class go, in % of them."
    if len(shown) < len(names):
        caption += f" For the {len(shown)} commonest classes."
    with chart(section, "Confusion", caption, lines=len(shown) // 2) as axes:
        shares = 100 * _confusion_matrix(truths, choices, weights, shown, len(names))
        shares /= np.where(totals[1] > 0, totals[1], 1)[shown, None]
        heatmap(axes, shares, *[[names[each] for each in shown]] * 2)
        axes.tick_params("y", labelsize=7 if len(shown) > 15 else 10)
        axes.set(xlabel="Predicted class", ylabel="True class")
        if len(shown) <= 10:
            _write_in_cells(axes, shares)
    listed = np.sort(common[:_MOST_LINES])
    title = "Each class" if len(listed) == len(names) else f"The {len(listed)} commonest classes"
    lines = _lines(names, totals)
    section.tables.append(
        PageTable(_HEADER, [lines[at] for at in listed], title if len(names) > 10 else "")
    )


def _write_in_cells(axes: Any, shares: F64) -> None:
    for (row, column), share in np.ndenumerate(shares):
        color = "white" if share > 0.55 * shares.max() else None
        axes.text(column, row, f"{share:.0f}", ha="center", va="center", color=color, size=9)


def _confusion_matrix(truths: I64, choices: I64, weights: F64, shown: I64, classes: int) -> F64:
    """The weight of each true and chosen class, among those shown."""
    places = np.full(classes, len(shown))
    places[shown] = range(len(shown))
    mass = np.zeros((len(shown) + 1, len(shown) + 1))
    np.add.at(mass, (places[truths], places[choices]), weights)
    return mass[:-1, :-1]


_HEADER = ("Class", "Share of rows", "Predicted share", "Precision", "Recall")


def _binary_counts(rows: ReportRows, output: int) -> F64:
    """For the two classes, the weight that is found, true and chosen. A label may be a share."""
    labels, is_chosen = rows.labels[:, output], rows.predictions[:, output] > 0.5
    true, chosen = np.stack([1 - labels, labels]), np.stack([~is_chosen, is_chosen])
    totals: F64 = np.stack([true * chosen, true, chosen]) @ rows.weights
    return totals


def _lines(names: list[str], totals: F64) -> list[tuple[str, ...]]:
    found, true, chosen = totals
    with np.errstate(invalid="ignore"):
        columns = true / true.sum(), chosen / chosen.sum(), found / chosen, found / true
    return [(name, *map(percent, each)) for name, *each in zip(names, *columns, strict=True)]


def _calibration_and_roc(section: Section, rows: ReportRows) -> None:
    if not rows.has_scores:
        raise Unavailable(
            f"{rows.model.objective.name} predicts classes, not probabilities to calibrate."
        )
    legend, weights = output_names(rows.model), rows.weights
    pairs = list(zip(rows.predictions.T, rows.labels.T, strict=True))[: len(COLORS)]
    with chart(section, "Calibration", _NEAR_THE_LINE, legend=legend) as axes:
        axes.set(xlabel="Predicted probability", ylabel="Observed share")
        calibration(axes, pairs, weights)
    masses = [np.concatenate([1 - labels, labels]) * np.tile(weights, 2) for _, labels in pairs]
    has_both = [mass.reshape(2, -1).any(axis=1).all() for mass in masses]
    if not all(has_both):
        section.notes.append("An ROC curve is left out where the rows have only one class.")
    if not any(has_both):
        return
    caption = "What each threshold catches, against what it lets in. Chance is the dashed line."
    with chart(section, "ROC curve", caption, legend=legend) as axes:
        axes.plot([0, 1], [0, 1], **GUIDE)
        for at in np.flatnonzero(has_both):
            sides, probabilities = np.repeat([0, 1], rows.count), np.tile(pairs[at][0], 2)
            axes.plot(
                *roc_curve(sides, probabilities, sample_weight=masses[at])[:2], color=COLORS[at]
            )
        axes.set(xlabel="False positive rate", ylabel="True positive rate")
