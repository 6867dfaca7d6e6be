"""How well a ranker orders each query's rows."""

from typing import NamedTuple

import numpy as np

from hornbeam._engine import F64, Mask, QueryGroups
from hornbeam._report.charts import BLUE, COLORS, GREEN, GREY, chart, histogram
from hornbeam._report.page import Section
from hornbeam._report.rows import ColumnValues, ReportRows
from hornbeam._tabular.columns import Column

TOP = 10
_MOST_POSITIONS = 20


class QueryScores(NamedTuple):
    """The NDCG of each query that has weight and a relevant row."""

    rows: ReportRows
    groups: QueryGroups
    gains: F64
    is_scored: Mask

    @classmethod
    def of(cls, rows: ReportRows) -> "QueryScores | None":
        """None if no query can be scored."""
        groups, gains = QueryGroups.of(rows.model.device, rows.dataset), rows.labels[:, 0]
        if gains.min() < 0:
            return None
        if rows.model.objective.params.ndcg_exp_gain and gains.max() < 32:
            gains = 2**gains - 1
        is_scored = groups.sums(gains * rows.weights) > 0
        return cls(rows, groups, gains, is_scored) if is_scored.any() else None

    @property
    def weights(self) -> F64:
        return self.rows.weights[self.groups.starts[:-1][self.is_scored]]

    def ndcg(self, predictions: F64, top: int) -> F64:
        device, groups = self.rows.model.device, self.groups
        found, best = (
            groups.discounted(self.gains[groups.ranked(device, keys.astype(np.float32))], top)
            for keys in (predictions[:, 0], self.gains)
        )
        return found[self.is_scored] / best[self.is_scored]

    def own_columns(self, columns: list[ColumnValues]) -> list[ColumnValues]:
        """Those that are the same throughout each query, with a value for each; and its size."""
        starts = self.groups.starts
        own = [
            ColumnValues(column, values[starts[:-1][self.is_scored]])
            for column, values in columns
            if np.array_equal(values, values[starts[self.groups.groups]], equal_nan=True)
        ]
        sizes = np.diff(starts)[self.is_scored].astype(np.float64)
        return [*own, ColumnValues(Column("rows in the query"), sizes)]


def ranking_quality(section: Section, rows: ReportRows) -> None:
    """Add the mean relevance at each position, the scores by relevance, and the queries' NDCG."""
    groups = QueryGroups.of(rows.model.device, rows.dataset)
    section.notes.append(f"They belong to {len(groups.starts) - 1:,} queries.")
    _relevance_by_position(section, rows, groups)
    _scores_by_relevance(section, rows, groups)
    if (queries := QueryScores.of(rows)) is not None:
        _ndcg(section, rows, queries)


def _relevance_by_position(section: Section, rows: ReportRows, groups: QueryGroups) -> None:
    device, labels, weights = rows.model.device, rows.labels[:, 0], rows.weights
    is_top = groups.positions < _MOST_POSITIONS
    places = groups.positions[is_top]
    orders = {"the model's order": rows.predictions[:, 0], "the ideal order": labels}
    if rows.challenger is not None:
        orders["the challenger's"] = rows.challenger[:, 0]
    caption = "The mean relevance of the rows that each order puts at each position."
    with chart(section, "Relevance by position", caption, legend=list(orders)) as axes:
        for keys, color in zip(orders.values(), COLORS, strict=False):
            top = groups.ranked(device, np.ascontiguousarray(keys, np.float32))[is_top]
            with np.errstate(invalid="ignore"):
                means = np.bincount(places, (weights * labels)[top]) / np.bincount(
                    places, weights[top]
                )
            axes.plot(np.arange(len(means)) + 1, means, marker="o", color=color)
        axes.locator_params("x", integer=True, min_n_ticks=1)
        axes.set(xlabel="Position in the query", ylabel="Mean relevance")


def _scores_by_relevance(section: Section, rows: ReportRows, groups: QueryGroups) -> None:
    labels, weights = rows.labels[:, 0], rows.weights
    # Only differences within a query have a meaning.
    scores = rows.margins[:, 0].astype(np.float64)
    scores -= (groups.sums(scores) / np.maximum(np.diff(groups.starts), 1))[groups.groups]
    sides = {"less relevant": labels <= (mean := np.average(labels, 0, weights))}
    sides["more relevant"] = ~sides["less relevant"]
    caption = f"How far apart the model puts rows below and above the mean relevance, {mean:.3g}."
    with chart(section, "Scores by relevance", caption, legend=list(sides)) as axes:
        for side, color in zip(sides.values(), COLORS, strict=False):
            histogram(axes, scores, weights * side, color)
        axes.set_xlabel("Score, less its query's mean")


def _ndcg(section: Section, rows: ReportRows, queries: QueryScores) -> None:
    orders = {"the model": (rows.predictions, BLUE)}
    if rows.challenger is not None:
        orders["challenger"] = rows.challenger, GREEN
    orders["a random order"] = np.random.default_rng(0).random((rows.count, 1)), GREY
    colors, tops = [color for _, color in orders.values()], [1, 2, 3, 5, 10, 15, 20]
    caption = f"Over the {len(queries.weights):,} queries that have a relevant row."
    with chart(section, "NDCG by depth", caption, legend=list(orders), colors=colors) as axes:
        for keys, color in orders.values():
            means = [np.average(queries.ndcg(keys, top), weights=queries.weights) for top in tops]
            axes.plot(tops, means, marker="o", color=color)
        axes.locator_params("x", integer=True)
        axes.set(xlabel="Rows counted, from the top", ylabel="Mean NDCG")
    with chart(section, f"Each query's ndcg@{TOP}", caption) as axes:
        histogram(axes, queries.ndcg(rows.predictions, TOP), queries.weights, BLUE)
        axes.set(xlabel=f"ndcg@{TOP}", ylabel="Share of queries, %")
