"""Actual against expected: for each task, what is counted and what the model expects of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hornbeam._api.fitted import class_labels, quantiles_of
from hornbeam._engine import F64, I64, Array, Mask
from hornbeam._evaluation.kinds import ModelKind, kind_of
from hornbeam._evaluation.metrics import are_amounts, deviance_of, value_or_nan
from hornbeam._evaluation.rows import ModelRows
from hornbeam._report import ranking, survival
from hornbeam._report.bands import ranks_of
from hornbeam._report.naming import output_names
from hornbeam._report.page import number
from hornbeam._report.rows import ColumnValues, ReportRows

Z_95 = 1.96


class Totals(NamedTuple):
    """Weighted sums over the rows of each band. Those of several bands add up."""

    rows: F64
    size: F64
    actual: F64
    expected: F64
    squares: F64  # The variance of `actual`, going by the rows' own residuals.
    variance: F64  # The same, going by what the model expects.

    @property
    def error(self) -> F64:
        """The standard error of `actual`.

        Residuals alone understate it where few events happened, and the model alone where it is
        wrong about their spread, so this takes the larger.
        """
        return np.asarray(np.sqrt(np.maximum(np.maximum(self.squares, self.variance), 0)))

    def z_scores(self, gaps: F64 | None = None) -> F64:
        """Actual less expected, or other gaps, in standard errors."""
        gaps, error = self.actual - self.expected if gaps is None else gaps, self.error
        return np.divide(gaps, error, out=np.zeros_like(error), where=error > 0)

    def select(self, chosen: Array) -> "Totals":
        return Totals(*(each[chosen] for each in self))


@dataclass(frozen=True)
class Expectation:
    """A value for each row, or for ranking each query, and the mean that the model gives it."""

    name: str  # Of the actual values' mean, for an axis.
    actual: F64
    expected: F64
    variance: F64  # Of the actual value, times its weight.
    weights: F64
    sizes: F64  # What the sums are divided by: the weights, times any exposure.
    size_name: str
    challenger: F64 | None = None
    is_share: bool = False
    is_ratio: bool = False  # Whether actual over expected has a meaning.
    ranked: tuple[ModelRows, F64] | None = None  # Outcomes and predictions, if they have a Gini.
    is_of_queries: bool = False  # Then the actual values are scores, and only low ones are faults.

    @cached_property
    def _planes(self) -> list[F64]:
        actual, expected = self.weights * self.actual, self.weights * self.expected
        ones = np.ones(len(actual))
        return [ones, self.sizes, actual, expected, (actual - expected) ** 2, self.variance]

    def totals(self, codes: I64, count: int) -> Totals:
        """The sums over each of `count` bands."""
        return Totals(*(self.sums(codes, count, plane) for plane in self._planes))

    @staticmethod
    def sums(codes: I64, count: int, values: F64) -> F64:
        return np.bincount(codes, values, count).astype(np.float64)

    @cached_property
    def overall(self) -> Totals:
        return self.totals(np.zeros(len(self.actual), np.int64), 1)

    def show(self, mean: float) -> str:
        """A mean of the actual or the expected values, as text."""
        return f"{mean:.2%}" if self.is_share and np.isfinite(mean) else number(mean)

    @property
    def header(self) -> tuple[str, ...]:
        """The headings of `cells`."""
        gap = "A/E" if self.is_ratio else "Gap"
        return f"Share of {self.size_name}", "Actual", "Expected", gap

    def cells(self, totals: Totals, band: int) -> tuple[str, ...]:
        """A band's line in a table."""
        size, actual, expected = totals.size[band], totals.actual[band], totals.expected[band]
        with np.errstate(invalid="ignore", divide="ignore"):
            gap = (actual - expected) / size
            compared = ("+" if gap > 0 else "") + self.show(gap)
            if self.is_ratio:
                compared = f"{actual / expected:.2f}" if expected > 0 else "undefined"
            means = self.show(actual / size), self.show(expected / size)
        return f"{size / self.overall.size[0]:.1%}", *means, compared

    def gini_cells(self, members: Mask) -> tuple[str, ...]:
        """How well the model orders these rows among themselves, where that has a meaning."""
        if self.ranked is None:
            return ()
        (outcomes, predictions), chosen = self.ranked, np.flatnonzero(members)
        gini = value_or_nan(outcomes.take(chosen), "gini", predictions[chosen])
        return (f"{gini:.3f}" if np.isfinite(gini) else "",)

    @property
    def gini_header(self) -> tuple[str, ...]:
        return () if self.ranked is None else ("Gini",)


def review_of(
    rows: ReportRows, columns: list[ColumnValues]
) -> tuple[Expectation, list[ColumnValues]] | None:
    """What to compare for the model's task, and along which columns. None if nothing suits."""
    if kind_of(rows.model) is ModelKind.RANKING:
        return _of_queries(rows, columns)
    expectation = expectation_of(rows)
    return None if expectation is None else (expectation, columns)


