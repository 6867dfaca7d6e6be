"""Columns: the values that a table has in one, what a model expects of it, and the conversion."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple, NoReturn

import numpy as np

from hornbeam._engine import F64, Array, HornbeamError, as_categories

Kind = Literal["number", "category", "date", "time", "duration", "empty"]
"""A date is in days from 1970 in UTC, a time in days from midnight, and a duration in days.

An empty column has no values, and so no type.
"""

FEATURE_TYPES = {"b": "i", "i": "int", "u": "int", "f": "float"}  # By NumPy's kind.
TEMPORAL = ("date", "time", "duration")

_INTEGER = re.compile(r"[-+]?[0-9]{1,19}")
_DAY = np.timedelta64(1, "D")
_EPOCH = np.datetime64(0, "D")
_CONTENTS = {
    "number": "numbers",
    "category": "categories or text",
    "date": "dates",
    "time": "times of day",
    "duration": "durations",
}


class ColumnData(NamedTuple):
    """One column of a table, as numbers."""

    name: str
    kind: Kind
    feature_type: str  # XGBoost's: "c" for categories, and "i", "int" or "float" for the rest.
    values: Array  # Numbers, days, or the codes of categories. A null is NaN.
    categories: Array | None = None
    ordered: bool = False
    unit: str | None = None  # For numbers that were parsed from text: their sign, or "".

    def decoded(self, by_code: Array, null: object = np.nan) -> Array:
        """Each row's entry in `by_code`, which has one for each category."""
        codes = np.nan_to_num(self.values, nan=len(by_code)).astype(np.intp)
        return np.asarray(np.append(by_code, np.array([null]))[codes])

    def without(self, marker: float | str | None) -> "ColumnData":
        """The column with nulls in place of a number, or of a word, that marks missing cells."""
        if marker is None:
            return self
        if self.categories is not None:
            is_marked = self.decoded(self.categories == marker, False)
        elif self.kind == "number" and not isinstance(marker, str):
            is_marked = self.values == marker
        else:
            return self
        if not is_marked.any():
            return self
        return self._replace(values=np.where(is_marked, np.nan, self.values))


