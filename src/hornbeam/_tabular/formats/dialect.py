"""How a text file is laid out: what the user says, and what its first lines show."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from hornbeam._engine import HornbeamError
from hornbeam._tabular.formats.header import looks_like_data

_SEPARATORS = "\t;|,"  # The first wins a tie, since cells hold commas more often than tabs.
_SAMPLED_LINES = 200
_LONGEST_TITLE = 30
_QUOTED_CELL = re.compile(r'\s*"(?:[^"]|""|\\")*"\s*')


@dataclass(frozen=True)
class Dialect:
    """What the user says of how a text file is written. What is None is detected."""

    sep: str | None = None
    decimal: str | None = None
    skip: int | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.sep is not None and (len(self.sep) != 1 or self.sep in '"\r\n'):
            raise HornbeamError(f"--sep takes one character, such as ';', not {self.sep!r}.")
        if self.decimal not in (None, ".", ","):
            raise HornbeamError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.skip is not None and self.skip < 0:
            raise HornbeamError(f"--skip takes a number of lines, 0 or more, not {self.skip}.")

    def flags(self) -> list[str]:
        """The flags that were given."""
        return [f"--{name}" for name, value in asdict(self).items() if value is not None]


@dataclass(frozen=True)
class TextLayout:
    """The separator, the quoting and the header's place in one file."""

    sep: str
    is_quoted: bool = True  # Otherwise a quotation mark is a character like any other.
    skip: int = 0

    def reader(self, lines: Iterable[str], strict: bool = False) -> Any:
        """Python's parser for the lines from the header on."""
        return csv.reader(
            islice(lines, self.skip, None),
            delimiter=self.sep,
            quoting=csv.QUOTE_MINIMAL if self.is_quoted else csv.QUOTE_NONE,
            skipinitialspace=self.sep != " ",
            strict=strict,
        )

    def sample(self, text: Path) -> list[list[str]]:
        """The first rows from the header on, with an empty list for a blank line."""
        rows: list[list[str]] = []
        # The error is for a cell of over 128 kB, as after a quotation mark that is never closed.
        with text.open(encoding="utf-8") as lines, suppress(csv.Error):
            rows.extend(islice(self.reader(lines), _SAMPLED_LINES))
        return rows


def detect_layout(text: Path, dialect: Dialect) -> TextLayout:
    """The layout under which most of the first rows have one width."""
    skip, separators = dialect.skip or 0, dialect.sep or _SEPARATORS
    candidates = [TextLayout(sep, skip=skip) for sep in separators]
    if "\t" in separators:
        candidates.insert(1, TextLayout("\t", is_quoted=False, skip=skip))
    layout, rows, width, agreeing = candidates[-1], [], 1, 0
    for candidate in candidates:
        sample = candidate.sample(text)
        [(common, count)] = Counter(map(len, filter(None, sample))).most_common(1) or [(1, 0)]
        if common > 1 and count > agreeing:
            layout, rows, width, agreeing = candidate, sample, common, count
    if width == 1:
        layout = TextLayout(separators[-1], skip=skip)
        rows = layout.sample(text)
    if dialect.skip is None:
        titles = rows[: _header_position(rows, width)]
        skip = sum(1 + "".join(row).count("\n") for row in titles)
    else:
        skip += next((at for at, row in enumerate(rows) if row), 0)
    is_quoted = layout.sep != "\t" or not _has_bare_quotes(text, skip, width)
    return replace(layout, is_quoted=is_quoted, skip=skip)


def _header_position(rows: list[list[str]], width: int) -> int:
    """The first row that is no title. A spreadsheet pads its titles to the table's width."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows[: _LONGEST_TITLE + 1]]
    most = max(filled, default=0)
    for at, count in enumerate(filled):
        is_title = 2 * count < most or (count == 1 < most and bool(rows[at][0].strip()))
        if count and len(rows[at]) == width and not is_title:
            if not looks_like_data(rows[at], rows[at + 1 :]):
                return at
            break
    # The header lacks some names, or there is none. Either is reported once the file is read.
    return next(
        (at for at, count in enumerate(filled) if count and len(rows[at]) >= min(width, 2)), 0
    )


def _has_bare_quotes(text: Path, skip: int, width: int) -> bool:
    """Whether a TSV file has quotation marks as plain text, as databases write it.

    Spreadsheets instead quote a whole cell, which may then hold tabs and line ends.
    """
    found = False
    with text.open(encoding="utf-8") as lines:
        for line in islice(lines, skip, None):
            if '"' in line:
                cells = line.split("\t")
                if len(cells) != width:
                    return False
                found = found or any('"' in x and not _QUOTED_CELL.fullmatch(x) for x in cells)
    return found
