"""What the writers of source code share."""

from collections.abc import Iterable, Iterator
from importlib.resources import files

import numpy as np

from hornbeam._engine import Array

_LINE = 100


def runtime(name: str) -> str:
    """The text of a file in this package, with which an export starts."""
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def spelled(numbers: Array) -> list[str]:
    """Each number in the fewest digits that give it back in its own type. Booleans are 0 and 1."""
    flat = numbers.astype(np.int8) if numbers.dtype == bool else numbers
    texts: list[str] = flat.ravel().astype(str).tolist()
    return texts


def wrapped(items: Iterable[str], separator: str, indent: str = "    ") -> str:
    """The items on indented lines, each with the separator after it."""

    def lines() -> Iterator[str]:
        line = ""
        for item in items:
            if line and len(indent) + len(line) + len(item) + len(separator) > _LINE:
                yield line
                line = ""
            line += item + separator
        yield line

    return "\n".join(indent + line.rstrip() for line in lines())