@dataclass(frozen=True, eq=False)
class Column:
    """One input column of a model."""

    name: str
    kind: Kind = "number"
    categories: Array | None = None
    """Integers or text, in the order of their codes. None where training was given the codes."""

    ordered: bool = False
    is_boolean: bool = False  # Whether its numbers were true and false.

    def accepts(self, data: "ColumnData | Column") -> bool:
        """Whether a table's column needs no conversion to be this one."""
        kinds = {data.kind, self.kind}
        if kinds == {"category"}:
            return (
                self.categories is None
                or _is_text(self.categories)
                or not _is_text(data.categories)
            )
        if self.kind == "category" and data.kind == "number":
            return self.categories is None  # The numbers are codes.
        return len(kinds) == 1 or "empty" in kinds or kinds == {"time", "duration"}

    def convert(
        self,
        data: ColumnData,
        date_format: str | None = None,
        from_file: bool = False,
        decimal: str | None = None,
    ) -> ColumnData:
        """`data` as this kind of column: the very object, if it needs no change.

        Categories keep codes of their own, which `recode` then turns into the model's. If the
        model was trained `from_file`, `$1,250` and the category 7 are numbers, as they were there.
        `date_format` and `decimal` are that file's.
        """
        if self.accepts(data):
            return data
        if self.categories is not None and data.kind in ("number", "date", "time"):
            return self._match_categories(data, self.categories)
        if data.kind == "category" and np.isnan(data.values).all():
            return ColumnData(data.name, "empty", "float", data.values)
        texts = data.categories
        if from_file and self.kind == "number" and texts is not None and not _is_text(texts):
            return ColumnData(data.name, "number", "float", data.decoded(texts))
        if texts is None or not _is_text(texts):
            self._refuse(data)
        if self.kind in TEMPORAL:
            days = self._parse_times(data, texts, date_format)
            return ColumnData(data.name, self.kind, "float", days)
        if self.categories is not None and all(map(_INTEGER.fullmatch, texts)):
            integers = np.array(list(map(int, texts)))  # As floats, long ones would be rounded.
            return data._replace(categories=as_categories(integers, data.name))
        if from_file:
            return self.convert(self._parse_cells(data, texts, decimal))
        numbers = self._require_parsed(data, texts, numbers_in(texts))
        return self.convert(ColumnData(data.name, "number", "float", numbers))

    def _refuse(self, data: ColumnData, example: str = "") -> NoReturn:
        expected, remedy = {
            "number": ("is numeric", "Convert it to numbers, or mark such cells as missing."),
            "category": ("is categorical", "Give it the values that training had."),
            "date": ("holds dates", "Convert it, as with pandas.to_datetime."),
        }.get(self.kind, (f"holds {_CONTENTS[self.kind]}", "Convert it to that type."))
        raise HornbeamError(
            f"Column {data.name!r} {expected} in the model, but its type here is "
            f"{_CONTENTS[data.kind]}{example}. {remedy}"
        )

    def _require_parsed(self, data: ColumnData, texts: Array, values: F64) -> F64:
        """`values` has what each of `texts` says, or NaN. The result has one for each row."""
        is_wrong = data.decoded(np.isnan(values) & (texts != ""), False)
        if is_wrong.any():
            row = int(is_wrong.argmax())
            self._refuse(data, f" (row {row:,}: {texts[int(data.values[row])][:60]!r})")
        return data.decoded(values)

    def _parse_cells(self, data: ColumnData, texts: Array, decimal: str | None) -> ColumnData:
        """Text as numbers, read as a file's cells are."""
        from hornbeam._tabular.formats.cells import AmbiguousCellError, CellError
        from hornbeam._tabular.formats.column_types import ColumnType, from_text
        from hornbeam._tabular.formats.numbers import DecimalMark

        cells = data.decoded(texts, "")
        try:
            values, found = from_text(cells, ColumnType("number", decimal=decimal), DecimalMark())
        except AmbiguousCellError as error:
            raise HornbeamError(
                f"Column {data.name!r} holds {cells[error.row]!r} in row {error.row:,}, whose mark "
                "may start the decimals or group the thousands. Give the number that it stands for."
            ) from None
        except CellError as error:
            self._refuse(data, f" (row {error.row:,}: {cells[error.row][:60]!r})")
        unit = None if np.isnan(values).all() else found.unit
        return ColumnData(data.name, "number", "float", values, unit=unit)

    def _parse_times(self, data: ColumnData, texts: Array, date_format: str | None) -> F64:
        import pandas as pd

        from hornbeam._tabular.formats.dates import has_date, parse_dates

        if self.kind == "duration":
            lengths = days_of(pd.to_timedelta(texts, errors="coerce").to_numpy())
            lengths[~np.isnan(numbers_in(texts))] = np.nan  # pandas takes these for nanoseconds.
            return self._require_parsed(data, texts, lengths)
        cells = data.decoded(texts, "")
        dates = parse_dates(cells, f"Column {data.name!r}", date_format)
        if has_date(dates.format) != (self.kind == "date"):
            return self._require_parsed(data, texts, np.full(len(texts), np.nan))
        return days_of(dates.values)

    def _match_categories(self, data: ColumnData, categories: Array) -> ColumnData:
        """Numbers or dates as categories. A reader of files cannot know that they were codes."""
        import pandas as pd

        is_boolean = data.values.dtype == bool
        codes, distinct = pd.factorize(data.values.astype(np.int8) if is_boolean else data.values)
        if categories.dtype == object:
            keys = numbers_in(categories) if data.kind == "number" else _days_in(categories)
            is_known = ~np.isnan(keys)
            keys, texts = keys[is_known], categories[is_known]
            values = keys.astype(np.result_type(distinct, np.float32)).tolist()
            if distinct.dtype.kind in "iu":
                pairs = zip(texts, values, strict=True)
                values = [int(text) if _INTEGER.fullmatch(text) else x for text, x in pairs]
            spelling = dict(zip(values, texts, strict=True))
            if not spelling or len(spelling) < len(keys):
                self._refuse(data)
            names = [spelling.get(each, str(each)) for each in distinct.tolist()]
            found = np.array(names, object)
        else:
            keys, found = categories, as_categories(distinct, data.name)
            if data.kind != "number" or (len(found) and found.dtype == object):
                self._refuse(data)
        is_float = distinct.dtype.kind == "f"
        if is_float and np.abs(keys).max() >= 2 ** (np.finfo(distinct.dtype).nmant + 1):
            raise HornbeamError(
                f"Column {data.name!r} is categorical in the model, and {distinct.dtype} cannot "
                "tell its categories apart as numbers. Convert it with astype('category')."
            )
        return ColumnData(data.name, "category", "c", as_codes(codes), found)


def _is_text(categories: Array | None) -> bool:
    return categories is not None and categories.dtype == object


def name_of(label: object) -> str:
    """A column's label of any type as its name, which XGBoost spells in this way."""
    return " ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def as_codes(codes: Array) -> Array:
    """Codes in which -1 is a null, as float32 with NaN."""
    return np.where(codes < 0, np.float32("nan"), codes.astype(np.float32))


def days_of(times: Array) -> F64:
    """NumPy's dates as days from 1970, or its durations as days."""
    return np.asarray((times - _EPOCH if times.dtype.kind == "M" else times) / _DAY, np.float64)


def days_in_iso_text(texts: Array) -> F64:
    """The days of text such as `2024-12-31`, with NaN for any that does not follow ISO 8601."""
    import pandas as pd

    texts = np.where(pd.Series(texts, dtype=object).str.match(r"\d{4}-\d\d-\d\d"), texts, "")
    times = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
    return days_of(times.tz_localize(None).to_numpy())


def _days_in(categories: Array) -> F64:
    """The days of categories that are dates or times as a file spells them, or else NaN."""
    from hornbeam._tabular.formats.dates import parse_dates

    try:
        return days_of(parse_dates(categories, "", None).values)
    except HornbeamError:  # Some are words.
        return days_in_iso_text(categories)


def numbers_in(texts: Array) -> F64:
    """The numbers that texts spell, with true and false as 1 and 0, and NaN for other words."""
    import pandas as pd

    words = pd.Series(texts, dtype=object).str.lower().replace({"true": "1", "false": "0"})
    return np.array(pd.to_numeric(words, errors="coerce"), np.float64)
