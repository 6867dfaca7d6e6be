"""What a model remembers of its training data, where XGBoost's format has no place for it.

The estimators and the command line share it, so that each reads the other's models rightly.

This is stored data, which every later release must read. Add keys freely, since a reader passes
over those it does not know; raise the version only when passing over one would give wrong answers.
"""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hornbeam._api.model_info import describe
from hornbeam._engine import Array, HornbeamError
from hornbeam._tabular.schema import Schema
from hornbeam.callback import TrainingCallback
from hornbeam.core import Booster

_KEY = "data"
_VERSION = 1
_PLAIN = {
    "missing_word": str,
    "libsvm": bool,
    "physics": bool,
    "offset": list,
    "dates": dict,
    "roles": dict,
}
# No size is stored for text, so a small file cannot ask for a large array.
_TYPE_NAMES = re.compile(r"bool|u?int\d+|float\d+|str|bytes|object|(datetime|timedelta)64\[\w+\]")


@dataclass(frozen=True)
class Record:
    classes: Array | None = None  # In the order of their numbers. None where they are 0, 1, 2...
    missing: float | None = None  # None where it is NaN.
    missing_word: str | None = None  # What marks a missing cell in a file.
    libsvm: bool = False  # Whether it was trained on such a file, which states no width.
    physics: bool = False  # Whether its features after the first 30 are the Higgs physics ones.
    dates: dict[str, str] = field(default_factory=dict)  # Features in days, with a file's format.
    offset: list[str] = field(default_factory=list)  # The columns that are the base margin.
    roles: dict[str, str] = field(default_factory=dict)  # The columns given to --target and such.

    def store(self, booster: Booster) -> None:
        """A model with nothing to remember gets no record."""
        booster._notes.pop(_KEY, None)
        if len(entry := self.entry()) > 1:
            booster._notes[_KEY] = entry

    def entry(self) -> dict[str, Any]:
        entry = {key: value for key in _PLAIN if (value := getattr(self, key))}
        if self.classes is not None:
            entry["class_type"], entry["classes"] = _written(self.classes)
        if self.missing is not None and not math.isnan(self.missing):
            entry["missing"] = repr(float(self.missing))  # JSON has no number for "inf".
        return {"version": _VERSION, **entry}

    @classmethod
    def of(cls, booster: Booster) -> "Record":
        entry = booster._notes.get(_KEY, {"version": _VERSION})
        return cls.from_entry(entry, describe(booster).classes)

    @classmethod
    def from_entry(cls, entry: dict[str, Any], class_count: int) -> "Record":
        try:
            if entry["version"] <= _VERSION:
                return cls._parsed(entry, class_count)
        except (KeyError, TypeError, ValueError, OverflowError):
            raise HornbeamError(
                "The model is damaged: its record of its classes and columns is wrong."
            ) from None
        raise HornbeamError("The model was saved by a newer hornbeam. Upgrade to use it.")

    @classmethod
    def _parsed(cls, entry: dict[str, Any], class_count: int) -> "Record":
        fields = {key: entry[key] for key in _PLAIN if key in entry}
        if not all(isinstance(value, _PLAIN[key]) for key, value in fields.items()):
            raise TypeError
        texts = [each for key in ("dates", "roles") for each in fields.get(key, {}).values()]
        if not all(isinstance(each, str) for each in texts):
            raise TypeError
        if not all(isinstance(each, str) for each in fields.get("offset", ())):
            raise TypeError
        if "classes" in entry:
            fields["classes"] = _read(entry, class_count)
        if "missing" in entry:
            fields["missing"] = float(entry["missing"])
        return cls(**fields)


class Recorder(TrainingCallback):
    """Stores the record before the first round, so that checkpoints have it too."""

    def __init__(self, record: Record) -> None:
        self._record = record

    def before_training(self, model: Booster) -> Booster:
        self._record.store(model)
        return model


def class_names(classes: Array) -> list[str]:
    """Labels of any type that an estimator takes, as a file would spell them."""
    if classes.dtype.kind == "f":
        return [str(each + 0.0).removesuffix(".0") for each in classes.tolist()]  # -0.0 is "0".
    return [
        each.decode(errors="replace") if isinstance(each, bytes) else str(each) for each in classes
    ]


def _written(classes: Array) -> tuple[str, list[Any]]:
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


def _read(entry: dict[str, Any], count: int) -> Array:
    name, items = entry["class_type"], entry["classes"]
    if not (_TYPE_NAMES.fullmatch(name) and isinstance(items, list)):
        raise ValueError
    if name == "bytes":
        items = [str.encode(item, "latin-1") for item in items]
    classes: Array = np.array(items, name)
    if classes.shape != (count,) or len(set(classes.tolist())) != count:
        raise ValueError
    return classes


def schema_of(booster: Booster) -> Schema:
    return Schema.of(booster._learner.start())


def store_schema(booster: Booster, schema: Schema) -> None:
    """Save all of the schema but its columns, which the booster takes from its training data."""
    schema.store(booster._learner.model)


class SchemaRecorder(TrainingCallback):
    """Stores a schema before the first round, so that checkpoints have it too."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema

    def before_training(self, model: Booster) -> Booster:
        store_schema(model, self._schema)
        return model
