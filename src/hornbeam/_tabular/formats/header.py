"""A table's column names: whether there are any, and finding columns by them."""

import difflib
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from hornbeam._engine import HornbeamError, listed, normalised
from hornbeam._tabular.formats.numbers import is_number
from hornbeam._tabular.spellings import MISSING_MARKERS

_DATE_OR_TIME = re.compile(r"\d+[-/.:]\d[\d/.:+ TZ-]*")
_YEAR = re.compile(r"(19|20)\d\d")
_FEWEST_EVEN_STEPS = 3


class Header:
    """Column names, trimmed. A column with no name has the empty string.

    Args:
        source: The file's name.
        names: The cells of its first row.
        is_data: Whether that row seems to be data, so that the file has no header.
        advice: What to try if none of the wanted columns is found.
    """

    def __init__(
        self, source: str, names: Sequence[str], is_data: bool = False, advice: str = ""
    ) -> None:
        self.source, self.is_data, self._advice = source, is_data, advice
        self.names = [name.strip() for name in names]
        self._by_key: dict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(self.names):
            self._by_key[_key(name)].append(index)

    @property
    def no_header(self) -> str:
        """The message for a file whose first row is data."""
        return (
            f"'{self.source}' seems to have no header: its first row is {_shown(self.names)}. Add "
            "a line of column names. If these are the names, say so with --skip 0."
        )

    def with_name(self, name: str) -> "Header":
        """The header with one more column at its end."""
        return Header(self.source, [*self.names, name], self.is_data, self._advice)

    def matches(self, name: str) -> list[int]:
        """The columns of this name or, failing that, of this name in another letter case."""
        alike = self._by_key.get(_key(name), [])
        return [index for index in alike if self.names[index] == name.strip()] or alike

    def require(self, names: Sequence[str]) -> None:
        """Raise unless each name has a column."""
        absent = [name for name in names if not self.matches(name)]
        if not absent:
            return
        if self.is_data:
            raise HornbeamError(f"there is no column {_shown(absent)}, and {self.no_header}")
        message = f"'{self.source}' has no column {_shown(absent)}."
        others = [name for name in self.names if name and name not in names]
        if close := difflib.get_close_matches(absent[0], others, n=1, cutoff=0.75):
            message += f" Did you mean {close[0]!r}?"
        message += f" Its columns are {_shown([name for name in self.names if name])}."
        # Where some of the names were found, the header was read rightly.
        if absent == list(names) and self._advice:
            message += f" {self._advice}"
        raise HornbeamError(message)

    def find(self, names: Sequence[str]) -> list[int]:
        """The position of each name, which must pick out a column of its own."""
        self.require(names)
        found: dict[int, str] = {}
        for name in names:
            index, *more = self.matches(name)
            if more:
                raise HornbeamError(
                    f"'{self.source}' has {len(more) + 1} columns named {name!r}. Rename all but "
                    "one of them."
                )
            if index in found:
                raise HornbeamError(
                    f"column {self.names[index]!r} of '{self.source}' cannot be both "
                    f"{found[index]!r} and {name!r}."
                )
            found[index] = name
        return list(found)


def looks_like_data(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a file's first row is like the rows below it, and so is no header."""
    names = {at: cell.strip() for at, cell in enumerate(first)}
    names = {at: name for at, name in names.items() if name.upper() not in MISSING_MARKERS}
    rows = [row for row in below if len(row) == len(first) and row != first]
    values = [name for name in names.values() if _is_value(name)]
    if not values:  # Words are data if they come again in their columns.
        repeats = (any(row[at].strip() == name for row in rows) for at, name in names.items())
        return len(names) > 1 and all(repeats)
    if _are_numbered_names(values):
        return False
    # A word above a column of numbers is that column's name.
    return not any(
        2 * sum(_is_value(row[at].strip()) for row in rows) > len(rows)
        for at, name in names.items()
        if not _is_value(name)
    )


def _is_value(cell: str) -> bool:
    return bool(_DATE_OR_TIME.fullmatch(cell)) or is_number(cell)


def _are_numbered_names(names: list[str]) -> bool:
    """Whether they are the 0, 1, 2 that pandas writes, years, or a scale such as wavelengths."""
    if not all(name.isdecimal() for name in names):
        return False
    numbers = [int(name) for name in names]
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    if numbers == list(range(len(names))) and steps:
        return True
    if min(steps, default=0) <= 0:
        return False
    is_even = len(steps) >= _FEWEST_EVEN_STEPS and len(set(steps)) == 1
    return is_even or all(map(_YEAR.fullmatch, names))


def _shown(names: Sequence[str]) -> str:
    return listed([name[:80] for name in names], 12)


def _key(name: str) -> str:
    return normalised(name.casefold())
