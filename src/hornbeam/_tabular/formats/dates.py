"""Dates and times of day, as numbers of days."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hornbeam._engine import HornbeamError
from hornbeam._tabular.formats.non_numeric import DATE

ISO = "ISO8601"
# With a year of two digits, figures alone leave the order open, so those need --date-format.
_DAYS = (
    *(mark.join([*order, "%Y"]) for mark in "/.-" for order in (["%d", "%m"], ["%m", "%d"])),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%d-%b-%Y", "%d-%b-%y"),
)
_TIMES = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p")
_FORMATS = (ISO, *_DAYS, *_TIMES, *(f"{day} {time}" for day in _DAYS for time in _TIMES))
_MAY_BE_DATE = re.compile(r"\d[-/.:]\d|\d[- ][A-Za-z]{3,9}[- ]\d\d|\d, \d{4}")
_SAMPLES = 9


class Dates(NamedTuple):
    days: NDArray[np.float64]  # NaN where a cell is missing.
    format: str

    def describe(self) -> str:
        origin = "1970-01-01 UTC" if has_date(self.format) else "midnight"
        return f"read as {'ISO 8601' if self.format == ISO else self.format}, in days from {origin}"


def check_format(given: str) -> None:
    try:
        _days(np.array(["0"], object), given)
    except (ValueError, re.error) as error:
        raise HornbeamError(f"the date format {given!r} is not valid: {error}.") from None
    if given != ISO and "%" not in given:
        raise HornbeamError(f"a date format looks like '%d/%m/%Y', not {given!r}.")


def read_dates(
    cells: NDArray[np.object_], column: str, preferred: str | None, required: bool
) -> Dates | None:
    """None if the cells are text. `column` names them in a message.

    `preferred` is one more format, which also settles a tie between day first and month first.
    """
    if preferred:  # It may come from a model file.
        check_format(preferred)
    filled = np.flatnonzero(cells != "")
    if not len(filled):
        return Dates(np.full(len(cells), np.nan), preferred or ISO)
    samples = cells[filled[np.linspace(0, len(filled) - 1, _SAMPLES).astype(int)]]
    formats = [preferred] if preferred else []
    if required or any(map(_MAY_BE_DATE.search, samples)):
        formats += _FORMATS
    readings = {
        each: _days(cells, each) for each in formats if np.isfinite(_days(samples, each)).any()
    }
    counts = {each: np.isfinite(days).sum() for each, days in readings.items()}
    most = max(counts.values(), default=0)
    remedy = "" if required else " If the column is not dates, name it with --category."
    if 2 * most <= len(filled):
        if not required and 2 * sum(bool(DATE.fullmatch(each)) for each in samples) < _SAMPLES:
            return None
        if all(each.replace(".", "", 1).isdecimal() for each in samples):
            remedy += " If these are a spreadsheet's day numbers, save them formatted as dates."
        raise HornbeamError(
            f"{column} holds {samples[0][:60]!r} in row {filled[0] + 1:,}, and no known format of "
            f"dates fits it all. Give one, such as --date-format '%d/%m/%y'.{remedy}"
        )
    best, *rivals = (each for each, count in counts.items() if count == most)
    days = readings[best]
    for row in filled[np.isnan(days[filled])][:1]:
        raise HornbeamError(
            f"{column} holds {cells[row][:60]!r} in row {row + 1:,}, which is not a date like the "
            f"others. Correct the cell, or empty it.{remedy}"
        )
    for rival in () if best == preferred else rivals:
        for row in filled[readings[rival][filled] != days[filled]][:1]:
            raise HornbeamError(
                f"{column} holds {cells[row]!r} in row {row + 1:,}, and no cell shows whether the "
                f"day or the month is first. Pass --date-format '{best}' or '{rival}'."
            )
    return Dates(days, best)


def has_date(spelling: str) -> bool:
    return spelling == ISO or "%y" in spelling.lower()


def _days(cells: NDArray[np.object_], spelling: str) -> NDArray[np.float64]:
    # pandas takes these two words for the present, in any format.
    cells = np.where(np.isin(cells, ["now", "today"]), "", cells)
    times = pd.to_datetime(cells, format=spelling, errors="coerce", utc=True)
    origin = pd.Timestamp(1970 if has_date(spelling) else 1900, 1, 1, tz="UTC")
    return np.asarray((times - origin) / pd.Timedelta(days=1), np.float64)
