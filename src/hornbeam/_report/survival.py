"""How a survival model's risks compare with the times that were observed."""

import numpy as np
from scipy import stats

from hornbeam._engine import F64, Mask
from hornbeam._evaluation.concordance import risk_scores, time_bounds
from hornbeam._report.charts import COLORS, chart
from hornbeam._report.page import PageTable, Section, Unavailable, number, percent
from hornbeam._report.rows import MOST_DRAWN, ReportRows, sample_indices

_NOISES = {"normal": stats.norm, "logistic": stats.logistic, "extreme": stats.gumbel_l}
_GROUPS = ("lowest risk", "second quarter", "third quarter", "highest risk")


def kaplan_meier(times: F64, is_event: Mask, weights: F64) -> tuple[F64, F64]:
    """From time 0, each distinct time and the share that is estimated to outlast it."""
    distinct, places = np.unique(times, return_inverse=True)
    at_risk = np.cumsum(np.bincount(places, weights)[::-1])[::-1]
    shares = np.cumprod(1 - np.bincount(places, weights * is_event) / at_risk)
    return np.append(0, distinct), np.append(1, shares)


def expected_events(rows: ReportRows) -> tuple[F64, F64] | None:
    """Whether each row had an event, and its cumulative hazard until then or until it was censored.

    Cox's model has no baseline hazard, so that is Breslow's estimate from these rows. It is None
    unless all times are exact or right-censored.
    """
    (lower, upper), weights, objective = time_bounds(rows), rows.weights, rows.model.objective
    events = 1.0 * (lower == upper)
    if np.isfinite(upper[events == 0]).any() or not weights @ events:
        return None
    if objective.margin_scale == "log time":
        with np.errstate(divide="ignore"):
            noise = (
                np.log(lower) - rows.margins[:, 0]
            ) / objective.params.aft_loss_distribution_scale
        return events, -_NOISES[objective.params.aft_loss_distribution].logsf(
            np.clip(noise, -50, 50)
        )
    risks, places = rows.predictions[:, 0], np.unique(lower, return_inverse=True)[1]
    at_risk = np.cumsum(np.bincount(places, weights * risks)[::-1])[::-1]
    baseline = np.cumsum(np.bincount(places, weights * events) / np.where(at_risk > 0, at_risk, 1))
    return events, baseline[places] * risks


def survival_by_risk(section: Section, rows: ReportRows) -> None:
    """Add Kaplan-Meier curves for each quarter of the predicted risk."""
    (lower, upper), weights = time_bounds(rows), rows.weights
    is_event, margins = lower == upper, rows.margins[:, 0].astype(np.float64)
    if vague := np.count_nonzero(~is_event & np.isfinite(upper)):
        raise Unavailable(
            "Kaplan-Meier curves need times that are exact or right-censored, but "
            f"{vague:,} row(s) have only an interval or a latest time."
        )
    objective, risks = rows.model.objective, risk_scores(rows, rows.predictions)
    predicts_times, params = objective.margin_scale == "log time", objective.params
    quarters = np.searchsorted(np.quantile(risks, [0.25, 0.5, 0.75]), risks)
    members = {name: (quarters == at) & (weights > 0) for at, name in enumerate(_GROUPS)}
    members = {name: own for name, own in members.items() if own.any()}
    caption = "Kaplan-Meier curves for each quarter of the rows, by predicted risk."
    if predicts_times:
        caption += " Dashed lines are what the model predicts for them."
    lines = []
    with chart(section, "Observed survival", caption, legend=list(members)) as axes:
        for (name, own), color in zip(members.items(), COLORS, strict=False):
            times, shares = kaplan_meier(lower[own], is_event[own], weights[own])
            axes.step(times, shares, where="post", color=color)
            if predicts_times:
                some = np.flatnonzero(own)[sample_indices(int(own.sum()), MOST_DRAWN)]
                grid = np.linspace(0.005, 1, 60) * (times[-1] or 1)
                noise = (np.log(grid) - margins[some, None]) / params.aft_loss_distribution_scale
                lasting = _NOISES[params.aft_loss_distribution].sf(np.clip(noise, -50, 50))
                axes.plot(grid, np.average(lasting, 0, weights[some]), "--", color=color, lw=1)
            median = number(times[shares <= 0.5][0]) if shares[-1] <= 0.5 else "not reached"
            events = float(np.average(is_event[own], 0, weights[own]))
            lines.append((name, f"{own.sum():,}", percent(events), median))
        axes.set(xlabel="Time", ylabel="Share with no event yet")
    section.tables.append(PageTable(("Group", "Rows", "With an event", "Median time"), lines))