def expectation_of(rows: ReportRows) -> Expectation | None:
    """What to compare in each row. Hinges, expectiles and rankers predict no mean of anything."""
    match kind_of(rows.model):
        case ModelKind.BINARY | ModelKind.MULTILABEL if rows.has_scores:
            return _of_probabilities(rows)
        case ModelKind.MULTICLASS:
            is_right = rows.predictions.argmax(axis=1) == rows.labels[:, 0]
            return _of_shares(rows, "Share classified rightly", is_right, rows.predictions.max(1))
        case ModelKind.REGRESSION:
            return _of_means(rows)
        case ModelKind.QUANTILES if quantiles_of(rows.model)[0] == "quantile":
            return _of_quantiles(rows)
        case ModelKind.SURVIVAL:
            return _of_events(rows)
    return None


def _first(predictions: F64 | None) -> F64 | None:
    return None if predictions is None else predictions[:, 0]


def _of_shares(rows: ReportRows, name: str, actual: Array, chances: F64) -> Expectation:
    variance = rows.weights**2 * chances * (1 - chances)
    sizes = rows.weights, rows.weights, rows.size_name
    return Expectation(name, actual.astype(np.float64), chances, variance, *sizes, is_share=True)


def _of_probabilities(rows: ReportRows) -> Expectation:
    is_single, chances = rows.model.outputs == 1, rows.predictions[:, 0]
    name = f"class {class_labels(rows.model)[1]}" if is_single else output_names(rows.model)[0]
    return Expectation(
        f"Share of {name}",
        rows.labels[:, 0],
        chances,
        rows.weights**2 * chances * (1 - chances),
        rows.weights,
        rows.weights,
        rows.size_name,
        _first(rows.challenger),
        is_share=True,
        is_ratio=True,
        ranked=(rows.outcomes(), rows.predictions) if is_single else None,
    )


def _of_quantiles(rows: ReportRows) -> Expectation:
    levels, predictions = quantiles_of(rows.model)[1], rows.predictions
    labels = rows.labels[:, 0]
    if len(levels) == 1:
        name, is_covered, level = "Share up to the quantile", labels <= predictions[:, 0], levels[0]
    else:
        is_covered = (predictions[:, 0] <= labels) & (labels <= predictions[:, -1])
        name, level = "Share within the outer quantiles", levels[-1] - levels[0]
    return _of_shares(rows, name, is_covered, np.full(rows.count, level))


def _of_means(rows: ReportRows) -> Expectation:
    model, actual, expected = rows.model, rows.labels[:, 0], rows.predictions[:, 0]
    target = rows.names.get("target", "the target") if model.outputs == 1 else "target 0"
    squares = (rows.weights * (actual - expected)) ** 2
    if (deviance := deviance_of(model)) is None:
        # The loss implies no variance, so each row gets that of those with a like prediction.
        shapes, (bands, codes) = abs(rows.sizes), ranks_of(rows.rates(rows.predictions), rows.sizes)
        count = bands.count
    else:
        powers = {"poisson-deviance": 1.0, "gamma-deviance": 2.0}
        power = powers.get(deviance, model.objective.params.tweedie_variance_power)
        shapes = abs(rows.weights) * abs(expected) ** power
        codes, count = np.zeros(rows.count, np.int64), 1
    observed, implied = (Expectation.sums(codes, count, each) for each in (squares, shapes))
    dispersions = observed / np.where(implied > 0, implied, 1)
    return Expectation(
        f"Mean of {target}" if rows.exposure is None else f"Rate of {target}",
        actual,
        expected,
        shapes * dispersions[codes],
        rows.weights,
        rows.sizes,
        rows.size_name,
        _first(rows.challenger),
        is_ratio=are_amounts(rows),
        ranked=(rows.outcomes(), rows.predictions) if are_amounts(rows) else None,
    )


def _of_events(rows: ReportRows) -> Expectation | None:
    if (found := survival.expected_events(rows)) is None:
        return None
    (events, hazards), weights = found, rows.weights
    sizes = weights, weights, rows.size_name
    return Expectation("Events a row", events, hazards, weights**2 * hazards, *sizes, is_ratio=True)


def _of_queries(
    rows: ReportRows, columns: list[ColumnValues]
) -> tuple[Expectation, list[ColumnValues]] | None:
    """Each query's NDCG against the mean of all, along the columns that describe whole queries."""
    queries = ranking.QueryScores.of(rows)
    if queries is None:
        return None
    scores, weights = queries.ndcg(rows.predictions, ranking.TOP), queries.weights
    mean = np.average(scores, weights=weights)
    expectation = Expectation(
        f"Mean ndcg@{ranking.TOP}",
        scores,
        np.full(len(scores), mean),
        weights**2 * np.average((scores - mean) ** 2, weights=weights),
        weights,
        weights,
        "queries",
        None if rows.challenger is None else queries.ndcg(rows.challenger, ranking.TOP),
        is_of_queries=True,
    )
    return expectation, queries.own_columns(columns)
