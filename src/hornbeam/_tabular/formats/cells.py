"""The cells of one column as text, and errors that name a cell."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hornbeam._engine import F64, Array, HornbeamError, Mask, normalised
from hornbeam._tabular.spellings import missing_markers, missing_number

TOO_LARGE = "A value must be finite and within ±3.4e38: correct it, or leave it out."


class CellError(HornbeamError):
    """A cell that keeps its column from being read. `reason` is whole sentences, with a remedy."""

    def __init__(self, cell: str, row: int, reason: str, count: int = 1) -> None:
        self.finding = f"holds {cell[:60]!r} in row {row + 1:,}"
        if count > 1:
            self.finding += f" (and {count - 1:,} more like it)"
        self.row, self.reason = row, reason
        super().__init__(f"{self.finding}. {reason}")


class AmbiguousCellError(CellError):
    """A cell with two readings, between which no other cell of its column decides."""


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

    def error(self, chosen: Mask, reason: str, kind: type[CellError] = CellError) -> CellError:
        """An error that shows the first row with one of the chosen texts."""
        row = int(chosen[self.codes].argmax())
        return kind(self.texts[self.codes[row]], row, reason, self.count_rows(chosen))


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
