"""The section on how well predictions sort high rates from low ones: lift, Lorenz curve and KS."""

from typing import Any

import numpy as np
from scipy.stats import chi2

from hornbeam._api.fitted import class_labels
from hornbeam._engine import F32, F64
from hornbeam._evaluation.kinds import ModelKind, kind_of
from hornbeam._evaluation.metrics import are_amounts
from hornbeam._report import charts
from hornbeam._report.actual_expected import Means
from hornbeam._report.bands import ranks_of
from hornbeam._report.charts import BLUE, GREEN, GREY, GUIDE, ORANGE, chart, shorten
from hornbeam._report.expectation import Expectation, Totals, expectation_of
from hornbeam._report.page import Finding, PageTable, Section, percent
from hornbeam._report.rows import ReportRows

_MOST_POINTS = 300
_LEVEL, _MATERIAL = 0.01, 0.05


def has_lift(rows: ReportRows) -> bool:
    """Whether the rows have a total to share out: of events, counts or amounts."""
    if rows.unlabelled or not rows.has_scores:
        return False
    is_suited = kind_of(rows.model) is ModelKind.BINARY or are_amounts(rows)
    return bool(is_suited and np.ptp(rows.labels) > 0 and rows.weights @ rows.labels[:, 0] > 0)


def lift(section: Section, rows: ReportRows, shows_spread: bool) -> None:
    """Add the lift chart with its table, and the Lorenz curve."""
    expectation = expectation_of(rows)
    assert expectation is not None
    what = "prediction" if rows.exposure is None else "predicted rate"
    section.notes.append(
        f"On {rows}, in order of their {what}. z is actual less expected in standard errors, and "
        "the test of agreement is chi-squared on the sum of its squares."
    )
    _deciles(section, rows, expectation, what)
    if kind_of(rows.model) is ModelKind.BINARY:
        _concentration(section, rows, is_binary=True)
        _separation(section, rows)
    else:
        _concentration(section, rows, is_binary=False)
    if shows_spread:
        rates = rows.rates(rows.predictions).astype(np.float64)
        with chart(section, f"Spread of the {what}", "How far apart the model puts rows.") as axes:
            axes.set_xlabel(what.capitalize())
            charts.log_if_skewed(axes.xaxis, rates)
            charts.histogram(axes, rates, rows.sizes, BLUE)
            axes.set_ylabel(f"Share of {rows.size_name}, %")


def _deciles(section: Section, rows: ReportRows, expectation: Expectation, what: str) -> None:
    bands, codes = ranks_of(rows.rates(rows.predictions), rows.sizes)
    means, totals = (
        Means.of(expectation, codes, bands.count),
        expectation.totals(codes, bands.count),
    )
    means, overall = (
        means._replace(lines=means.lines[:1], legend=means.legend[:2]),
        expectation.overall,
    )
    mean, places = overall.actual[0] / overall.size[0], np.arange(len(means.bands)) + 1
    caption = (
        f"Bands with like shares of the {rows.size_name}. Bars are 95% intervals, and the dashed "
        "line is the mean of all."
    )
    with chart(section, "Lift chart", caption, legend=means.legend) as axes:
        axes.axhline(mean, **GUIDE)
        means.draw(axes, places)
        axes.set(xlabel=f"Band of {what}", ylabel=means.label, xticks=places)
    lines, captured, z_scores = [], 0.0, totals.z_scores()
    for place, band in reversed(list(enumerate(means.bands.tolist()))):
        captured += totals.actual[band] / overall.actual[0]
        ends = dict.fromkeys(expectation.show(each[band]) for each in (bands.lows, bands.highs))
        name, count = f"{place + 1}: {' to '.join(ends)}", f"{totals.rows[band]:,.0f}"
        rest = f"{z_scores[band]:+.1f}", f"{means.actual[place] / mean:.2f}", percent(captured)
        lines.append((name, count, *expectation.cells(totals, band), *rest))
    header = (f"Band of {what}", "Rows", *expectation.header, "z", "Lift", "Cumulative actual")
    section.tables.append(PageTable(header, lines))
    section.finding = _finding(totals.select(means.bands), means.actual / mean)


