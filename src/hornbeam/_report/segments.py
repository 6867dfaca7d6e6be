"""The section on the segments where actual and expected differ most.

A segment is a range or a category of one column, or one of each of two columns. The search takes
the clearest gap, allows for it, and looks again, so that it does not list one fault many times.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.stats import norm

from hornbeam._engine import F64, I64, Mask
from hornbeam._report.bands import Bands, bands_of
from hornbeam._report.expectation import Expectation, Totals
from hornbeam._report.page import Finding, PageTable, Section
from hornbeam._report.rows import ColumnValues

MOST_COLUMNS = 30
MOST_PAIRED = 8
_MOST_SEGMENTS, _MOST_ALIKE = 8, 2
_FEWEST_ROWS, _LEAST_SHARE, _MOST_SHARE = 30, 0.005, 0.5
_LEVEL = 0.05  # The chance of a false alarm, over the whole search.


class _Choices(NamedTuple):
    """The conditions that may be put on one column."""

    codes: I64  # Each row's band.
    texts: list[str]
    covers: F64  # Conditions by bands: 1 where the band meets the condition.

    @classmethod
    def of(cls, given: ColumnValues, sizes: F64, most: int, most_categories: int) -> "_Choices":
        bands = bands_of(given, sizes, most, most_categories)
        spans = [(band, band) for band in range(bands.count)]
        if bands.is_ordered:
            spans += combinations(range(len(bands.lows)), 2)
        first, last = np.array(spans).T[:, :, None]
        covers = (first <= np.arange(bands.count)) & (np.arange(bands.count) <= last)
        texts = [_condition(bands, *span) for span in spans]
        return cls(bands.codes(given.values), texts, covers.astype(np.float64))


def _condition(bands: Bands, first: int, last: int) -> str:
    values = bands.name(first, last)
    if first >= len(bands.lows):
        values = "missing" if first > len(bands.lows) else "one of its rarer values"
    is_bound = bands.is_ordered and values.startswith(("≤", "≥"))
    return f"{bands.column.name} {'' if is_bound else 'is '}{values}"


class _Family:
    """All the segments of one column or of one pair, which one pass over the rows sums."""

    def __init__(self, expectation: Expectation, *columns: _Choices) -> None:
        self.columns, self._expectation = columns, expectation
        self._shape = tuple(each.covers.shape[1] for each in columns)
        cells = expectation.totals(self._cells(), int(np.prod(self._shape)))
        self.totals, overall = Totals(*map(self._by_segment, cells)), expectation.overall
        self.is_eligible: Mask = (
            (self.totals.rows >= max(_FEWEST_ROWS, _LEAST_SHARE * overall.rows[0]))
            & (self.totals.size > 0)
            & (self.totals.size <= _MOST_SHARE * overall.size[0])
        )

    def _cells(self) -> I64:
        first, *second = (each.codes for each in self.columns)
        return first * self._shape[1] + second[0] if second else first

    def _by_segment(self, cells: F64) -> F64:
        sums = self.columns[0].covers @ cells.reshape(self._shape)
        return (sums @ self.columns[1].covers.T).ravel() if len(self.columns) > 1 else sums

    def sums(self, values: F64) -> F64:
        """The sum of a value of the rows, over each segment."""
        return self._by_segment(Expectation.sums(self._cells(), int(np.prod(self._shape)), values))

    def describe(self, segment: int) -> tuple[str, Mask]:
        """A segment's conditions in words, and which rows meet them."""
        places = np.unravel_index(segment, [len(each.texts) for each in self.columns])
        pairs = list(zip(self.columns, places, strict=True))
        members = np.all([each.covers[at][each.codes] for each, at in pairs], axis=0)
        return " and ".join(each.texts[at] for each, at in pairs), members


class Segment(NamedTuple):
    """One that the search found."""

    text: str
    members: Mask
    totals: Totals
    is_significant: bool


