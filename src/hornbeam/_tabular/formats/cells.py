"""The cells of one column as text, the markers of missing values, and errors that name a cell."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from hornbeam._engine import F64, Array, HornbeamError, Mask

MISSING_MARKERS = ("", "NA", "N/A", "#N/A", "<NA>", "NAN", "-NAN", "NULL", "\\N", "?")
PADDING = " \t\n\u00a0\u202f\u3000"
_TRIMMED = PADDING + "\0"  # Exports of fixed width pad with NUL, which SQL cannot spell.
TOO_LARGE = "A value must be finite and within ±3.4e38: correct it, or leave it out."


class CellError(HornbeamError):
    """A cell that keeps its column from being read. `reason` is whole sentences, with a remedy."""

    def __init__(self, cell: str, row: int, reason: str, count: int = 1) -> None:
        self.finding = f"holds {cell[:60]!r} in row {row + 1:,}"
        if count > 1:
            self.finding += f" (and {count - 1:,} more like it)"
        self.row, self.reason = row, reason
        super().__init__(f"{self.finding}. {reason}")


def columns_error(source: str, errors: Mapping[str, CellError]) -> HornbeamError:
    """One error for all the columns, by name, of a file. Those with one reason share it."""
    findings = defaultdict(list)
    for name, error in errors.items():
        findings[error.reason].append(f"column {name!r} {error.finding}")
    problems = [f"{'; '.join(found)}. {reason}" for reason, found in findings.items()]
    return HornbeamError(f"in '{source}', {' Also, '.join(problems)}")


class Cells(NamedTuple):
    """A column of text, dictionary-encoded so that each spelling is parsed once."""

    codes: Array  # Each row's position in `texts`.
    texts: Array  # As `normalised` gives them. A missing value is the empty string.

    @classmethod
    def of(
        cls, raw: Array, missing: str | None = None, aliases: Mapping[str, str] | None = None
    ) -> "Cells":
        """Encode an array of strings, in which None and `missing` are missing values too.

        `aliases` has what some cells are to be read as, from `category_aliases`.
        """
        import pandas as pd

        codes, spellings = pd.factorize(raw, use_na_sentinel=False)
        markers = missing_markers(missing)
        texts = [normalised(each) if isinstance(each, str) else "" for each in spellings]
        texts = ["" if each.upper() in markers else each for each in texts]
        if aliases:
            pairs = zip(spellings, texts, strict=True)
            texts = [aliases.get(cell) or aliases.get(text, text) for cell, text in pairs]
        return cls(codes, np.array(texts, object))

    @property
    def filled(self) -> Mask:
        """Which of the texts are not missing."""
        return np.asarray(self.texts != "")

    def count_rows(self, chosen: Mask) -> int:
        """How many rows hold one of the chosen texts."""
        return int(np.count_nonzero(chosen[self.codes]))

    def error(self, chosen: Mask, reason: str) -> CellError:
        """An error that shows the first row with one of the chosen texts."""
        row = int(chosen[self.codes].argmax())
        return CellError(self.texts[self.codes[row]], row, reason, self.count_rows(chosen))


def normalised(text: str) -> str:
    """The text trimmed, in Unicode's composed form, and with plain spaces for no-break ones."""
    text = text.strip(_TRIMMED)
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ").replace("\u202f", " ")


def category_aliases(categories: Iterable[str], missing: str | None) -> dict[str, str]:
    """For the categories of a model that reading would alter, the cells that stand for them.

    A frame's text is taken as it is, so a model may know `Ely ` or Namibia's `NA`.
    """
    known, aliases = set(categories) - {missing}, {}
    for category in sorted(known):
        text = normalised(category)
        if text.upper() in MISSING_MARKERS:
            aliases[category] = category
        elif category in ("True", "False") and category.lower() not in known:
            aliases[category.lower()] = category  # As DuckDB spells Parquet's booleans.
        elif text != category:
            aliases[category] = category
            if text not in known:
                aliases.setdefault(text, category)
    return aliases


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


def blank_missing(values: F64, missing: str | None) -> None:
    """Put NaN in place of the missing value, compared in float32 as the trees see it."""
    value = missing_number(missing)
    if value is not None:
        with np.errstate(over="ignore"):
            values[values.astype(np.float32) == np.float32(value)] = math.nan


def first_too_large(values: F64) -> int | None:
    """The position of the first value that is infinite in float32."""
    with np.errstate(over="ignore"):
        too_large = np.isinf(values.astype(np.float32))
    return int(too_large.argmax()) if too_large.any() else None
