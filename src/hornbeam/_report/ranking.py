"""How well a ranker orders each query's rows."""

import numpy as np

from hornbeam._engine import QueryGroups
from hornbeam._report.charts import COLORS, chart, histogram
from hornbeam._report.page import Section
from hornbeam._report.rows import ReportRows

_MOST_POSITIONS = 20


def relevance_by_position(section: Section, rows: ReportRows) -> None:
    """Add the mean relevance at each position, and the scores by relevance."""
    device, labels, weights = rows.model.device, rows.labels[:, 0], rows.weights
    queries = QueryGroups.of(device, rows.dataset)
    section.notes.append(f"They belong to {len(queries.starts) - 1:,} queries.")
    is_top = queries.positions < _MOST_POSITIONS
    places = queries.positions[is_top]
    caption = "The mean relevance of the rows that each order puts at each position."
    legend = ("the model's order", "the ideal order")
    with chart(section, "Relevance by position", caption, legend=legend) as axes:
        for keys, color in zip((rows.margins[:, 0], labels), COLORS, strict=False):
            top = queries.ranked(device, np.ascontiguousarray(keys, np.float32))[is_top]
            with np.errstate(invalid="ignore"):
                means = np.bincount(places, (weights * labels)[top]) / np.bincount(
                    places, weights[top]
                )
            axes.plot(np.arange(len(means)) + 1, means, marker="o", color=color)
        axes.locator_params("x", integer=True, min_n_ticks=1)
        axes.set(xlabel="Position in the query", ylabel="Mean relevance")
    # Only differences within a query have a meaning.
    scores = rows.margins[:, 0].astype(np.float64)
    scores -= (queries.sums(scores) / np.maximum(np.diff(queries.starts), 1))[queries.groups]
    sides = {"less relevant": labels <= (mean := np.average(labels, 0, weights))}
    sides["more relevant"] = ~sides["less relevant"]
    caption = f"How far apart the model puts rows below and above the mean relevance, {mean:.3g}."
    with chart(section, "Scores by relevance", caption, legend=list(sides)) as axes:
        for side, color in zip(sides.values(), COLORS, strict=False):
            histogram(axes, scores, weights * side, color)
        axes.set_xlabel("Score, less its query's mean")