def worst_segments(
    expectation: Expectation, columns: Sequence[ColumnValues], paired: int = MOST_PAIRED
) -> tuple[list[Segment], int]:
    """The segments, the clearest first, and how many were tried.

    Only the first `paired` columns are tried in pairs.
    """
    sizes, only_low = expectation.sizes, expectation.is_of_queries
    singles = [_Family(expectation, _Choices.of(each, sizes, 15, 50)) for each in columns]
    coarse = [_Choices.of(each, sizes, 5, 12) for each in columns[:paired]]
    pairs = [_Family(expectation, *pair) for pair in combinations(coarse, 2)]
    # Bonferroni's bound. There are more pairs, so one must be clearer to come first.
    counts = [sum(int(each.is_eligible.sum()) for each in tier) for tier in (singles, pairs)]
    bounds = [float(norm.isf(_LEVEL / 4 / max(count, 1))) for count in counts]
    families = [*((each, bounds[0]) for each in singles), *((each, bounds[1]) for each in pairs)]

    gaps = expectation.weights * (expectation.actual - expectation.expected)
    bases = abs(expectation.weights * expectation.expected if expectation.is_ratio else sizes)
    members, found = np.ones(len(gaps), np.bool_), list[Segment]()
    taken = Counter[_Family]()
    while len(found) < _MOST_SEGMENTS and families:
        gaps[members] -= gaps[members].sum() * bases[members] / (bases[members].sum() or 1)
        excesses = [_strengths(each, gaps, only_low) - bound for each, bound in families]
        best = int(np.argmax([each.max() for each in excesses]))
        family, segment = families[best][0], int(excesses[best].argmax())
        if excesses[best][segment] + families[best][1] < 2:
            break
        text, members = family.describe(segment)
        totals = family.totals.select(np.array([segment]))
        found.append(Segment(text, members, totals, bool(excesses[best][segment] > 0)))
        taken[family] += 1
        if taken[family] == _MOST_ALIKE:  # One column's fault would otherwise fill the table.
            del families[best]
    return found, sum(counts)


def _strengths(family: _Family, gaps: F64, only_low: bool) -> F64:
    """The lesser of each segment's own z-score and that of its gap that is not yet allowed for."""
    own, left = family.totals.z_scores(), family.totals.z_scores(family.sums(gaps))
    counts = family.is_eligible & (own * left > 0) & ((own < 0) | (not only_low))
    return np.where(counts, np.minimum(abs(own), abs(left)), 0)


def segments(
    section: Section, expectation: Expectation, columns: Sequence[ColumnValues], paired: int
) -> None:
    """Add a table of the segments, and say which are beyond chance."""
    unit = "queries" if expectation.is_of_queries else "rows"
    found, tried = worst_segments(expectation, columns, paired)
    if not tried:
        section.notes.append(f"No column divides these {unit} into segments of {_FEWEST_ROWS}.")
        return
    section.notes.append(
        f"Where actual and expected differ most, of {tried:,} segments by one column or two. z is "
        "the gap in standard errors. A segment is beyond chance if it stands out at the 5% level "
        "among so many, after allowing for the overall gap and the segments above it."
    )
    lines = [
        (
            each.text,
            "yes" if each.is_significant else "no",
            *expectation.cells(each.totals, 0),
            f"{each.totals.z_scores()[0]:+.1f}",
            *expectation.gini_cells(each.members),
        )
        for each in found
    ]
    if lines:
        header = ("Segment", "Beyond chance", *expectation.header, "z", *expectation.gini_header)
        section.tables.append(PageTable(header, lines))
    clear = [each for each in found if each.is_significant]
    if not clear:
        section.finding = Finding("No segment's gap is beyond chance.")
        return
    count = f"{len(clear)} segments" if len(clear) > 1 else "one segment"
    share, actual, expected, _ = expectation.cells(clear[0].totals, 0)
    section.finding = Finding(
        f"The gap is beyond chance in {count}. It is clearest where {clear[0].text}, which is "
        f"{share} of the {expectation.size_name}: {actual} actual, {expected} expected.",
        needs_attention=True,
    )
