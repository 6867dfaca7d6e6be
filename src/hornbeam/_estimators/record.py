"""What a model file remembers of its estimator, where XGBoost's format has no place for it.

This is stored data, which every later release must read. Add keys freely, since a reader passes
over those it does not know; raise the version only when passing over one would give wrong answers.
"""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from hornbeam._engine.errors import HornbeamError
from hornbeam._estimators.labels import Labels
from hornbeam.callback import TrainingCallback
from hornbeam.core import Booster

_KEY = "estimator"
_VERSION = 1
# No size is stored for text, so a small file cannot ask for a large array.
_TYPE_NAMES = re.compile(r"bool|u?int\d+|float\d+|str|bytes|object|(datetime|timedelta)64\[\w+\]")


@dataclass(frozen=True)
class Record:
    classes: Labels | None = None  # None where they are 0, 1, 2...
    missing: float | None = None  # None where it is NaN.

    def store(self, booster: Booster) -> None:
        """A model with nothing to remember gets no record."""
        entry: dict[str, Any] = {}
        if self.classes is not None:
            entry["class_type"], entry["classes"] = _written(self.classes)
        if self.missing is not None and not math.isnan(self.missing):
            entry["missing"] = repr(float(self.missing))  # JSON has no number for "inf".
        booster._notes.pop(_KEY, None)
        if entry:
            booster._notes[_KEY] = {"version": _VERSION, **entry}

    @classmethod
    def of(cls, booster: Booster, class_count: int) -> "Record":
        entry = booster._notes.get(_KEY, {"version": _VERSION})
        try:
            if entry["version"] <= _VERSION:
                classes = _read(entry, class_count) if "classes" in entry else None
                return cls(classes, float(entry["missing"]) if "missing" in entry else None)
        except (KeyError, TypeError, ValueError, OverflowError):
            raise HornbeamError(
                "The model is damaged: its record of classes and missing value is wrong."
            ) from None
        raise HornbeamError("The model was saved by a newer hornbeam. Upgrade to use it.")


class Recorder(TrainingCallback):
    """Stores the record before the first round, so that checkpoints have it too."""

    def __init__(self, record: Record) -> None:
        self._record = record

    def before_training(self, model: Booster) -> Booster:
        self._record.store(model)
        return model


def _written(classes: Labels) -> tuple[str, list[Any]]:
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


def _read(entry: dict[str, Any], count: int) -> Labels:
    name, items = entry["class_type"], entry["classes"]
    if not (_TYPE_NAMES.fullmatch(name) and isinstance(items, list)):
        raise ValueError
    if name == "bytes":
        items = [str.encode(item, "latin-1") for item in items]
    classes: Labels = np.array(items, name)
    if classes.shape != (count,) or len(set(classes.tolist())) != count:
        raise ValueError
    return classes
