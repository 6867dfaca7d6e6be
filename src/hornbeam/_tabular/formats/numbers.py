"""Parsing numbers as people write them: with thousands marks, currencies and percent signs.

A cell is read twice, with a point and with a comma as its decimal mark. Most fit only one reading,
and so prove their column's mark. `1,250` fits both, and is settled by other cells or refused.
Cells that differ only in their digits share a number format, which is worked out once.
"""

import functools
import math
import re
import unicodedata
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from hornbeam._engine import F64, Array
from hornbeam._tabular.formats.cells import AmbiguousCellError, Cells
from hornbeam._tabular.spellings import BOOLEANS

_FIGURES = re.compile(r"(\D*?)((?:\d[\d.,' ]*\d|\d|(?<![^\W\d])[.,]\d+)[.,]?)([eE][-+]?\d+)?(\D*)")
_GROUPED = r"\d*|[1-9]\d{0,2}(?P<mark>[%s' ])\d{3}(?:(?P=mark)\d{3})*|[1-9]\d?(?:%s\d\d)+%s\d{3}"
# By decimal mark: the whole part, in groups of three or in Indian lakhs, and then the fraction.
_NUMBER = {
    mark: re.compile(rf"(?:{_GROUPED % ((other,) * 3)})(?:[{mark}]\d*)?")
    for mark, other in ((".", ","), (",", r"\."))
}
_ONES = str.maketrans("23456789", "1" * 8)  # Zeros stay, since `0,250` has no thousands mark.
_CURRENCY_NAMES = {
    *("AED", "ARS", "AUD", "BRL", "CAD", "CHF", "CLP", "CNY", "COP", "CZK", "DKK", "EGP", "EUR"),
    *("GBP", "HKD", "HUF", "IDR", "ILS", "INR", "ISK", "JPY", "KES", "KRW", "MXN", "MYR", "NGN"),
    *("NOK", "NZD", "PHP", "PKR", "PLN", "RMB", "RON", "RUB", "SAR", "SEK", "SGD", "THB", "TRY"),
    *("TWD", "UAH", "USD", "VND", "ZAR", "kr", "kr.", "Fr.", "Ft", "Kč", "lei", "Rp", "Rs", "Rs."),
    *("zł", "円", "元", "원"),
}
_DECIMAL_POINT_CURRENCIES = {"$", "US$", "USD", "£", "GBP", "¥", "JPY", "CNY", "₹", "INR"}
_ROUND_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d\d0")
_SAMPLED_CELLS = 2000
_CONSENSUS = 0.9

AMBIGUOUS = (
    "Nothing shows whether that mark starts the decimals or groups the thousands. Name the file's "
    "decimal mark with --decimal ',' or --decimal '.'."
)


class Numbers(NamedTuple):
    """The values of a column's texts, and how they were written."""

    values: F64
    unit: str = ""
    decimal: str | None = None  # Their decimal mark, if it matters.
    is_assumed: bool = False  # Whether the other one would fit too.
    is_grouped: bool = False  # Whether the other one groups their thousands.


class DecimalMark(NamedTuple):
    """What a file says of its decimal mark, for the columns whose own cells leave it open."""

    mark: str | None = None
    is_given: bool = False  # By the user, and not detected.
    sep: str | None = None
    is_doubtful: bool = False  # Whether there are signs that a point may group thousands.

    @property
    def assumed(self) -> str | None:
        """The mark that a plain number is read with."""
        return self.mark or (None if self.is_doubtful else ".")

    def of_plain(self, values: F64) -> Numbers:
        """Plain numbers that were read with the `assumed` mark."""
        if self.mark is None and (np.floor(values) < values).any():
            return Numbers(values, decimal=".", is_assumed=True)
        return Numbers(values, decimal=self.mark)

    def with_hint(self, mark: str | None) -> "DecimalMark":
        """For a column that had `mark` in other rows, which settles what this file leaves open.

        Where the file suggests the other mark, it may have been saved anew, and the doubt stays.
        """
        if self.is_given or mark in (None, self.mark):
            return self
        suggests_other = self.sep in (None, ",") if mark == "," else self.is_doubtful
        if self.mark or suggests_other:
            return self._replace(mark=None, is_doubtful=True)
        return self._replace(mark=mark)


class _NumberFormat(NamedTuple):
    """How a cell is written."""

    marks: str = ""  # The decimal marks under which it is a number.
    figures: slice = slice(0)  # Where those are in the cell, with any exponent.
    sign: int = 1
    unit: str = ""


def other_mark(mark: str) -> str:
    """The comma for the point, and the reverse."""
    return "," if mark == "." else "."


