"""The section that sets actual against expected along each leading column."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine import F64, I64
from hornbeam._report import charts
from hornbeam._report.bands import Bands, bands_of
from hornbeam._report.charts import BLUE, GREEN, ORANGE, chart, shorten
from hornbeam._report.expectation import Z_95, Expectation
from hornbeam._report.page import Finding, PageTable, Section, number
from hornbeam._report.rows import ColumnValues

MOST_CHARTS = 9
_MOST_BANDS, _MOST_CATEGORIES = 15, 12
_FEWEST_ON_A_SCALE = 4
_VISIBLE = 0.02  # Of a chart's height.
_MATERIAL = 0.02  # With enough rows, a far smaller bias is significant.


class Means(NamedTuple):
    """What a chart shows for each band that has rows."""

    bands: I64
    shares: F64
    actual: F64
    reach: F64  # Down and up from `actual`, to the ends of its 95% interval.
    lines: list[F64]  # What the model expects, and then any challenger.
    legend: list[str]
    label: str  # Of the axis.
    is_share: bool

    @classmethod
    def of(cls, expectation: Expectation, codes: I64, count: int) -> "Means":
        totals = expectation.totals(codes, count)
        bands = np.flatnonzero(totals.size > 0)
        totals, sums = totals.select(bands), [totals.expected[bands]]
        if expectation.challenger is not None:
            weighted = expectation.weights * expectation.challenger
            sums.append(expectation.sums(codes, count, weighted)[bands])
        actual, reach = totals.actual / totals.size, Z_95 * totals.error / totals.size
        down = np.minimum(reach, abs(actual)) if expectation.actual.min() >= 0 else reach
        up = np.minimum(reach, abs(1 - actual)) if expectation.is_share else reach
        shares = totals.size / expectation.overall.size[0]
        names = (
            ["the model", "all queries"] if expectation.is_of_queries else ["actual", "expected"]
        )
        legend, lines = [*names, "challenger"][: 1 + len(sums)], [x / totals.size for x in sums]
        axis = shorten(expectation.name, 32), expectation.is_share
        return cls(bands, shares, actual, np.stack([down, up]), lines, legend, *axis)

    def select(self, chosen: Any) -> "Means":
        own = self.bands[chosen], self.shares[chosen], self.actual[chosen], self.reach[:, chosen]
        lines = [line[chosen] for line in self.lines]
        return Means(*own, lines, self.legend, self.label, self.is_share)

    def magnified(self) -> "Means":
        """The means as ratios to the expected ones, if they are too close to tell apart."""
        expected = self.lines[0]
        gaps = abs(self.actual - expected) + self.reach[1]
        if expected.min() <= 0 or np.median(gaps) > _VISIBLE * np.ptp(expected) or self.is_share:
            return self
        actual, reach, *lines = (x / expected for x in (self.actual, self.reach, *self.lines))
        return self._replace(actual=actual, reach=reach, lines=lines, label="Ratio to expected")

    def draw(self, axes: Any, places: Any) -> None:
        """Draw the bands from left to right."""
        axes.errorbar(places, self.actual, self.reach, fmt="o", color=BLUE, elinewidth=1, zorder=3)
        for line, color in zip(self.lines, (ORANGE, GREEN), strict=False):
            style = {"marker": "_", "markersize": 12} if len(line) == 1 else {}
            axes.plot(places, line, color=color, zorder=2.5 if color == ORANGE else 2, **style)
        if self.is_share:
            charts.show_percentages(axes.yaxis)


def actual_expected(
    section: Section, expectation: Expectation, columns: Sequence[ColumnValues]
) -> None:
    """Add the overall balance, a chart for each column, and all of their bands as a table."""
    lines = []
    for each in columns:
        bands = bands_of(each, expectation.sizes, _MOST_BANDS, _MOST_CATEGORIES)
        codes = bands.codes(each.values)
        means = Means.of(expectation, codes, bands.count)
        if len(means.bands) < 2:
            continue
        means = means.magnified()
        is_on_scale = each.column.kind != "category" and len(bands.lows) >= _FEWEST_ON_A_SCALE
        if is_on_scale:
            _along_a_scale(section, expectation, each, codes, bands, means)
        else:
            _by_category(section, expectation, bands, means)
        totals = expectation.totals(codes, bands.count)
        for band in means.bands.tolist():
            cells = *expectation.cells(totals, band), *expectation.gini_cells(codes == band)
            lines.append((f"{each.column.name}: {bands.name(band)}", *cells))
    if lines:
        header = ("Band", *expectation.header, *expectation.gini_header)
        section.tables.append(PageTable(header, lines, "As a table"))


def overall_balance(expectation: Expectation) -> Finding:
    """Whether the model is right on average."""
    totals = expectation.overall
    size, actual, expected = totals.size[0], totals.actual[0], totals.expected[0]
    reach, show = Z_95 * totals.error[0], expectation.show
    text = f"{expectation.name}: {show(actual / size)} actual, {show(expected / size)} expected."
    is_off = abs(actual - expected) > reach
    if expectation.is_ratio and expected > 0:
        low, high = (actual - reach) / expected, (actual + reach) / expected
        text += (
            f" In all, {number(actual)} against {number(expected)}: a ratio of "
            f"{actual / expected:.3f} (95% interval {max(low, 0):.3f} to {high:.3f})."
        )
        is_off &= abs(actual / expected - 1) > _MATERIAL
    else:
        text += f" Chance allows a gap of {show(reach / size)}."
    return Finding(text, bool(is_off))


def _along_a_scale(
    section: Section,
    expectation: Expectation,
    given: ColumnValues,
    codes: I64,
    bands: Bands,
    means: Means,
) -> None:
    (column, values), is_own = given, means.bands < len(bands.lows)
    own, missing = means.select(is_own), means.select(~is_own)
    places = [np.median(values[codes == band]) for band in own.bands]
    caption = (
        f"{len(places)} bands, each drawn at its median." if bands.are_ranges else "Each value."
    )
    if len(missing.bands):
        caption += f" It is missing in {missing.shares.sum():.1%} of the {expectation.size_name}."
    with chart(section, column.name, caption, legend=means.legend) as axes:
        axes.set(xlabel=shorten(column.name, 30), ylabel=means.label)
        charts.scale_for_column(axes, column, values)
        own.draw(axes, places)
        if len(missing.bands):
            missing.draw(charts.strip_for_missing(axes), [0])


def _by_category(section: Section, expectation: Expectation, bands: Bands, means: Means) -> None:
    if not bands.is_ordered:
        is_last = means.bands >= len(bands.lows)
        means = means.select(np.lexsort((-means.lines[0], is_last)))
    places = np.arange(len(means.bands))
    names = [
        f"{shorten(bands.name(band), 18)} ({share:.0%})".replace("(0%)", "(<1%)")
        for band, share in zip(means.bands.tolist(), means.shares, strict=True)
    ]
    caption = f"Each value with its share of the {expectation.size_name}."
    title = bands.column.name
    with chart(section, title, caption, legend=means.legend, lines=len(names) - 3) as axes:
        axes.errorbar(means.actual, places, xerr=means.reach, fmt="o", color=BLUE, elinewidth=1)
        for line, color in zip(means.lines, (ORANGE, GREEN), strict=False):
            axes.plot(line, places, "|", color=color, markersize=11, mew=2, zorder=3)
        charts.label_rows(axes, names, 25)
        axes.locator_params("x", nbins=4)
        axes.set_xlabel(means.label)
        if expectation.is_share:
            charts.show_percentages(axes.xaxis)
