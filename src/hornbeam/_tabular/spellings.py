"""The many ways in which files spell one value: a category, a class, or a missing value."""

import re
from collections import Counter
from collections.abc import Iterable

from hornbeam._engine import normalised

MISSING_MARKERS = ("", "NA", "N/A", "#N/A", "<NA>", "NAN", "-NAN", "NULL", "\\N", "?")
BOOLEANS = {"TRUE": "1", "FALSE": "0"}

_WHOLE_NUMBER = re.compile(r"\+?(-?)0*([0-9]+)(?:\.0*)?")
_DAY = re.compile(r"(\d{4}-\d\d-\d\d)(?:[ T]00:00:00(?:\.0+)?)?")
_TRUTHS = {"0": ("False", "FALSE", "false"), "1": ("True", "TRUE", "true")}


def whole_number_in(text: str) -> str | None:
    """The plain digits of a whole number or a boolean: `1` for `01`, `1.0` and `True`."""
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] + whole[2] if whole else BOOLEANS.get(text.upper())


def category_aliases(categories: Iterable[str], missing: str | None) -> dict[str, str]:
    """A model's categories or classes, by their own text and by what saving may have made of it.

    A frame's text is taken as it is, so a model may know `Ely ` or Namibia's `NA`. Programs take a
    column for numbers only if all of it is, so `250.0` stands for `250` only then.
    """
    texts = {category: normalised(category) for category in categories if category != missing}
    are_numbers = all(map(whole_number_in, texts.values()))
    pairs = [
        (spelling, category)
        for category, text in texts.items()
        for spelling in _spellings(text, are_numbers)
    ]
    counts = Counter(spelling for spelling, _ in pairs)
    aliases = {spelling: category for spelling, category in pairs if counts[spelling] == 1}
    return aliases | {category: category for category in texts}


def _spellings(text: str, as_number: bool) -> set[str]:
    if as_number and (digits := whole_number_in(text)):
        return {text, digits, f"{digits}.0", *_TRUTHS.get(digits, ())}
    if day := _DAY.fullmatch(text):
        return {text, day[1], f"{day[1]} 00:00:00"}
    return {text} - {""}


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