def detect_decimal_mark(rows: Sequence[Sequence[str]], sep: str) -> DecimalMark:
    """The mark that nearly all the decisive cells of a file's first rows prove, if there is one."""
    marked = [cell.strip() for row in rows for cell in row if "." in cell or "," in cell]
    marks = [_format_of(cell).marks for cell in marked[:: 1 + len(marked) // _SAMPLED_CELLS]]
    points, commas = marks.count("."), marks.count(",")
    if max(points, commas) > _CONSENSUS * (points + commas):
        return DecimalMark("." if points > commas else ",", sep=sep)
    # Files with decimal commas are mostly separated by semicolons, and never by commas. And no
    # program writes the fractions `1.250` and `980` in one column.
    is_doubtful = sep == ";" or (
        sep != ","
        and any(
            any(map(_ROUND_THOUSANDS.fullmatch, cells)) and any(map(str.isdecimal, cells))
            for cells in zip_longest(*rows, fillvalue="")
        )
    )
    return DecimalMark(sep=sep, is_doubtful=is_doubtful)


def parse_plain(texts: Array, decimal: DecimalMark) -> F64 | None:
    """The values of texts that are all bare numbers, true, false or missing. Otherwise None."""
    joined = "".join(texts)
    # Python reads the code 2024_01 as 202401.
    if "_" in joined or ("." in joined and decimal.assumed != "."):
        return None
    if decimal.assumed == ",":
        texts = np.array([each.replace(",", ".") for each in texts], object)
    try:
        return np.array([float(BOOLEANS.get(each.upper(), each) or "nan") for each in texts])
    except ValueError:
        return None


class NumberParser:
    """Reads one column of text as numbers."""

    def __init__(self, cells: Cells) -> None:
        texts = list(map(_in_plain_signs, cells.texts))
        formats = [_number_format(text.translate(_ONES)) for text in texts]
        self._cells, self._units = cells, np.array([each.unit for each in formats], object)
        self._figures = "".join(x[each.figures] for x, each in zip(texts, formats, strict=True))
        self._values = {mark: _values(texts, formats, mark) for mark in ".,"}
        self._fits = {mark: ~np.isnan(values) for mark, values in self._values.items()}

    def parse(self, decimal: DecimalMark, word_advice: str) -> Numbers:
        """Each text's value. `word_advice` ends the error for a word."""
        cells = self._cells
        if (words := cells.filled & ~(self._fits["."] | self._fits[","])).any():
            raise cells.error(words, f"That is not a number. {word_advice}")
        unit = self._common_unit()
        proven = decimal.mark if decimal.is_given else self._proven_mark()
        mark = proven or self._settled_mark(decimal, unit)
        if (misfits := cells.filled & ~self._fits[mark]).any():
            raise cells.error(
                misfits, f"That is not a number with the decimal mark {mark!r}. Correct the cell."
            )
        if not {".", ","} & set(self._figures):
            return Numbers(self._values[mark], unit, decimal.mark)
        is_grouped = other_mark(mark) in self._figures
        return Numbers(self._values[mark], unit, mark, proven is None, is_grouped)

    def _common_unit(self) -> str:
        """The column's currency or percent sign. Amounts may go without one, but not rates."""
        units, cells = self._units, self._cells
        unit = max(
            sorted(set(units) - {""}), key=lambda x: cells.count_rows(units == x), default=""
        )
        others = (units != unit) & cells.filled
        if unit == "%":
            others &= self._values["."] != 0
        else:
            others &= units != ""
        if others.any():
            raise cells.error(others, f"Other cells are in {unit}. Give them all the same unit.")
        return str(unit)

    def _proven_mark(self) -> str | None:
        points, commas = (self._cells.count_rows(self._fits[mark]) for mark in ".,")
        if (self._fits["."] == self._fits[","]).all():
            return None
        return "." if points >= commas else ","

    def _settled_mark(self, decimal: DecimalMark, unit: str) -> str:
        """The mark for a column in which every cell fits both readings."""
        point, comma = self._values["."], self._values[","]
        doubtful = self._cells.filled & (point != comma)
        has_point, has_comma = (abs(point) < abs(comma)).any(), (abs(point) > abs(comma)).any()
        if not doubtful.any():
            return "."
        mark = decimal.mark
        if has_point and has_comma:
            mark = None
        elif unit in ("", "%"):
            mark = mark or (decimal.assumed if has_point else None)
        else:
            if mark is None and (unit in _DECIMAL_POINT_CURRENCIES or decimal.sep == ","):
                mark = "."
            # Money seldom has three decimals, and then in every cell, as the prices of fuel do.
            is_fuel = unit in _DECIMAL_POINT_CURRENCIES and (doubtful == self._cells.filled).all()
            if mark == ("." if has_point else ",") and not (has_point and is_fuel):
                mark = None
        if mark is None:
            raise self._cells.error(doubtful, AMBIGUOUS, AmbiguousCellError)
        return mark


def is_number(text: str) -> bool:
    """Whether a text is a number under either decimal mark."""
    return bool(_format_of(text).marks)


def has_words(cells: Cells, share: float) -> bool:
    """Whether over that share of the filled rows are no number. It stops once that is settled."""
    counts = np.bincount(cells.codes)[cells.filled].tolist()
    limit, words, unread = share * sum(counts), 0, sum(counts)
    for text, count in zip(cells.texts[cells.filled], counts, strict=True):
        unread -= count
        if text.upper() in BOOLEANS or not is_number(text):  # As in True, False and Unknown.
            words += count
        if words > limit or words + unread <= limit:
            break
    return words > limit


def _format_of(text: str) -> _NumberFormat:
    return _number_format(_in_plain_signs(text).translate(_ONES))


def _in_plain_signs(text: str) -> str:
    if not text.isascii():  # Full-width forms, no-break spaces and typographic signs.
        text = unicodedata.normalize("NFKC", text)
        text = text.replace("\u2212", "-").replace("\u2013", "-").replace("\u2019", "'")
    return BOOLEANS.get(text.upper(), text)


def _values(texts: list[str], formats: list[_NumberFormat], mark: str) -> F64:
    """Each text's value under a decimal mark, or NaN where it does not fit."""
    values, thousands = [], other_mark(mark)
    for text, (marks, figures, sign, _) in zip(texts, formats, strict=True):
        if mark in marks:
            plain = text[figures].replace(thousands, "").replace("'", "").replace(" ", "")
            values.append(sign * float(plain.replace(mark, ".") or 0))
        else:
            values.append(math.nan)
    return np.array(values)


@functools.lru_cache(maxsize=4096)
def _number_format(text: str) -> _NumberFormat:
    parts = _FIGURES.fullmatch(text)
    if parts is None:
        return _format_without_digits(text.replace(" ", ""))
    before, figures, _, after = parts.groups("")
    place = slice(len(before), len(text) - len(after))
    if figures[-1] in ".,":  # The dash of `5,-` stands for no cents, and is no minus sign.
        after = after.lstrip("-")
    if (affixes := _read_affixes(before, after)) is None:
        return _NumberFormat()
    marks = "".join(mark for mark in ".," if _NUMBER[mark].fullmatch(figures))
    return _NumberFormat(marks, place, *affixes)


def _format_without_digits(text: str) -> _NumberFormat:
    if re.fullmatch(r"[-+]?inf(inity)?", text, re.IGNORECASE | re.ASCII):
        return _NumberFormat(".,", slice(None))
    unit = text.strip("-")
    if len(text) == len(unit) + 1 and _is_currency(unit):  # The accounting format's zero: `$ -`.
        return _NumberFormat(".,", unit=unit)
    return _NumberFormat()


def _read_affixes(before: str, after: str) -> tuple[int, str] | None:
    """The sign and the unit that stand around some figures, or None if they are anything else."""
    # `PHP-7` is a code, and `PHP -7` an amount. Only the Swiss write an amount as `CHF-7`.
    if re.fullmatch(r"(?!CHF)[A-Z]{3}-", before):
        return None
    before, after = before.replace(" ", ""), after.replace(" ", "")
    signs = re.sub(r"[^-+()]", "", before), re.sub(r"[^-+()]", "", after)
    units = [each for each in (before.strip("-+("), after.strip("-)")) if each]
    if len(units) == 2 and units[1] in _CURRENCY_NAMES and _is_currency(units[0]):
        del units[0]  # As in `$5 USD`.
    if len(units) > 1 or (units and not (_is_currency(units[0]) or after.strip("-)") == "%")):
        return None
    unit = units[0] if units else ""
    if signs in (("", ""), ("+", "")):
        return 1, unit
    if signs in (("-", ""), ("", "-"), ("(", ")")):
        return -1, unit
    return None


def _is_currency(unit: str) -> bool:
    """Whether it is a known name, or a currency sign after at most three capitals, as in `US$`."""
    symbol = re.fullmatch(r"[A-Z]{0,3}(\W)", unit)
    return unit in _CURRENCY_NAMES or bool(symbol and unicodedata.category(symbol[1]) == "Sc")
