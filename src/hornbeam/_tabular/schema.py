"""`Schema`: what a model knows of the table that it was trained on, and how that is stored.

Names, feature types and categories are in XGBoost's part of a model file, and the engine notes the
other kinds of column. All else is one record among the model's notes, which every later release
must read. Add keys to it freely, since a reader passes over those that it does not know, and raise
its version only when passing over one would give wrong answers.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, cast

import numpy as np

from hornbeam._engine import (
    KINDS_KEY,
    Array,
    CpuDevice,
    Dataset,
    FeatureCategories,
    HornbeamError,
    Kinds,
    Log,
    Model,
    category_codes,
    get_thread_pool,
    read_kinds,
    require,
    warn,
)
from hornbeam._tabular.columns import Column, ColumnData, Kind
from hornbeam._tabular.spellings import missing_markers

RECORD_KEY = "data"
# A reader of the first version would add an exposure to the margin, and not its logarithm.
_FIRST_VERSION, _EXPOSURE_VERSION = 1, 2
# Each field that is stored as it is, with its key in the record and its type.
_PLAIN_FIELDS = {
    "missing_word": ("missing_word", str),
    "libsvm": ("libsvm", bool),
    "physics": ("physics", bool),
    "has_underscores": ("underscores", bool),
    "offset": ("offset", list),
    "is_exposure": ("exposure", bool),
    "date_formats": ("dates", dict),
    "units": ("units", dict),
    "decimal_marks": ("decimals", dict),
    "roles": ("roles", dict),
}
# No size is stored for text, so a small file cannot ask for a large array.
_CLASS_TYPES = re.compile(r"bool|u?int\d+|float\d+|str|bytes|object|(datetime|timedelta)64\[\w+\]")


@dataclass(frozen=True, eq=False)
class Schema:
    """A model's input columns, and all else that it takes to score a table and to name results."""

    columns: tuple[Column, ...] = ()
    has_names: bool = False  # Otherwise the columns go by position.
    classes: Array | None = None  # In the order of their numbers. None where they are 0, 1, 2...
    offset: list[str] = field(default_factory=list)  # The columns that are the base margin.
    is_exposure: bool = False  # Whether it is their logarithms that are.
    missing: float | None = None  # A number that marks a missing cell.
    missing_word: str | None = None  # A word that does.
    date_formats: dict[str, str] = field(default_factory=dict)  # As the training file had them.
    units: dict[str, str] = field(default_factory=dict)  # Its currency and percent signs.
    decimal_marks: dict[str, str] = field(default_factory=dict)  # Where it grouped thousands.
    roles: dict[str, str] = field(default_factory=dict)  # The columns given to --target and such.
    libsvm: bool = False  # Whether it was trained on such a file, which states no width.
    physics: bool = False  # Whether its features after the first 30 are the Higgs physics ones.
    has_underscores: bool = False  # Whether its names may have those for spaces, as LightGBM's do.

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def offset_role(self) -> Literal["offset", "exposure"]:
        """What messages and flags call the offset columns."""
        return "exposure" if self.is_exposure else "offset"

    @property
    def needed(self) -> list[str]:
        """The columns that scoring reads, or none where they go by position."""
        return [*self.names, *self.offset] if self.has_names else []

    def renamings(self, names: Collection[str]) -> dict[str, str]:
        """Those of a table's names that the model spells in another way, with its spelling."""
        lacking = set(self.needed).difference(names)
        if not lacking:
            return {}

        def key(name: str) -> str:  # A file's names are trimmed, and a frame's are not.
            return name.strip().replace(" ", "_") if self.has_underscores else name.strip()

        spelled = defaultdict(list)
        for name in set(names).difference(self.needed):
            spelled[key(name)].append(name)
        return {spelled[key(own)][0]: own for own in lacking if len(spelled[key(own)]) == 1}

    def with_columns(self, columns: Iterable[Column]) -> "Schema":
        """A copy with these columns. One that has a date format is a date or a time."""
        formats = self.date_formats
        dated = (_with_format(each, formats.get(each.name)) for each in columns)
        return replace(self, columns=tuple(dated if formats else columns))

    def convert(self, column: Column, data: ColumnData) -> ColumnData:
        """A table's column as one of the model's, by the spellings of the training file."""
        from_file = bool(self.roles.keys() - {"flat_in"})  # Only training on files records those.
        data = data.without(self.missing_word)
        if from_file and column.categories is not None and data.categories is not None:
            data = _without_markers(data, column.categories, self.missing)
        date_format, mark = self.date_formats.get(column.name), self.decimal_marks.get(column.name)
        converted = column.convert(data, date_format, from_file, mark)
        if converted.unit is not None:
            self.warn_of_unit(column.name, converted.unit)
        return converted

    def base_margins(self, offsets: Array | None) -> Array | None:
        """The base margins for the values of the offset columns."""
        if offsets is None or not self.is_exposure:
            return offsets
        exposures = np.array(offsets, np.float32, order="C")
        require(exposures > 0, offsets, f"The exposure {self.offset[0]!r} must be above 0")
        # The last bit of NumPy's logarithm differs between processors, and so would the model.
        return np.asarray(CpuDevice(get_thread_pool(1)).link(Log(), exposures))

    def warn_of_unit(self, name: str, unit: str) -> None:
        """Warn if a column's text has another sign than in training. Money may go without one."""
        trained = self.units.get(name, "")
        if unit != trained and ("%" in (unit, trained) or (unit and trained)):
            before, now = (f"in {each}" if each else "plain numbers" for each in (trained, unit))
            warn(
                f"Column {name!r} was {before} in training, but is {now} here. Its numbers are "
                f"not converted: 5{unit} counts as 5{trained} did."
            )

    @classmethod
    def of(cls, model: Model) -> "Schema":
        """The schema of a model from any release, or from XGBoost."""
        names, types = model.feature_names, model.feature_types
        kinds = read_kinds(model.notes.get(KINDS_KEY))
        columns = _columns(model.num_features or 0, names, types, model.categories, kinds)
        record = model.notes.get(RECORD_KEY, {"version": _FIRST_VERSION})
        return cls.from_record(record, max(model.num_class, 2), columns, has_names=bool(names))

    @classmethod
    def of_dataset(cls, dataset: Dataset) -> "Schema":
        """The schema that a model would get from training on `dataset`."""
        names, types = dataset.names, dataset.types
        return cls(
            _columns(dataset.width, names, types, dataset.categories, dataset.kinds), bool(names)
        )

    def store(self, model: Model) -> None:
        """Save all but the columns, which training has saved. An empty record is left out."""
        model.notes.pop(RECORD_KEY, None)
        if len(record := self.record()) > 1:
            model.notes[RECORD_KEY] = record

    def record(self) -> dict[str, Any]:
        """All but the columns, as JSON's types."""
        version = _EXPOSURE_VERSION if self.is_exposure else _FIRST_VERSION
        record: dict[str, Any] = {"version": version}
        for name, (key, _) in _PLAIN_FIELDS.items():
            if value := getattr(self, name):
                record[key] = value
        if self.classes is not None:
            record["class_type"], record["classes"] = _write_classes(self.classes)
        if self.missing is not None and not math.isnan(self.missing):
            record["missing"] = repr(float(self.missing))  # JSON has no number for "inf".
        return record

    @classmethod
    def from_record(
        cls, record: Any, class_count: int, columns: tuple[Column, ...], has_names: bool
    ) -> "Schema":
        """The inverse of `record`, which checks all that it reads."""
        try:
            is_known = record["version"] <= _EXPOSURE_VERSION
            fields = _read_fields(record, class_count) if is_known else None
        except (KeyError, TypeError, ValueError, OverflowError):
            raise HornbeamError(
                "The model is damaged: its record of its classes and columns is wrong."
            ) from None
        if fields is None:
            raise HornbeamError("The model was saved by a newer hornbeam. Upgrade to use it.")
        return cls(has_names=has_names, **fields).with_columns(columns)


