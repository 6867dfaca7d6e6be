"""How a survival model's risks compare with the times that were observed."""

import numpy as np
from scipy import stats

from hornbeam._engine import F64, Array, Mask, time_ranges
from hornbeam._report.charts import COLORS, chart
from hornbeam._report.page import PageTable, Section, Unavailable, number, percent
from hornbeam._report.rows import MOST_DRAWN, ReportRows, sample_indices

_NOISES = {"normal": stats.norm, "logistic": stats.logistic, "extreme": stats.gumbel_l}
_GROUPS = ("lowest risk", "second quarter", "third quarter", "highest risk")


def time_bounds(rows: ReportRows) -> tuple[F64, F64]:
    """The earliest and the latest time of each row's event."""
    if rows.model.objective.needs_label_bounds:
        lower, upper = time_ranges(rows.dataset, "A report").astype(np.float64)
        return lower, upper
    labels = rows.labels[:, 0]
    return abs(labels), np.where(labels > 0, labels, np.inf)


def risk_scores(rows: ReportRows) -> F64:
    """A number for each row that is higher where the event is predicted sooner."""
    margins = rows.margins[:, 0].astype(np.float64)
    return -margins if rows.model.objective.margin_scale == "log time" else margins


def concordance(lower: F64, upper: F64, risks: Array, weights: F64) -> float:
    """Harrell's C: of the pairs whose order in time is known, the share whose earlier row has the
    higher risk. A tie in risk counts half, and a pair weighs the product of its weights.

    Row i is known to precede row j where `ends[i] < starts[j]`. Such keys first differ in one
    bit, so a sort for each bit meets every pair once, without listing the pairs.
    """
    times = np.unique([lower, upper], return_inverse=True)[1].reshape(2, -1)
    starts, ends = 2 * times[0] + (upper > lower), 2 * times[1]
    ranks, count = np.unique(risks, return_inverse=True)[1], len(risks)
    right = pairs = 0.0
    for bit in range(int(starts.max()).bit_length()):
        late, early = starts >> bit & 1 == 1, ends >> bit & 1 == 0
        keys = (starts[late] >> bit + 1) * count + ranks[late]
        order = np.argsort(keys)
        keys, sums = keys[order], np.append(0, np.cumsum(weights[late][order]))
        base, own = (ends[early] >> bit + 1) * count, ranks[early]
        first, below, through, last = (
            sums[np.searchsorted(keys, base + each)] for each in (0, own, own + 1, count)
        )
        right += weights[early] @ ((below + through) / 2 - first)
        pairs += weights[early] @ (last - first)
    return float(right / pairs) if pairs else np.nan


def kaplan_meier(times: F64, is_event: Mask, weights: F64) -> tuple[F64, F64]:
    """From time 0, each distinct time and the share that is estimated to outlast it."""
    distinct, places = np.unique(times, return_inverse=True)
    at_risk = np.cumsum(np.bincount(places, weights)[::-1])[::-1]
    shares = np.cumprod(1 - np.bincount(places, weights * is_event) / at_risk)
    return np.append(0, distinct), np.append(1, shares)


def survival_by_risk(section: Section, rows: ReportRows) -> None:
    """Add Kaplan-Meier curves for each quarter of the predicted risk."""
    (lower, upper), weights = time_bounds(rows), rows.weights
    is_event, margins = lower == upper, rows.margins[:, 0].astype(np.float64)
    if vague := np.count_nonzero(~is_event & np.isfinite(upper)):
        raise Unavailable(
            "Kaplan-Meier curves need times that are exact or right-censored, but "
            f"{vague:,} row(s) have only an interval or a latest time."
        )
    objective, risks = rows.model.objective, risk_scores(rows)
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
