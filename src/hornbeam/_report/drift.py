"""The section on how a second table differs from the first, in each column and in the score."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import chi2

from hornbeam._api.fitted import class_labels
from hornbeam._engine import F64, Array
from hornbeam._evaluation.kinds import ModelKind, kind_of
from hornbeam._report import charts
from hornbeam._report.bands import Bands, bands_of
from hornbeam._report.charts import BLUE, GUIDE, ORANGE, chart, label_rows
from hornbeam._report.columns import reviewed_columns
from hornbeam._report.naming import output_names
from hornbeam._report.page import Finding, PageTable, ScoreCard, Section, number, truncation_note
from hornbeam._report.rows import ColumnValues, ReportRows
from hornbeam._report.statistics import WeightedSample, kolmogorov_smirnov
from hornbeam._tabular.columns import Column

_MOST_COLUMNS, _MOST_LINES, _MOST_BARS, _MOST_CHARTS = 1000, 200, 15, 4
_MOST_OUTPUTS = 3
_BANDS, _CATEGORIES, _MOST_DRAWN_BANDS = 10, 30, 12
_MODERATE, _LARGE = 0.1, 0.25  # The usual bounds in credit scoring.
_LEVEL = 0.01
_HEADER = ("Column", "PSI", "Shift", "Largest change", "Missing")


class Shift(NamedTuple):
    """How the rows of two tables fall into the bands of one column."""

    bands: Bands
    counts: F64  # The two tables by bands.

    @classmethod
    def of(cls, first: ColumnValues, second: Array) -> "Shift":
        bands = bands_of(first, np.ones(len(first.values)), _BANDS, _CATEGORIES)
        counts = [
            np.bincount(bands.codes(x), minlength=bands.count) for x in (first.values, second)
        ]
        return cls(bands, np.array(counts, np.float64))

    @property
    def shares(self) -> F64:
        return np.asarray(self.counts / self.counts.sum(axis=1, keepdims=True))

    @property
    def psi(self) -> float:
        """The population stability index. A band that only one table lacks gets half a row."""
        counts = np.maximum(self.counts[:, self.counts.any(axis=0)], 0.5)
        first, second = counts / self.counts.sum(axis=1, keepdims=True)
        return float((second - first) @ np.log(second / first))

    @property
    def verdict(self) -> str:
        """By chance alone, the index is chi-squared times 1/n + 1/m."""
        freedom = max(1, int(self.counts.any(axis=0).sum()) - 1)
        if self.psi <= chi2.isf(_LEVEL, freedom) * (1 / self.counts.sum(axis=1)).sum():
            return "within chance"
        return "large" if self.psi > _LARGE else "moderate" if self.psi > _MODERATE else "small"

    @property
    def matters(self) -> bool:
        return self.verdict in ("moderate", "large")


def drift(section: Section, first: ReportRows, second: ReportRows, features: Sequence[int]) -> None:
    """Add the population stability index of the score and of each column."""
    section.notes.append(
        f"How the second table ({second}) differs from the first ({first}), with each row counted "
        f"once. PSI is the population stability index, over the first table's deciles or "
        f"categories. Above {_MODERATE} a shift is moderate, and above {_LARGE} large."
    )
    if first.inputs is None and any(each.kind == "category" for each in first.model.schema.columns):
        section.notes.append("Categories that the model does not know count as missing.")
    scores = list(zip(_scores(first), _scores(second), strict=True))
    of_scores = [Shift.of(one, other.values) for one, other in scores]
    for shift, (one, other) in zip(of_scores, scores, strict=True):
        _describe_score(section, shift, one, other)
    pairs = (reviewed_columns(rows, features, _MOST_COLUMNS) for rows in (first, second))
    # Only the first table may have an exposure, which comes last.
    shifts = [Shift.of(one, other.values) for one, other in zip(*pairs, strict=False)]
    shifts.sort(key=lambda shift: -shift.psi)
    if first.inputs is None:
        section.notes += truncation_note(_MOST_COLUMNS, len(features), "columns, by importance,")
    if shifts:
        _draw_indices(section, shifts[:_MOST_BARS], len(shifts))
        title = f"The {_MOST_LINES} largest, as a table" if len(shifts) > _MOST_LINES else ""
        title = title or ("As a table" if len(shifts) > 2 * _MOST_BARS else "")
        section.tables.append(PageTable(_HEADER, list(map(_line, shifts[:_MOST_LINES])), title))
    for shift in [each for each in shifts if each.verdict != "within chance"][:_MOST_CHARTS]:
        _draw_shares(section, shift)
    section.finding = _finding(max(of_scores, key=lambda shift: shift.psi), shifts)


def _scores(rows: ReportRows) -> Iterator[ColumnValues]:
    model, predictions = rows.model, rows.predictions
    if kind_of(model) is ModelKind.MULTICLASS:
        classes = Column("predicted class", "category", np.array(class_labels(model), object))
        yield ColumnValues(classes, predictions.argmax(axis=1).astype(np.float64))
        yield ColumnValues(Column("highest probability"), predictions.max(axis=1))
    elif model.outputs > 1:
        for name, values in zip(output_names(model)[:_MOST_OUTPUTS], predictions.T, strict=False):
            yield ColumnValues(Column(name), values)
    elif rows.given_exposure is not None:  # The second table may have none.
        yield ColumnValues(Column("score"), replace(rows, given_exposure=None).predictions[:, 0])
    else:
        name = "score" if rows.exposure is None else "predicted rate"
        yield ColumnValues(Column(name), rows.rates(predictions).astype(np.float64))


def _describe_score(section: Section, shift: Shift, one: ColumnValues, other: ColumnValues) -> None:
    name, tables = one.column.name, (one.values, other.values)
    remarks = [f"The shift is {shift.verdict}"]
    section.scores.append(ScoreCard(f"PSI of the {name}", f"{shift.psi:.3f}", remarks))
    if one.column.kind == "category":
        _draw_shares(section, shift)
        return
    before, after = (number(each.mean()) for each in tables)
    section.scores.append(ScoreCard(f"Mean {name}", after, [f"In the first table, {before}"]))
    gap, p_value = kolmogorov_smirnov(*(WeightedSample(x, np.ones(len(x))) for x in tables))
    remarks = [f"Its p-value is {p_value:.2g}" if p_value >= 1e-4 else "Its p-value is < 0.0001"]
    section.scores.append(ScoreCard(f"KS distance of the {name}", f"{gap:.3f}", remarks))
    both, legend = np.concatenate(tables), ["first table", "second table"]
    with chart(section, name.capitalize(), "Its spread in each table.", legend=legend) as axes:
        axes.set_xlabel(name.capitalize())
        charts.log_if_skewed(axes.xaxis, both)
        for values, color in zip(tables, (BLUE, ORANGE), strict=True):
            charts.histogram(axes, values, np.ones(len(values)), color, span=both)


def _line(shift: Shift) -> tuple[str, ...]:
    before, after = shift.shares
    band = int(abs(after - before).argmax())
    change = f"{shift.bands.name(band)}: {before[band]:.1%} → {after[band]:.1%}"
    missing = f"{before[-1]:.1%} → {after[-1]:.1%}" if before[-1] or after[-1] else "none"
    return shift.bands.column.name, f"{shift.psi:.3f}", shift.verdict, change, missing


def _draw_indices(section: Section, shifts: list[Shift], count: int) -> None:
    caption = f"The dashed lines are at {_MODERATE} and {_LARGE}."
    if len(shifts) < count:
        caption += f" The top {len(shifts)} of {count:,}."
    with chart(section, "Shift in each column", caption, lines=len(shifts) - 3) as axes:
        colors = [ORANGE if each.matters else BLUE for each in shifts]
        axes.barh(range(len(shifts)), [each.psi for each in shifts], height=0.7, color=colors)
        for bound in (_MODERATE, _LARGE):
            axes.axvline(bound, **GUIDE)
        label_rows(axes, [each.bands.column.name for each in shifts])
        axes.grid(False, axis="y")
        axes.set_xlabel("PSI")


def _draw_shares(section: Section, shift: Shift) -> None:
    shares, filled = shift.shares, np.flatnonzero(shift.counts.any(axis=0))
    changes = abs(shares[1] - shares[0])[filled]
    shown = np.sort(filled[np.argsort(-changes, kind="stable")[:_MOST_DRAWN_BANDS]])
    caption = f"PSI {shift.psi:.3f}: the shift is {shift.verdict}."
    if len(shown) < len(filled):
        caption += f" The {len(shown)} values that changed most."
    title, legend = shift.bands.column.name, ["first table", "second table"]
    with chart(section, title, caption, legend=legend, lines=len(shown) - 3) as axes:
        for own, move, color in zip(shares, (-0.2, 0.2), (BLUE, ORANGE), strict=True):
            axes.barh(np.arange(len(shown)) + move, own[shown], height=0.4, color=color)
        label_rows(axes, [shift.bands.name(band) for band in shown.tolist()])
        axes.grid(False, axis="y")
        axes.set_xlabel("Share of rows")
        charts.show_percentages(axes.xaxis)


def _finding(of_score: Shift, shifts: list[Shift]) -> Finding:
    moved = [each.bands.column.name for each in shifts if each.matters]
    name = of_score.bands.column.name
    text = f"The shift in the {name} is {of_score.verdict} (PSI {of_score.psi:.3f})."
    if not moved:
        text += " No column has a moderate or large shift."
    else:
        names = ", ".join(moved[:5]) + (f" and {len(moved) - 5:,} more" if len(moved) > 5 else "")
        text += f" Columns with a moderate or large shift: {names}."
    return Finding(text, needs_attention=of_score.matters or bool(moved))
