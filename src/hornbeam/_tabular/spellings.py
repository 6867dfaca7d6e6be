"""The many ways in which files spell one value: a category, a class, or a missing value."""

import re
from collections import Counter
from collections.abc import Iterable

from hornbeam._engine import normalised

MISSING_MARKERS = ("", "NA", "N/A", "#N/A", "<NA>", "NAN", "-NAN", "NULL", "\\N", "?")
BOOLEANS = {"TRUE": "1", "FALSE": "0"}

_WHOLE_NUMBER = re.compile(r"\+?(-?)0*([0-9]+)(?:\.0*)?")
_MIDNIGHT = re.compile(r"[ T]00:00:00(\.0+)?\Z")


def spelling_key(text: str) -> str:
    """What is left of a value however it was saved: `1` for `01`, `1.0` and `True`."""
    text = normalised(text)
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return whole[1] + whole[2]
    return BOOLEANS.get(text.upper()) or _MIDNIGHT.sub("", text)


def category_aliases(categories: Iterable[str], missing: str | None) -> dict[str, str]:
    """A model's categories or classes, by their own text and by any `spelling_key` of theirs alone.

    A frame's text is taken as it is, so a model may know `Ely ` or Namibia's `NA`.
    """
    keys = {category: spelling_key(category) for category in categories if category != missing}
    counts = Counter(keys.values())
    aliases = {key: category for category, key in keys.items() if key and counts[key] == 1}
    return aliases | {category: category for category in keys}


def missing_markers(missing: str | None) -> set[str]:
    """The texts that mean 'no value', in capitals: the usual ones, and the user's own."""
    own = [] if missing is None else [normalised(missing)]
    if (number := missing_number(missing)) is not None:
        own += [repr(number), repr(number).removesuffix(".0")]
    return {*MISSING_MARKERS, *map(str.upper, own)}


def missing_number(missing: str | None) -> float | None:
    """The user's missing value, where it is a number and not a word."""
    try:
        return None if missing is None else float(missing)
    except ValueError:
        return None


def missing_word(missing: str | None) -> str | None:
    """The user's missing value, where it is a word and not a number."""
    return missing if missing_number(missing) is None else None
