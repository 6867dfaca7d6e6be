"""The section that compares the model with a second one, on the same rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hornbeam._api.fitted import FittedModel, class_labels, quantiles_of
from hornbeam._engine import F64, HornbeamError, listed, normalised, warn
from hornbeam._evaluation.kinds import ModelKind, kind_of
from hornbeam._evaluation.metrics import (
    BALANCE,
    better_when,
    deviance_of,
    suitable_metrics,
    value_or_nan,
)
from hornbeam._evaluation.rows import ModelRows
from hornbeam._evaluation.scores import warn_of_ordered_ties
from hornbeam._report import bootstrap, charts
from hornbeam._report.actual_expected import Means
from hornbeam._report.bands import ranks_of
from hornbeam._report.bootstrap import Comparison
from hornbeam._report.charts import BLUE, GUIDE, ORANGE, chart
from hornbeam._report.expectation import expectation_of
from hornbeam._report.page import Finding, PageTable, Section, number
from hornbeam._report.record import Origin
from hornbeam._report.rows import GivenRows, ReportRows
from hornbeam._tabular.spellings import category_aliases, whole_number_in

_RESTATED = ("r2", "d2", "poisson-nloglik", "tweedie-nloglik", BALANCE)  # Or with no better side.
_MOST_LEVEL_RATIO = 1.25
_HEADER = ("Metric", "Better", "Model", "Challenger", "Difference", "95% interval")


class Challenger(NamedTuple):
    """A second model's predictions for the rows, in the form of the first one's."""

    name: str
    predictions: F64
    notes: list[str]  # What was assumed, to bring them into that form.
    model: FittedModel | None = None  # None where the user gave only predictions.
    origin: Origin | None = None
    has_scores: bool = True  # Or else it gives only classes.


def challenger_of(given: GivenRows, other: ModelRows, origin: Origin) -> Challenger:
    """The challenger, from the same rows as it reads them. It raises if it has another task."""
    model, notes = given.rows.model, []
    _require_same_task(model, other.model)
    exposure, exposure_name = given.rows.exposure, given.names.get("exposure")
    if other.dataset.base_margin is not None:
        notes.append("The challenger has its own offset or exposure, or the model's base margins.")
    elif exposure is not None and _has_feature(
        other.model, exposure_name, given.names.get("offset")
    ):
        notes.append("The challenger has the exposure as a feature, so it predicts totals.")
    elif exposure is not None:
        notes.append("The challenger records no exposure, so it is taken to predict a rate.")
        other = replace(other, given_exposure=exposure)
    predictions = other.predictions
    if kind_of(model) in (ModelKind.BINARY, ModelKind.MULTICLASS):
        predictions = _in_order_of_classes(model, other.model, predictions, notes)
    is_survival = kind_of(model) is ModelKind.SURVIVAL
    if is_survival and model.objective.margin_scale != other.model.objective.margin_scale:
        predictions = -predictions  # One predicts hazards and the other times.
    challenger = Challenger(origin.name, predictions, notes, other.model, origin, other.has_scores)
    return checked(given.rows, challenger)


def checked(rows: ModelRows, challenger: Challenger) -> Challenger:
    """The challenger, if it has a prediction for each row. It warns of one on another scale."""
    predictions, kind = challenger.predictions, kind_of(rows.model)
    if predictions.shape != (rows.count, rows.model.outputs):
        raise HornbeamError(
            f"The challenger needs {rows.model.outputs} prediction(s) for each of the "
            f"{rows.count:,} rows, not the shape {predictions.shape}."
        )
    if not np.isfinite(predictions).all():
        raise HornbeamError("The challenger has predictions that are missing or infinite.")
    is_classifier = kind in (ModelKind.BINARY, ModelKind.MULTILABEL, ModelKind.MULTICLASS)
    if is_classifier and not 0 <= predictions.min() <= predictions.max() <= 1:
        raise HornbeamError("The challenger of a classifier must give probabilities, from 0 to 1.")
    if rows.exposure is not None:
        ratio = float(rows.weights @ predictions[:, 0] / (rows.weights @ rows.predictions[:, 0]))
        if not 1 / _MOST_LEVEL_RATIO < ratio < _MOST_LEVEL_RATIO:
            warn(
                f"The challenger predicts {ratio:.3g} times the model's total. Check that each is "
                "given the exposure as it was in training: a model that was trained with base "
                "margins needs those, as base_margin or --offset."
            )
    return challenger


def _require_same_task(model: FittedModel, other: FittedModel) -> None:
    kind, its_kind = kind_of(model), kind_of(other)
    # Anything with one output can rank, and a regression of 0s and 1s may give probabilities.
    stand_ins = {
        ModelKind.RANKING: (ModelKind.BINARY, ModelKind.REGRESSION),
        ModelKind.BINARY: (ModelKind.REGRESSION,) if other.objective.has_probabilities else (),
    }
    if its_kind not in (kind, *stand_ins.get(kind, ())) or other.outputs != model.outputs:
        raise HornbeamError(
            f"The challenger's task is {its_kind.value.lower()}, with {other.outputs} output(s), "
            f"but the model's is {kind.value.lower()}, with {model.outputs}."
        )
    (word, levels), (its_word, its_levels) = quantiles_of(model), quantiles_of(other)
    if word != its_word or not np.allclose(levels, its_levels):
        raise HornbeamError(
            f"The challenger predicts the {its_word}s {np.round(its_levels, 6).tolist()}, but the "
            f"model the {word}s {np.round(levels, 6).tolist()}."
        )


def _has_feature(model: FittedModel, *names: str | None) -> bool:
    """A `ColumnTransformer` puts its step's name and two underscores before a column's."""
    return any(each in names or each.partition("__")[2] in names for each in model.schema.names)


def _in_order_of_classes(
    model: FittedModel, other: FittedModel, predictions: F64, notes: list[str]
) -> F64:
    ours, theirs = class_labels(model), class_labels(other)
    aliases = category_aliases(ours, None)
    matches = [_class_spelled(name, aliases) for name in theirs]
    if set(matches) == set(ours):
        if model.outputs > 1:
            return predictions[:, [matches.index(name) for name in ours]]
        return predictions if matches == ours else 1 - predictions
    numbered = [str(at) for at in range(len(ours))]
    if numbered not in (ours, theirs):
        raise HornbeamError(
            f"The challenger's classes are {listed(theirs)}, but the model's are {listed(ours)}."
        )
    named = theirs if ours == numbered else ours
    notes.append(f"One model only numbers its classes, which are taken to be {listed(named)}.")
    return predictions


def _class_spelled(name: str, aliases: dict[str, str]) -> str | None:
    """The class that a name stands for, whatever its padding or its way to write a number."""
    text = normalised(name)
    spellings = name, text, whole_number_in(text) or text
    return next((aliases[each] for each in spellings if each in aliases), None)


def _compared_metrics(rows: ReportRows, challenger: Challenger) -> list[str]:
    if kind_of(rows.model) is ModelKind.SURVIVAL:
        return ["concordance"]  # Each likelihood is of its own kind of prediction.
    if not challenger.has_scores and kind_of(rows.model) is not ModelKind.RANKING:
        return ["error"]
    names = [deviance_of(rows.model), *suitable_metrics(rows)]
    return [x for x in dict.fromkeys(names) if x and x.partition("@")[0] not in _RESTATED]


def comparison(section: Section, rows: ReportRows, challenger: Challenger) -> None:
    """Add both models' scores with an interval for each difference, and the double lift chart."""
    rows.require_labels("Comparisons with a challenger")
    assert rows.challenger is not None
    warn_of_ordered_ties(rows, rows.challenger, "challenger")
    metrics = _compared_metrics(rows, challenger)
    comparisons, drawn, units = bootstrap.paired_bootstrap(
        rows, metrics, rows.predictions, rows.challenger
    )
    unit = "queries" if kind_of(rows.model) is ModelKind.RANKING else "rows"
    method = f"{bootstrap.RESAMPLES} resamples of the {unit}, the same for both models"
    if drawn < units:
        method += f", each of {drawn:,} and scaled to all {units:,}"
    section.notes += [
        f"Challenger: {challenger.name}. On {rows}.",
        *challenger.notes,
        f"A difference is the challenger's score less the model's. Its interval is from {method}. "
        "It shows the luck of these rows, and not that of training.",
    ]
    lines = list(map(_line, comparisons))
    if BALANCE in suitable_metrics(rows):
        both = [value_or_nan(rows, BALANCE, each) for each in (rows.predictions, rows.challenger)]
        lines.append((BALANCE, "", *map(number, both), _signed(both[1] - both[0]), ""))
    section.tables.append(PageTable(_HEADER, lines, leads=True))
    if any(not np.isfinite(each.second) and np.isfinite(each.first) for each in comparisons):
        section.notes.append("A deviance is undefined if any prediction is 0 or less.")
    judged = [each for each in comparisons if each.interval is not None]
    section.finding = _finding(judged)
    for each in [each for each in judged if np.ptp(each.differences) > 0][:1]:
        _draw_differences(section, each)
    _double_lift(section, rows)


