"""Warnings of what reads without an error but is likely a mistake, each given once."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from hornbeam._engine import holding_warnings, listed, warn
from hornbeam._tabular.formats import ColumnType, Table, TypedColumn
from hornbeam._tabular.formats.numbers import is_number

_NUMBER_WITH_UNIT = re.compile(r"([^\d\s]{1,4} |\W)?[-+]?\d[\d.,]*( ?[^\d\s]{1,8})?")
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_FAR_AHEAD = np.datetime64("2040")  # `strptime` takes years up to 68 for this century's.
_FEW_CATEGORIES = 20
_FEWEST_SUMMED_ROWS = 5


class WarningFilter:
    """Of the warnings about many chunks, passes the first of each kind for each column."""

    def __init__(self) -> None:
        self._seen: set[tuple[str, ...]] = set()

    def warn(self, message: str, source: str) -> None:
        """Issue a warning about the file `source`, unless one like it has come before."""
        general = message.replace(f"'{source}'", "")
        wording = re.sub(r"and [\d,]+ more|[\d,\s]", "", _QUOTED.sub("", general))
        if (key := (wording, *_QUOTED.findall(general)[:1])) not in self._seen:
            self._seen.add(key)
            warn(message)

    @contextmanager
    def applied(self, source: str) -> Iterator[None]:
        """Filter the warnings of the block."""
        held: list[str] = []
        try:
            with holding_warnings() as held:
                yield
        finally:
            for message in held:
                self.warn(message, source)


def look_alikes(names: Iterable[str]) -> list[str]:
    """The names that differ from another only in letter case, spaces or a last full stop."""
    spellings = defaultdict(list)
    for name in names:
        words = unicodedata.normalize("NFKC", name).casefold().rstrip(".").split()
        spellings[tuple(words)].append(name)
    return [name for group in spellings.values() if len(group) > 1 for name in group]


def warn_of_doubtful_text(
    source: str, names: Sequence[str], asked: Sequence[ColumnType], found: Sequence[TypedColumn]
) -> None:
    """Warn of each column that was inferred to be text, but has signs of being something else."""
    for name, wanted, column in zip(names, asked, found, strict=True):
        is_inferred_text = wanted.name == "infer" and column.type.name == "text"
        if is_inferred_text and (doubt := _doubt(column.values)):
            warn(f"column {name!r} of '{source}' is taken as categories, but {doubt}")


def _doubt(column: Any) -> str | None:
    texts = column.categories.tolist()
    counts = np.bincount(column.codes[column.codes >= 0], minlength=len(texts))
    if numbers := counts[list(map(is_number, texts))].sum():
        return f"{numbers:,} of its cells are numbers. If a word means 'no value', pass --missing."
    if len(texts) > _FEW_CATEGORIES:
        if np.mean([bool(_NUMBER_WITH_UNIT.fullmatch(each)) for each in texts]) > 0.5:
            return f"cells such as {texts[0][:60]!r} look like numbers. If so, remove the units."
        if len(texts) > 0.9 * counts.sum():
            return "its cells rarely repeat. If they are names or ids, leave it out with --ignore."
    if alike := look_alikes(texts):
        return f"{listed(alike)} look alike, and are kept apart. Check their spelling."
    return None


def warn_of_codes(table: Table, positions: Sequence[int], found: Sequence[TypedColumn]) -> None:
    """Warn of whole numbers that a file types as text, as it does ids and pandas' categories."""
    codes = [
        table.header.names[position]
        for position, (values, column_type) in zip(positions, found, strict=True)
        if column_type.name == "number"
        and not column_type.unit
        and table.is_typed_as_text(position)
        and not (np.floor(values) < values).any()
        and np.nanmax(values) - np.nanmin(values) > 1
    ]
    if codes:
        warn(
            f"'{table.source}' stores {listed(codes)} as text, which is read as numbers. If those "
            "are codes, name each column with --category."
        )


def warn_of_empty_files(names: list[str]) -> None:
    """Warn of the files of a folder that have no rows. One may be a download that failed."""
    if names:
        warn(f"passed over {len(names):,} file(s) with no rows: {listed(names)}.")


def warn_of_short_years(source: str, names: Sequence[str], found: Sequence[TypedColumn]) -> None:
    """Warn of years in two digits that are read as far ahead, as those of most births would be."""
    for name, (values, column_type) in zip(names, found, strict=True):
        has_short_years = column_type.name == "date" and "%y" in (column_type.date_format or "")
        if has_short_years and (is_far := values >= _FAR_AHEAD).any():
            year = values[is_far].max().astype("datetime64[Y]").item().year
            warn(
                f"column {name!r} of '{source}' has years in two digits, and {year % 100} is read "
                f"as {year}. If it means {year - 100}, save the years with four digits."
            )


def warn_of_totals(source: str, columns: Sequence[TypedColumn]) -> None:
    """Warn if the last row's numbers are the sums of those above."""
    numbers = [each.values for each in columns if each.type.name == "number"]
    pairs = [(each[:-1], each[-1]) for each in numbers if not np.isnan(each[-1:]).all()]
    if not pairs or len(numbers[0]) <= _FEWEST_SUMMED_ROWS:
        return
    add_up = all(np.isclose(np.nansum(above), last, rtol=1e-4) for above, last in pairs)
    # Columns that are mostly zeros add up by chance. A real total also outgrows its parts.
    if add_up and any((np.nan_to_num(abs(above)) < abs(last)).all() for above, last in pairs):
        warn(f"the last row of '{source}' is the sum of the others. Delete a totals row.")
