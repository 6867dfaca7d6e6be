"""What a page is made of, and its HTML. All text is plain here, and the template escapes it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hornbeam._extras import needing_extras

# XML cannot hold some of these, UTF-8 others, and the rest turn the text around them.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class Unavailable(Exception):
    """Raised with the reason why a section, or the rest of one, cannot be made."""


class Chart(NamedTuple):
    """An image with its title, caption and legend."""

    title: str
    caption: str
    image: str  # A data URL.
    legend: Sequence[tuple[str, str]]  # Names and their colours.


class PageTable(NamedTuple):
    """A table of text. One with a title starts folded."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    leads: bool = False  # Whether it comes before the section's charts.


class FactList(NamedTuple):
    """Facts by name, under a title."""

    title: str
    facts: dict[str, str]


class Finding(NamedTuple):
    """A section's conclusion, which the top of the page repeats."""

    text: str
    needs_attention: bool = False


class ScoreCard(NamedTuple):
    """A metric's value, with remarks on it."""

    name: str
    value: str
    remarks: Sequence[str]


class OutlineNode(NamedTuple):
    """A node of a tree, as a line of an outline."""

    text: str
    answer: str  # Its parent's, on the way here.
    share: float | None  # Of the root's cover.
    sign: int = 0  # Of a leaf's value.
    children: Sequence["OutlineNode"] = ()


@dataclass
class Section:
    """One section of the page, which the function that makes it fills in."""

    anchor: str
    title: str
    finding: Finding | None = None
    notes: list[str] = field(default_factory=list)
    unavailable: str = ""  # Why it is empty, or ends early.
    scores: list[ScoreCard] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    tables: list[PageTable] = field(default_factory=list)
    records: list[FactList] = field(default_factory=list)
    tree: OutlineNode | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "lack" in state:  # Its name in the pickles of release 0.1.
            state["unavailable"] = state.pop("lack")
        vars(self).update(vars(Section(**state)))


class ReportPage(NamedTuple):
    """All that the template shows."""

    title: str
    facts: dict[str, str]
    notes: list[str]
    sections: list[Section]


# A pickled `Report` names the classes above. These were their names in release 0.1.
Page, Table, Score, Node = ReportPage, PageTable, ScoreCard, OutlineNode


def printable(text: str) -> str:
    """The text with escapes for the characters that a page cannot show safely."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def number(value: float) -> str:
    """Format a number with four significant digits, or with every digit before the point."""
    if not np.isfinite(value):
        return "undefined"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value + 0.0:.4g}"


def percent(share: float) -> str:
    """Format a share as a percentage."""
    return f"{share:.1%}" if np.isfinite(share) else "undefined"


def truncation_note(shown: int, count: int, what: str) -> list[str]:
    """A list with a note that only some are shown, or an empty one if all are."""
    if count <= shown:
        return []
    return [f"Only the first {shown} of the {count:,} {what} are shown."]


def render(page: ReportPage, is_framed: bool) -> str:
    """The page's HTML. A framed page has no links, which would load the page around the frame."""
    with needing_extras("The report"):
        import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("hornbeam._report"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    text: str = templates.get_template("page.html").render(page=page, is_framed=is_framed)
    return text