def _signed(value: float) -> str:
    return f"{value:+.3g}" if 0 < abs(value) < 1000 else ("+" if value > 0 else "") + number(value)


def _winner(each: Comparison) -> str:
    if each.interval is None:
        return ""
    low, high = each.interval
    if low <= 0 <= high:
        return "unclear"
    return "challenger" if (low > 0) == (better_when(each.metric) == "higher") else "model"


def _line(each: Comparison) -> tuple[str, ...]:
    interval = " to ".join(map(_signed, each.interval)) if each.interval else "undefined"
    scores = number(each.first), number(each.second), _signed(each.second - each.first)
    return each.metric, _winner(each), *scores, interval


def _finding(judged: list[Comparison]) -> Finding:
    if not judged:
        return Finding("These rows are too few to compare the two models.", needs_attention=True)
    won = {
        side: ", ".join(each.metric for each in judged if _winner(each) == side)
        for side in ("model", "challenger")
    }
    sentences = [f"The {side} is better by {names}." for side, names in won.items() if names]
    text = " ".join(sentences) or "No difference between the two models is beyond chance."
    return Finding(text, needs_attention=bool(won["challenger"]))


def _draw_differences(section: Section, each: Comparison) -> None:
    assert each.interval is not None
    side = "right" if better_when(each.metric) == "higher" else "left"
    caption = f"Orange lines bound the interval. To the {side} of 0, the challenger is better."
    with chart(section, f"Difference in {each.metric}", caption) as axes:
        charts.histogram(axes, each.differences, np.ones(len(each.differences)), BLUE)
        axes.axvline(0, **GUIDE)
        for end in each.interval:
            axes.axvline(end, color=ORANGE, linewidth=1)
        axes.locator_params("x", nbins=4)
        axes.set(xlabel="Challenger less model", ylabel="Share of resamples, %")


def _double_lift(section: Section, rows: ReportRows) -> None:
    expectation = expectation_of(rows)
    if expectation is None or expectation.challenger is None:
        return
    ours, theirs = expectation.expected, expectation.challenger
    by_ratio = expectation.is_ratio and min(ours.min(), theirs.min()) > 0
    disagreement = theirs / ours if by_ratio else rows.rates((theirs - ours)[:, None])
    bands, codes = ranks_of(disagreement, rows.sizes)
    means = Means.of(expectation, codes, bands.count)
    if len(means.bands) < 2:
        return
    caption = (
        "Rows in order of how far the challenger is above the model. Where the two part, the "
        "better one stays nearer the actual dots."
    )
    means = means.magnified()
    places, legend = np.arange(len(means.bands)) + 1, ["actual", "model", "challenger"]
    with chart(section, "Double lift chart", caption, legend=legend) as axes:
        means.draw(axes, places)
        label = f"Band of challenger {'over' if by_ratio else 'less'} model"
        axes.set(xlabel=label, ylabel=means.label, xticks=places)