def _finding(totals: Totals, lifts: F64) -> Finding:
    """The ends of the lift, and a test of calibration over its bands."""
    z_scores = totals.z_scores()
    p_value = float(chi2.sf(z_scores @ z_scores, len(z_scores)))
    is_off = (abs(z_scores) > 2) & (
        abs(totals.actual - totals.expected) > _MATERIAL * totals.expected
    )
    text = f"The top band has {lifts[-1]:.2f} times the mean, and the lowest {lifts[0]:.2f}. "
    text += "Across the bands, actual and expected "
    if p_value >= _LEVEL:
        return Finding(f"{text}agree within chance (p-value {p_value:.3f}).")
    if not is_off.any():
        return Finding(f"{text}differ beyond chance, but nowhere clearly by over {_MATERIAL:.0%}.")
    text += f"differ beyond chance, and in {is_off.sum()} of them by over {_MATERIAL:.0%}."
    return Finding(text, needs_attention=True)


def _cumulative_shares(order_by: F32 | F64, *amounts: F64) -> list[F64]:
    """From 0, the share of each amount that lies at or below each distinct value."""
    places = np.unique(order_by, return_inverse=True)[1]
    return [np.append(0, np.bincount(places, each).cumsum()) / each.sum() for each in amounts]


def _plot_thinned(axes: Any, across: F64, up: F64, **style: Any) -> None:
    """Draw a curve by points that are evenly spaced along it."""
    along = np.maximum.accumulate(across + up)
    after = np.searchsorted(along, np.linspace(0, along[-1], _MOST_POINTS))
    kept = np.unique(np.clip([after - 1, after], 0, len(along) - 1))
    axes.plot(across[kept], up[kept], **style)


def _concentration(section: Section, rows: ReportRows, is_binary: bool) -> None:
    """Credit scoring draws the Lorenz curve from the highest risk down, as the accuracy profile."""
    orders = {"the model": (rows.rates(rows.predictions), BLUE)}
    if rows.challenger is not None:
        orders["challenger"] = rows.rates(rows.challenger), GREEN
    orders["a perfect order"] = rows.rates(rows.labels), GREY
    amounts, sign = rows.weights * rows.labels[:, 0], -1 if is_binary else 1
    curves = [_cumulative_shares(sign * rates, rows.sizes, amounts) for rates, _ in orders.values()]
    own, *_, best = (sign * (1 - 2 * np.trapezoid(up, across)) for across, up in curves)
    title, start, total = "Lorenz curve", "lowest", "the actual total"
    if is_binary:
        title, start = "Cumulative accuracy profile", "highest"
        total = f"class {shorten(class_labels(rows.model)[1])}"
    caption = (
        f"Twice the area between the model and the dashed diagonal is {own:.4f}, and for a perfect "
        f"order {best:.4f}. Their ratio is the score gini."
    )
    colors = [color for _, color in orders.values()]
    with chart(section, title, caption, legend=list(orders), colors=colors) as axes:
        axes.plot([0, 1], [0, 1], **GUIDE)
        for at, (curve, color) in enumerate(zip(curves, colors, strict=True)):
            _plot_thinned(axes, *curve, color=color, zorder=3 - at / 10)
        axes.set(xlabel=f"Share of {rows.size_name}, {start} first", ylabel=f"Share of {total}")
        charts.show_percentages(axes.xaxis, axes.yaxis)


def _separation(section: Section, rows: ReportRows) -> None:
    chances, labels = rows.predictions[:, 0], rows.labels[:, 0]
    classes = rows.weights * (1 - labels), rows.weights * labels
    if min(each.sum() for each in classes) <= 0:
        return
    everyone, first, second = _cumulative_shares(chances, rows.weights, *classes)
    widest = int(abs(first - second).argmax())
    caption = (
        f"The widest gap is the score ks, {abs(first - second)[widest]:.4f}, at a probability of "
        f"{np.unique(chances)[max(widest - 1, 0)]:.3g}."
    )
    legend = [f"class {name}" for name in class_labels(rows.model)]
    with chart(section, "Kolmogorov-Smirnov chart", caption, legend=legend) as axes:
        _plot_thinned(axes, everyone, first, color=BLUE)
        _plot_thinned(axes, everyone, second, color=ORANGE)
        axes.plot([everyone[widest]] * 2, [first[widest], second[widest]], **GUIDE)
        axes.set(xlabel=f"Share of {rows.size_name}, lowest first", ylabel="Share of the class")
        charts.show_percentages(axes.xaxis, axes.yaxis)