def _without_markers(data: ColumnData, known: Array, missing: float | None) -> ColumnData:
    """The column with nulls for its categories that a file's reader takes for missing values."""
    assert data.categories is not None
    markers = missing_markers(None if missing is None else repr(missing))
    codes = category_codes(known)
    for category in data.categories.tolist():
        if category not in codes and str(category).strip().upper() in markers:
            data = data.without(category)
    return data


def _columns(
    width: int,
    names: list[str] | None,
    types: list[str] | None,
    categories: FeatureCategories,
    kinds: Kinds,
) -> tuple[Column, ...]:
    columns = []
    for feature in range(width):
        name, kind = names[feature] if names else f"f{feature}", kinds.get(feature, "number")
        if kind != "empty" and (feature in categories or (types and types[feature] == "c")):
            columns.append(Column(name, "category", categories.get(feature), kind == "ordered"))
        else:
            own = cast(Kind, "number" if kind == "ordered" else kind)
            columns.append(Column(name, own, is_boolean=bool(types and types[feature] == "i")))
    return tuple(columns)


def _with_format(column: Column, date_format: str | None) -> Column:
    """A column of dates or times from a file. Release 0.1 marked those by their format alone."""
    if date_format is None or column.kind not in ("number", "duration"):
        return column
    from hornbeam._tabular.formats.dates import has_date

    return replace(column, kind="date" if has_date(date_format) else "time")


def _read_fields(record: dict[str, Any], class_count: int) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, (key, expected) in _PLAIN_FIELDS.items():
        if key in record:
            fields[name] = record[key]
            if not isinstance(record[key], expected):
                raise TypeError
    texts = [each for key in ("dates", "units", "roles") for each in record.get(key, {}).values()]
    if not all(isinstance(each, str) for each in [*texts, *record.get("offset", ())]):
        raise TypeError
    if not set(record.get("decimals", {}).values()) <= {".", ","}:
        raise ValueError
    if record.get("exposure") and len(record.get("offset", ())) != 1:
        raise ValueError
    if "classes" in record:
        fields["classes"] = _read_classes(record["class_type"], record["classes"], class_count)
    if "missing" in record:
        fields["missing"] = float(record["missing"])
    return fields


def _write_classes(classes: Array) -> tuple[str, list[Any]]:
    """The name of the labels' type, and the labels as JSON's types."""
    match classes.dtype.kind:
        case "b" | "i" | "u" | "f":
            return classes.dtype.name, classes.tolist()
        case "M" | "m":
            return classes.dtype.name, classes.astype(np.int64).tolist()
        case "S":
            return "bytes", [label.decode("latin-1") for label in classes]
        case "U":
            return "str", classes.tolist()
    return "object", [label if isinstance(label, int) else str(label) for label in classes]


def _read_classes(type_name: str, items: Any, count: int) -> Array:
    if not (_CLASS_TYPES.fullmatch(type_name) and isinstance(items, list)):
        raise ValueError
    if type_name == "bytes":
        items = [str.encode(item, "latin-1") for item in items]
    classes: Array = np.array(items, type_name)
    if classes.shape != (count,) or len(set(classes.tolist())) != count:
        raise ValueError
    return classes
