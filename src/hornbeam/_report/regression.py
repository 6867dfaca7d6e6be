"""How predicted numbers, quantiles and expectiles compare with the true ones."""

import numpy as np

from hornbeam._api.fitted import quantiles_of
from hornbeam._evaluation.kinds import ModelKind, kind_of
from hornbeam._evaluation.metrics import r_squared
from hornbeam._report import charts
from hornbeam._report.charts import BLUE, COLORS, DOTS, GREY, GUIDE, ORANGE, chart
from hornbeam._report.naming import output_names
from hornbeam._report.page import PageTable, Section, number, percent, truncation_note
from hornbeam._report.rows import MOST_DRAWN, ReportRows, sample_indices

_MOST_TARGETS = 3
_MOST_LINES = 200
_FEWEST_VALUES = 10


def residuals_say_nothing(rows: ReportRows) -> bool:
    """Whether the target is mostly 0 or a small count, whose residuals only fall into stripes."""
    if kind_of(rows.model) is not ModelKind.REGRESSION:
        return False
    is_sparse = np.mean(rows.labels == 0) > 0.5 or len(np.unique(rows.labels)) < _FEWEST_VALUES
    return bool(is_sparse or rows.exposure is not None)


def _sample_caption(rows: ReportRows) -> str:
    return f" Dots are a random {MOST_DRAWN:,} of the rows." if rows.count > MOST_DRAWN else ""


def residuals(section: Section, rows: ReportRows) -> None:
    """Add charts of the residuals and of calibration, and a table of errors."""
    outputs, weights = output_names(rows.model), rows.weights
    dots = sample_indices(rows.count, MOST_DRAWN)
    errors = rows.labels - rows.predictions
    section.notes.append("A residual is the observed value less the predicted one.")
    section.notes += truncation_note(_MOST_TARGETS, len(outputs), "targets' charts")
    for at, name in enumerate(outputs[:_MOST_TARGETS]):
        predicted, own = rows.predictions[:, at], errors[:, at]
        which = f": {name}" if len(outputs) > 1 else ""
        caption = "Each dot is about a tenth of the rows. On the dashed line, the means agree."
        with chart(section, f"Observed against predicted{which}", caption) as axes:
            axes.set(xlabel="Mean prediction", ylabel="Mean observed")
            charts.calibration(axes, [(predicted, rows.labels[:, at])], weights)
        caption = f"The line is their mean.{_sample_caption(rows)}"
        with chart(section, f"Residuals{which}", caption) as axes:
            axes.set(xlabel="Prediction", ylabel="Residual")
            charts.log_if_skewed(axes.xaxis, predicted)
            axes.axhline(0, **GUIDE)
            axes.scatter(predicted[dots], own[dots], color=BLUE, alpha=0.45, **DOTS)
            axes.plot(*charts.binned_means(predicted, own, weights, 20), color=ORANGE)
        caption = "The middle 99% of them."
        with chart(section, f"Spread of the residuals{which}", caption) as axes:
            charts.histogram(axes, own, weights, BLUE, span=np.quantile(own, [0.005, 0.995]))
            axes.axvline(0, **GUIDE)
            axes.set_xlabel("Residual")
    observed, predicted, squared, absolute = (
        np.average(each, 0, weights)
        for each in (rows.labels, rows.predictions, errors**2, abs(errors))
    )
    columns = observed, predicted, np.sqrt(squared), absolute, r_squared(rows, rows.predictions)
    lines = [(name, *map(number, each)) for name, *each in zip(outputs, *columns, strict=True)]
    header = ("Output", "Mean observed", "Mean predicted", "rmse", "mae", "R²")
    section.tables.append(PageTable(header, lines[:_MOST_LINES]))


def quantile_coverage(section: Section, rows: ReportRows) -> None:
    """Add the level that each quantile or expectile reaches, beside the one asked for."""
    model, labels, predictions = rows.model, rows.labels, rows.predictions
    level_word, levels = quantiles_of(model)
    asked = np.broadcast_to(levels, predictions.shape[1])
    if level_word == "quantile":
        reached = np.average(labels <= predictions, 0, rows.weights)
        meaning = "the share of the rows that are at or below the prediction"
    else:
        over = predictions - labels
        with np.errstate(invalid="ignore"):
            reached = rows.weights @ np.maximum(over, 0) / (rows.weights @ abs(over))
        meaning = "the share of the absolute error that comes from predicting too much"
    section.notes.append(f"The level reached is {meaning}.")
    lines = list(zip(output_names(model), map(percent, asked), map(percent, reached), strict=True))
    section.tables.append(PageTable(("Output", "Level asked", "Level reached"), lines))
    order = np.argsort(asked)
    with chart(section, "Levels", "On the dashed line, each level holds.") as axes:
        axes.plot([0, 1], [0, 1], **GUIDE)
        axes.plot(asked[order], reached[order], marker="o", color=BLUE)
        axes.set(xlabel="Level asked", ylabel="Level reached")
    shown = order[np.unique(np.linspace(0, len(order) - 1, len(COLORS)).round().astype(int))]
    middle, dots = np.median(predictions, axis=1), sample_indices(rows.count, MOST_DRAWN)
    caption = "Grey dots are observed values, and lines the mean predictions."
    caption += _sample_caption(rows)
    legend = [output_names(model)[at] for at in shown]
    with chart(section, "Predictions and outcomes", caption, legend=legend) as axes:
        axes.scatter(middle[dots], labels[dots, 0], color=GREY, alpha=0.5, **DOTS)
        for at, color in zip(shown, COLORS, strict=False):
            means = charts.binned_means(middle, predictions[:, at], rows.weights, 20)
            axes.plot(*means, color=color)
        axes.set(xlabel="The row's middle prediction", ylabel="Value")
