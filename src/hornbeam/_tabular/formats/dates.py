"""Parsing dates, timestamps and times of day, in one format for each column."""

import datetime
import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hornbeam._engine import Array, HornbeamError
from hornbeam._tabular.formats.cells import AmbiguousCellError, CellError, Cells

ISO = "ISO8601"
# With a year of two digits, figures alone leave the order open, so those need --date-format.
_DAYS = (
    *(mark.join([*order, "%Y"]) for mark in "/.-" for order in (["%d", "%m"], ["%m", "%d"])),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"),
    *("%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%a, %d %b %Y", "%A, %B %d, %Y", "%Y-%m-%d", "%Y/%m/%d"),
    *("%d%b%y", "%d. %m. %Y", "%Y年%m月%d日"),
)
_SHORT_MONTH = "%b-%y"  # How spreadsheets show a month.
_QUARTER = "%YQ%q"  # As pandas writes it. `strptime` has no such directive.
_MONTHS = (
    *(f"{month}{mark}%Y" for month in ("%b", "%B") for mark in "- /"),
    *("%Y-%b", "%Y %b", "%Y %B", "%m/%Y", "%m-%Y", _SHORT_MONTH, "%B-%y", "%b%Y", "%Ym%m"),
)
_LIKE_CODES = (_QUARTER, "%b%Y", "%Ym%m", "%d%b%y")  # These are dates only if all cells are.
_TIMES = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p")
_FORMATS = (
    *(*_DAYS, *_MONTHS, *_TIMES),
    *(f"{day}{mark}{time}" for day in _DAYS for mark in (" ", ", ") for time in _TIMES),
    *(f"{day}:%H:%M:%S{fraction}" for day in ("%d%b%Y", "%d%b%y") for fraction in ("", ".%f")),
    *(f"{day} %I.%M.%S.%f %p" for day in ("%d-%b-%Y", "%d-%b-%y")),  # Oracle's, after SAS's.
)

_MAY_BE_ISO = re.compile(r"\d{4}[-/.]\d|\d{8}T")
_DATE_LIKE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}([ T].*)?|\d{1,2}:\d\d.*")
_MONTH_FIRST = re.compile(r"\d\d?[-/.](1[3-9]|[23]\d)[-/.]")
_SHOWS_ORDER = re.compile(r"(\d\d?[-/.])?(1[3-9]|[23]\d)[-/.]")
_IN_UTC = re.compile(r"(.*\d(?: [AP]M)?) ?(?:UTC|GMT|Z)", re.IGNORECASE)
# An offset needs a date, since `09:00-17:00` is a span of hours.
_WITH_OFFSET = re.compile(
    r"(.*\d[ T]\d\d?:[\d:.]+(?: [AP]M)?) ?(?:UTC|GMT)?([-+])(\d\d?):?(\d\d)?(?: UTC| GMT)?"
)
_YEAR_AND_QUARTER = re.compile(r"((?:19|20)\d\d)[- ]?[Qq]([1-4])")
_NANOSECONDS = re.compile(r"(?<=:\d\d\.\d{6})\d+")  # With them, pandas' range ends in 2262.
_SEPT = re.compile(r"\bSept\b", re.IGNORECASE)  # As British spreadsheets shorten September.
_MAY_NEED_RETRY = re.compile(r"UTC|GMT|Z|:[\d:. APM]*[-+]|SEPT(?!EMBER)|\.\d{7}")
_LETTERS, _DIGITS = re.compile(r"[^\W\d]+"), re.compile(r"\d+")
_YEAR = re.compile(r"(?<!\d)(?<!:\d\d\.)(1[5-9]|2[01])\d\d(?!\d)")
_PRESENT = {"now", "today"}  # As pandas takes them, in any format.
_SAMPLES = 9
_FEW_TEXTS = 200  # pandas takes as long to begin a call as to parse so many.


class Dates(NamedTuple):
    """Dates as `datetime64[us]` in UTC, or times of day as `timedelta64[us]`, and their format."""

    values: Array
    format: str


def has_date(date_format: str) -> bool:
    """Whether a format is that of a date, and not of a time of day alone."""
    return date_format == ISO or "%y" in date_format.lower()


