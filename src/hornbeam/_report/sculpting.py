"""Sculpting: how cuts on the score change the background's shape in a column, such as a mass."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hornbeam._api.fitted import class_labels
from hornbeam._engine import F64, I64, Mask
from hornbeam._report.charts import COLORS, GREY, chart, shorten
from hornbeam._report.page import PageTable, ScoreCard, Section, Unavailable, number, percent
from hornbeam._report.rows import ReportRows
from hornbeam._report.statistics import WeightedSample, chance_divergence, jensen_shannon

_EFFICIENCIES = np.array([0.5, 0.2, 0.05])  # The shares of the background that the cuts keep.
_QUANTILE_BINS = 10
_SHAPE_BINS = 24
_SHAPE_RANGE = np.array([0.002, 0.98])  # Masses and momenta have long upper tails.
_HEADER = ("Background kept", "Probability above", "Signal kept", "Divergence", "By chance")


class _Cut(NamedTuple):
    threshold: float
    passes: Mask
    efficiency: float


def sculpting(section: Section, rows: ReportRows) -> None:
    """Add the background's efficiency along the column, its shapes, and their divergences."""
    rows.require_labels("Charts of sculpting")
    assert rows.spectator is not None
    name, values = rows.spectator
    labels, has_value = rows.labels[:, 0], np.isfinite(values)
    members, classes = (labels < 1) & has_value, class_labels(rows.model)
    section.notes.append(f"On {rows}. The background is class {classes[0]}.")
    if lacking := int(((labels < 1) & ~has_value).sum()):
        section.notes.append(f"{lacking:,} of its rows have no {name}, and are left out.")
    background = WeightedSample(values[members], (rows.weights * (1 - labels))[members])
    if background.weights.sum() <= 0:
        raise Unavailable(f"The background has no weight where {name} has a value.")
    levels = np.arange(1, _QUANTILE_BINS) / _QUANTILE_BINS
    places = np.searchsorted(background.quantiles(levels), background.values)
    bins = np.unique(places, return_inverse=True)[1]
    if not bins.any():
        raise Unavailable(f"Nearly all of the background has the same {name}.")
    scores = rows.predictions[:, 0]
    cuts = _cuts(WeightedSample(scores[members], background.weights))
    signal = WeightedSample(scores[has_value], (rows.weights * labels)[has_value])
    _divergences(section, cuts, background, bins, signal)
    legend = [f"{percent(cut.efficiency)} kept" for cut in cuts]
    _efficiencies(section, name, legend, cuts, background, bins)
    _shapes(section, name, legend, cuts, background)


def _cuts(scores: WeightedSample) -> list[_Cut]:
    """Tied scores stay together, so a cut may keep less than it aims to, or repeat another."""
    cuts = []
    for threshold in np.unique(scores.quantiles(1 - _EFFICIENCIES)):
        passes = scores.values > threshold
        if 0 < (efficiency := scores.weights[passes].sum() / scores.weights.sum()) < 1:
            cuts.append(_Cut(float(threshold), passes, float(efficiency)))
    if not cuts:
        raise Unavailable("Most of the background has the top score, so no cut divides it.")
    return cuts


def _divergences(
    section: Section,
    cuts: Sequence[_Cut],
    background: WeightedSample,
    bins: I64,
    signal: WeightedSample,
) -> None:
    lines, total = [], signal.weights.sum()
    for threshold, passes, efficiency in cuts:
        kept, rest = (WeightedSample(bins, background.weights * side) for side in (passes, ~passes))
        divergence = jensen_shannon(np.bincount(*kept), np.bincount(*rest))
        shown = f"{divergence:.4f}", f"{chance_divergence(kept, rest, int(bins.max()) + 1):.4f}"
        found = signal.weights[signal.values > threshold].sum() / total if total > 0 else np.nan
        lines.append((percent(efficiency), number(threshold), percent(found), *shown))
        remarks = ["Jensen-Shannon; lower is flatter", f"Chance alone gives about {shown[1]}"]
        section.scores.append(ScoreCard(f"divergence, {lines[-1][0]} kept", shown[0], remarks))
    section.notes.append(
        "A divergence compares the background that passes a cut with the rest, in "
        f"{bins.max() + 1} bins of about equal weight. It runs from 0 to 1 bit."
    )
    section.tables.append(PageTable(_HEADER, lines))


def _efficiencies(
    section: Section,
    name: str,
    legend: Sequence[str],
    cuts: Sequence[_Cut],
    background: WeightedSample,
    bins: I64,
) -> None:
    values, weights = background
    totals = np.bincount(bins, weights)
    shown = np.flatnonzero(totals > 0)
    medians = [np.median(values[bins == each]) for each in shown]
    caption = (
        "The share that passes each cut. A score that does not sculpt follows the dashed lines."
    )
    with chart(section, "Background efficiency", caption, legend=legend) as axes:
        for cut, color in zip(cuts, COLORS, strict=False):
            shares = np.bincount(bins, weights * cut.passes) / np.where(totals > 0, totals, 1)
            squares = np.bincount(bins, (weights * (cut.passes - shares[bins])) ** 2)
            errors = np.sqrt(squares[shown]) / totals[shown]
            axes.axhline(100 * cut.efficiency, color=color, linestyle="--", linewidth=1)
            axes.errorbar(medians, 100 * shares[shown], 100 * errors, marker="o", color=color)
        axes.set(xlabel=shorten(name, 40), ylabel="Background kept, %")


def _shapes(
    section: Section,
    name: str,
    legend: Sequence[str],
    cuts: Sequence[_Cut],
    background: WeightedSample,
) -> None:
    values, weights = background
    edges = _shape_edges(background)
    caption = "Grey: all of the background. A peak that only the cuts have could pass for a signal."
    with chart(section, "Background shape", caption, legend=legend) as axes:
        axes.stairs(100 * background.shares(edges)[0], edges, fill=True, alpha=0.4, color=GREY)
        for cut, color in zip(cuts, COLORS, strict=False):
            shares, _ = WeightedSample(values, weights * cut.passes).shares(edges)
            axes.stairs(100 * shares, edges, color=color, linewidth=1.5)
        axes.set(xlabel=shorten(name, 40), ylabel="Share of those kept, %")


def _shape_edges(sample: WeightedSample) -> F64:
    """Equal bins over the bulk of the values, or one for each of a few whole numbers."""
    low, high = sample.quantiles(_SHAPE_RANGE)
    if high - low < _SHAPE_BINS and (sample.values == sample.values.round()).all():
        return np.arange(low - 0.5, high + 1, dtype=np.float64)
    if low == high:
        low, high = sample.values.min(), sample.values.max()
    return np.linspace(low, high, _SHAPE_BINS + 1, dtype=np.float64)
