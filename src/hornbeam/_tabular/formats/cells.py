"""What a cell means: a number, a missing value or text. Most of it is SQL over `VIEW`."""

import math

import numpy as np
from numpy.typing import NDArray

from hornbeam._tabular.formats import sql

VIEW = "cells"
MISSING_MARKERS = ("", "NA", "N/A", "#N/A", "<NA>", "NAN", "NULL", "\\N", "?")
TOO_LARGE = "A value must be finite and within ±3.4e38: correct it, or leave it out."

_PADDING = " \t\n\u00a0\u202f\u3000"
_MINUS_SIGN = "\u2212"


def column(index: int) -> str:
    """Queries name a column by its position, so that no user's text is ever an identifier."""
    return f"c{index}"


def trimmed(cell: str) -> str:
    return f"trim({cell}::VARCHAR, {sql.literal(_PADDING)})"


def is_missing(cell: str, missing: str | None) -> str:
    markers = [sql.literal(marker) for marker in MISSING_MARKERS]
    if missing is not None and missing_number(missing) is None:
        markers.append(f"upper({trimmed(sql.literal(missing))})")
    return f"({cell} IS NULL OR upper({trimmed(cell)}) IN ({', '.join(markers)}))"


def text(cell: str, missing: str | None) -> str:
    return f"CASE WHEN {is_missing(cell, missing)} THEN '' ELSE nfc_normalize({trimmed(cell)}) END"


def number(cell: str, decimal: str | None, missing: str | None) -> str:
    """A cell of text as a number: NaN where it is missing, NULL where it is no number."""
    # Swapped, not replaced, so that a point among decimal commas is no number.
    text = f"translate({cell}::VARCHAR, ',.', '.,')" if decimal == "," else f"{cell}::VARCHAR"
    tidy = f"replace({trimmed(text)}, '{_MINUS_SIGN}', '-')"
    # DuckDB's cast skips underscores, and would make 202401 of the code 2024_01.
    return f"""CASE WHEN contains({cell}::VARCHAR, '_') AND NOT {is_missing(cell, missing)}
        THEN NULL ELSE coalesce(try_cast({text} AS DOUBLE), CASE
            WHEN {is_missing(cell, missing)} THEN 'nan'::DOUBLE
            WHEN upper({trimmed(cell)}) IN ('TRUE', 'FALSE') THEN {trimmed(cell)}::BOOLEAN::DOUBLE
            ELSE try_cast({tidy} AS DOUBLE) END) END"""


def proves_decimal_comma(cell: str) -> str:
    """True of 12,5 and 0,125, but not of 1,250, where the comma may mark thousands."""
    return (
        rf"(regexp_full_match({trimmed(cell)}, '[-+]?\d*,\d+([eE][-+]?\d+)?') AND NOT "
        rf"regexp_full_match({trimmed(cell)}, '[-+]?[1-9]\d{{0,2}},\d{{3}}'))"
    )


def is_formatted_number(cell: str) -> str:
    """True of 1,234.5, $12, 12 %, (3.5) and 3.5-, but not of the date 31.01.2024."""
    shape = r"[-+\x{2212}(\p{Sc}\pZ]*\p{Nd}[\p{Nd}.,'\x{2019}\x{ff0e}\pZ]*[-)%\p{Sc}]?"
    return (
        f"(regexp_full_match({trimmed(cell)}, {sql.literal(shape)}) AND NOT "
        rf"regexp_full_match({trimmed(cell)}, '\d{{1,4}}\.\d\d?\.\d{{1,4}}( .*)?'))"
    )


def missing_number(missing: str | None) -> float | None:
    """The user's missing value, where it is a number and not a word."""
    try:
        return None if missing is None else float(missing)
    except ValueError:
        return None


def blank_missing(values: NDArray[np.float64], missing: str | None) -> None:
    """Put NaN in place of the missing value, compared in float32 as the trees see it."""
    value = missing_number(missing)
    if value is not None:
        with np.errstate(over="ignore"):
            values[values.astype(np.float32) == np.float32(value)] = math.nan


def first_too_large(values: NDArray[np.float64]) -> int | None:
    with np.errstate(over="ignore"):
        too_large = np.isinf(values.astype(np.float32))
    return int(too_large.argmax()) if too_large.any() else None