def in_other_order(date_format: str) -> str:
    """The format with its leading day and month swapped, if it has those in figures."""
    return re.sub(r"^(%[dm])([-/.])(%[dm])", r"\3\2\1", date_format)


def shows_order(cells: Cells, date_format: str) -> bool:
    """Whether the format, or else some cell that fits it, shows which figures are the day."""
    return in_other_order(date_format) == date_format or any(map(_SHOWS_ORDER.match, cells.texts))


def check_format(date_format: str) -> None:
    """Raise unless it is a format in the notation of `strptime`, or `ISO`."""
    try:
        _parse(np.array(["0"], object), date_format)
    except (ValueError, re.error) as error:
        raise HornbeamError(f"the date format {date_format!r} is not valid: {error}.") from None
    if date_format != ISO and "%" not in date_format:
        raise HornbeamError(f"a date format looks like '%d/%m/%Y', not {date_format!r}.")


def parse_dates(texts: Array, column: str, preferred_format: str | None) -> Dates:
    """Parse a frame's column of text, which must be dates or times. `column` names it in errors."""
    if preferred_format:  # It comes from a model file.
        check_format(preferred_format)
    try:
        dates = dates_in(Cells.of(texts), preferred_format, required=True)
    except CellError as error:
        remedy = "In Python, convert the column with pandas.to_datetime."
        raise HornbeamError(f"{column} {error} {remedy}") from None
    assert dates is not None
    return dates


