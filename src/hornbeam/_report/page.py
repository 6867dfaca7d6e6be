"""What a page is made of, and its HTML. All text is plain here, and the template escapes it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hornbeam.plotting import _extra

# XML cannot hold some of these, UTF-8 others, and the rest turn the text around them.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class Lack(Exception):
    """Why a section, or the rest of one, cannot be made."""


class Chart(NamedTuple):
    title: str
    caption: str
    image: str  # A data URL.
    legend: Sequence[tuple[str, str]]  # Names and their colours.


class Table(NamedTuple):
    """A table with a title starts folded."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""


class Score(NamedTuple):
    name: str
    value: str
    remarks: Sequence[str]


class Node(NamedTuple):
    text: str
    answer: str  # Its parent's, on the way here.
    share: float | None  # Of the root's cover.
    sign: int = 0  # Of a leaf's value.
    children: Sequence["Node"] = ()


@dataclass
class Section:
    anchor: str
    title: str
    notes: list[str] = field(default_factory=list)
    lack: str = ""
    scores: list[Score] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    tree: Node | None = None


class Page(NamedTuple):
    title: str
    facts: dict[str, str]
    notes: list[str]
    sections: list[Section]


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def number(value: float) -> str:
    """Four significant digits, or every digit before the point."""
    if not np.isfinite(value):
        return "undefined"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value + 0.0:.4g}"


def percent(share: float) -> str:
    return f"{share:.1%}" if np.isfinite(share) else "undefined"


def first(shown: int, count: int, what: str) -> list[str]:
    """A note, if some were left out."""
    return [f"Only the first {shown} of the {count:,} {what} are shown."] * (count > shown)


def render(page: Page, is_framed: bool) -> str:
    """In a frame, a link to a section would load the page that holds the frame, so it has none."""
    jinja = _extra("jinja2")
    templates = jinja.Environment(
        loader=jinja.PackageLoader("hornbeam._report"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    text: str = templates.get_template("page.html").render(page=page, is_framed=is_framed)
    return text
