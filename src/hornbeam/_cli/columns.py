"""Features of three kinds: numbers, categories and dates."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hornbeam._cli.messages import note
from hornbeam._engine import F64, Array, HornbeamError, warn
from hornbeam._tabular.formats import Table, listed, missing_number

_NUMBER_WITH_UNIT = re.compile(r"([^\d\s]{1,4} )?[-+]?\d[\d.,]*( ?[^\d\s]{1,8})?")
_FEW_CATEGORIES = 20


@dataclass(frozen=True)
class Kinds:
    """The features that are not plain numbers, by their positions."""

    named: frozenset[int] = frozenset()  # Categories that go by their text.
    numbered: frozenset[int] = frozenset()  # Categories that are whole numbers.
    dates: dict[int, str] = field(default_factory=dict)  # The format of each.


def discover(
    table: Table,
    columns: Sequence[int],
    missing: str | None,
    date_format: str | None,
    categories: Sequence[int],
) -> tuple[Kinds, Any]:
    """A training file's kinds and values. `categories` are the columns that the user named so."""
    free = [index for index in columns if index not in categories]
    numbers, text = table.numbers_or_text(free, missing, " To use it as text, pass --category COL.")
    if date_format is None and not text and not categories:
        return Kinds(), numbers
    values, feature_of = dict(zip(free, numbers.T, strict=True)), columns.index
    named, numbered, dates = set(), set(), {}
    for index, cells in _texts(table, [*text, *categories], missing).items():
        found = None if index in categories else _dates(table, index, cells, date_format, False)
        if found:
            values[index], dates[feature_of(index)] = found
        elif index in categories and (whole := _whole_numbers(table, index, missing)) is not None:
            values[index] = _categorical(whole)
            numbered.add(feature_of(index))
        else:
            values[index] = _categorical(cells)
            named.add(feature_of(index))
            if index in text:
                _warn_of_doubts(table, index, values[index], text[index])
    if date_format and not dates:
        warn(f"--date-format has no effect: no column of '{table.source}' holds such dates.")
    if coded := [columns[feature] for feature in sorted(named | numbered)]:
        note(f"Categories: {listed([table.header.names[index] for index in coded])}.")
    return Kinds(frozenset(named), frozenset(numbered), dates), _frame(columns, values)


def read_known(
    table: Table, columns: Sequence[int], kinds: Kinds, missing: str | None, date_format: str | None
) -> Any:
    """The values of a model's features: an array, or a frame where some are not numbers."""
    if date_format and not kinds.dates:
        warn("--date-format has no effect: the model has no dates.")
    if kinds == Kinds():
        return table.numbers(columns, missing)
    text = [columns[feature] for feature in sorted({*kinds.named, *kinds.dates})]
    plain = [index for index in columns if index not in text]
    values = dict(zip(plain, table.numbers(plain, missing).T, strict=True))
    values |= _texts(table, text, missing)
    for feature, index in enumerate(columns):
        if feature in kinds.dates:
            preferred = date_format or kinds.dates[feature]
            values[index], _ = _dates(table, index, values[index], preferred, True)
        elif feature in kinds.numbered and not _are_whole(values[index]):
            raise HornbeamError(
                f"{table.describe(index)} holds fractions, but its categories are whole numbers."
            )
        elif feature in kinds.numbered or feature in kinds.named:
            values[index] = _categorical(values[index])
    return _frame(columns, values)


def look_alikes(names: Iterable[str]) -> list[str]:
    """The names that differ from another only in letter case, spaces or a last full stop."""
    spellings = defaultdict(list)
    for name in names:
        words = unicodedata.normalize("NFKC", name).casefold().rstrip(".").split()
        spellings[tuple(words)].append(name)
    return [name for group in spellings.values() if len(group) > 1 for name in group]


def _texts(table: Table, columns: Sequence[int], missing: str | None) -> dict[int, Any]:
    texts = dict(zip(columns, table.texts(columns, missing), strict=True))
    if (number := missing_number(missing)) is not None:
        spellings = [str(missing), repr(number), repr(number).removesuffix(".0")]
        for cells in texts.values():
            cells[np.isin(cells, spellings)] = ""
    return texts


def _dates(table: Table, index: int, cells: Array, preferred: str | None, required: bool) -> Any:
    from hornbeam._tabular.formats.dates import read_dates

    if dates := read_dates(cells, table.describe(index), preferred, required):
        note(f"Dates: {table.describe(index)} is {dates.describe()}.")
    return dates


def _are_whole(numbers: F64) -> bool:
    return bool((np.isnan(numbers) | ((numbers % 1 == 0) & (abs(numbers) < 2**53))).all())


def _whole_numbers(table: Table, index: int, missing: str | None) -> F64 | None:
    """As numbers, 7 and 7.0 are one category, however a later file spells it."""
    try:
        numbers = table.numbers([index], missing)[:, 0]
    except HornbeamError:
        return None
    return numbers if _are_whole(numbers) else None


def _categorical(cells: Array) -> Any:
    import pandas as pd

    return pd.Categorical(np.where(cells == "", None, cells) if cells.dtype == object else cells)  # type: ignore[call-overload]


def _frame(columns: Sequence[int], values: dict[int, Any]) -> Any:
    import pandas as pd

    return pd.DataFrame({feature: values[index] for feature, index in enumerate(columns)})


def _warn_of_doubts(table: Table, index: int, column: Any, numbers: int) -> None:
    """Signs that a column of text is something else. `numbers` of its cells are numbers."""
    names, rows = column.categories.tolist(), np.count_nonzero(column.codes >= 0)
    has_many = len(names) > _FEW_CATEGORIES
    if numbers:
        doubt = f"{numbers:,} of its cells are numbers. If a word means 'no value', pass --missing."
    elif has_many and np.mean([bool(_NUMBER_WITH_UNIT.fullmatch(each)) for each in names]) > 0.5:
        doubt = f"cells such as {names[0][:60]!r} look like numbers. If so, remove the units."
    elif has_many and len(names) > 0.9 * rows:
        doubt = "its cells rarely repeat. If they are names or ids, leave it out with --ignore."
    elif alike := look_alikes(names):
        doubt = f"{listed(alike)} look alike, and are kept apart. Check their spelling."
    else:
        return
    warn(f"{table.describe(index)} is taken as categories, but {doubt}")