def dates_in(cells: Cells, preferred: str | None, required: bool) -> Dates | None:
    """A column's dates or times, row by row. Unless they are `required`, None if it is other text.

    `preferred` is one more format, which also settles a tie between day first and month first.
    """
    filled, rows = cells.texts[cells.filled], cells.count_rows(cells.filled)
    best, most = preferred or ISO, 0
    values = np.full(len(cells.texts), np.datetime64("NaT", "us"))
    if not rows:
        return _dates(cells, values, best)
    samples = filled[sorted({(len(filled) - 1) * at // (_SAMPLES - 1) for at in range(_SAMPLES)})]
    for date_format in _candidate_formats(samples, preferred, required):
        if len(filled) > _FEW_TEXTS and np.isnat(_parse(samples, date_format)).all():
            continue
        parsed = _parse(cells.texts, date_format)
        if (count := cells.count_rows(~np.isnat(parsed))) > most:
            best, most, values = date_format, count, parsed
        if most == rows:
            if best != preferred:
                _require_unambiguous(cells, best, values)
            return _dates(cells, values, best)
    remedy = "" if required else " If the column is not dates, name it with --category."
    if best in _LIKE_CODES and not required:
        return None
    if 2 * most > rows:
        reason = "That is not a date like the others. Correct the cell, or empty it."
        reason += " If it means 'no value', name it with --missing."
        raise cells.error(cells.filled & np.isnat(values), reason + remedy)
    if not required and 2 * sum(bool(_DATE_LIKE.fullmatch(x)) for x in samples) < len(samples):
        return None
    if all(each.replace(".", "", 1).isdecimal() for each in samples):
        remedy += " If these are a spreadsheet's day numbers, save them formatted as dates."
    reason = "No known format of dates fits it all. Give one, such as --date-format '%d/%m/%y'."
    raise cells.error(cells.filled, reason + remedy)


def _require_unambiguous(cells: Cells, best: str, values: Array) -> None:
    if not shows_order(cells, best):
        rival = in_other_order(best)
        differing = cells.filled & (_parse(cells.texts, rival) != values)
        if differing.any():
            raise cells.error(
                differing,
                "No cell shows whether the day or the month is first. Pass --date-format "
                f"'{best}' or '{rival}'.",
                AmbiguousCellError,
            )
    if best.lower() == _SHORT_MONTH:
        years = (values[cells.filled].astype("datetime64[Y]").astype(int) + 1970) % 100
        if years.min() >= 1 and 28 <= years.max() <= 31:
            raise cells.error(
                cells.filled,
                "Its numbers may be years, or days of the month. If they are years, pass "
                f"--date-format '{best}'. If not, name the column with --category.",
                AmbiguousCellError,
            )


def _dates(cells: Cells, values: Array, date_format: str) -> Dates:
    if not has_date(date_format):
        values = values - np.datetime64("1900-01-01")  # The date that `strptime` fills in.
    return Dates(values[cells.codes], date_format)


def _candidate_formats(samples: Array, preferred: str | None, required: bool) -> Iterator[str]:
    """The formats that are worth a try, the likeliest first."""
    if preferred:
        yield preferred
    if required or any(map(_MAY_BE_ISO.match, samples)):
        yield ISO
    if any(map(_YEAR_AND_QUARTER.fullmatch, samples)):
        yield _QUARTER
    shapes = dict.fromkeys(_shapes(_split_zone(each)[0] for each in samples))
    formats = [each for shape in shapes for each in _formats_by_shape().get(shape, ())]
    if any(map(_MONTH_FIRST.match, samples)):
        formats.sort(key=lambda each: each.startswith("%d"))
    yield from formats


def _shapes(texts: Iterable[str]) -> list[str]:
    """Each text's layout of words, years, other numbers and marks: `a-Y` for `Mar-2018`."""
    lines = "\n".join(" ".join(text.split()) for text in texts)
    return _DIGITS.sub("9", _YEAR.sub("Y", _LETTERS.sub("a", lines))).split("\n")


@functools.cache
def _formats_by_shape() -> dict[str, list[str]]:
    moment, formats = datetime.datetime(2024, 1, 31, 13, 45, 30), defaultdict(list)
    # One directive at a time, since `strftime` may refuse characters that the locale lacks.
    examples = (re.sub("%.", lambda found: moment.strftime(found[0]), each) for each in _FORMATS)
    for each, shape in zip(_FORMATS, _shapes(examples), strict=True):
        formats[shape].append(each)
    return formats


def _split_zone(text: str) -> tuple[str, int]:
    """The text without its trailing `UTC` or offset, and how many minutes that is ahead of UTC."""
    if found := _WITH_OFFSET.fullmatch(text):
        local, sign, hours, minutes = found.groups("0")
        return local, int(f"{sign}{60 * int(hours) + int(minutes)}")
    found = _IN_UTC.fullmatch(text)
    return found[1] if found else text, 0


def _parse(texts: Array, date_format: str) -> Array:
    """Each text as a moment in UTC, or NaT. Any may end in a zone that the format leaves out."""
    if date_format == ISO:  # The usual zone of databases. pandas is slow to fail on it.
        texts = np.array([each.removesuffix(" UTC") for each in texts], object)
    if date_format == _QUARTER:
        found = map(_YEAR_AND_QUARTER.fullmatch, texts)
        months = [f"{each[1]}-{3 * int(each[2]) - 2}" if each else "" for each in found]
        return _to_datetimes(np.array(months, object), "%Y-%m")
    values = _to_datetimes(texts, date_format)
    failed = np.flatnonzero(np.isnat(values) & (texts != ""))
    if _MAY_NEED_RETRY.search("".join(texts[failed]).upper()):
        retried = (_NANOSECONDS.sub("", _SEPT.sub("Sep", each)) for each in texts[failed])
        local, minutes = zip(*map(_split_zone, retried), strict=True)
        offsets = np.array(minutes, "timedelta64[m]")
        values[failed] = _to_datetimes(np.array(local, object), date_format) - offsets
    return values


def _to_datetimes(texts: Array, date_format: str) -> Array:
    """Each text as a moment. Seconds may have a fraction or not, whatever the format says."""
    values = _strptime(texts, date_format)
    if "%S" in date_format and (failed := np.isnat(values) & (texts != "")).any():
        old, new = (".%f", "") if "%f" in date_format else ("%S", "%S.%f")
        values[failed] = _strptime(texts[failed], date_format.replace(old, new))
    return values


def _strptime(texts: Array, date_format: str) -> Array:
    import pandas as pd

    if not _PRESENT.isdisjoint(texts.tolist()):
        texts = np.where(np.isin(texts, list(_PRESENT)), "", texts)
    moments = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True, cache=False)
    values: Array = moments.to_numpy("datetime64[us]", copy=True)  # In UTC.
    return values
