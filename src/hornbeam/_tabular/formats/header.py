"""Finding a table's columns by name."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from hornbeam._engine import HornbeamError
from hornbeam._tabular.formats.cells import MISSING_MARKERS

_NAMES_SHOWN = 12
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")


class Header:
    """Column names, trimmed. A column with no name has the empty string."""

    def __init__(self, source: str, names: Sequence[str], advice: str = "") -> None:
        self.source = source
        self.names = [name.strip() for name in names]
        self._advice = advice
        self._by_key: dict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(self.names):
            self._by_key[_key(name)].append(index)

    def looks_like_data(self) -> bool:
        """Whether the names are a row of numbers, other than the 0, 1, 2 that pandas writes."""
        names = [name for name in self.names if name.upper() not in MISSING_MARKERS]
        counting = [str(index) for index in range(len(names))]
        return names != counting and all(_NUMBER.fullmatch(name) for name in names)

    def matches(self, name: str) -> list[int]:
        """The columns of this name or, failing that, of this name in another letter case."""
        alike = self._by_key.get(_key(name), [])
        return [index for index in alike if self.names[index] == name.strip()] or alike

    def require(self, names: Sequence[str]) -> None:
        absent = [name for name in names if not self.matches(name)]
        if not absent:
            return
        message = f"'{self.source}' has no column {listed(absent)}."
        others = [name for name in self.names if name and name not in names]
        if close := difflib.get_close_matches(absent[0], others, n=1, cutoff=0.75):
            message += f" Did you mean {close[0]!r}?"
        message += f" Its columns are {listed([name for name in self.names if name])}."
        # Where some of the names were found, the header was read rightly.
        raise HornbeamError(f"{message} {self._advice}" if absent == list(names) else message)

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


def listed(names: Sequence[str]) -> str:
    """Names for a message: quoted, and no more than fit on a few lines."""
    shown = ", ".join(repr(name[:80]) for name in names[:_NAMES_SHOWN])
    more = len(names) - _NAMES_SHOWN
    return f"{shown} and {more:,} more" if more > 0 else shown


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip().casefold())
