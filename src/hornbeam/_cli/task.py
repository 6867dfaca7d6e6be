"""Choosing the objective and the classes from the target."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hornbeam._api.class_weights import class_weighted
from hornbeam._cli.columns import look_alikes
from hornbeam._cli.parameters import class_weight_of
from hornbeam._engine import ALONE, F64, Array, Cluster, HornbeamError, warn
from hornbeam._tabular.formats import listed
from hornbeam._tabular.labels import class_names

# Beyond these, whole numbers are more likely a quantity, and words a name or an id.
_MOST_NUMBERED_CLASSES = 30
_MOST_NAMED_CLASSES = 1000
_ROWS_PER_CLASS = 2


@dataclass(frozen=True)
class Task:
    objective: str
    classes: Array | None  # None where the target's numbers are used as they are.

    def parameters(self) -> dict[str, Any]:
        if self.classes is not None and self.objective.startswith("multi:"):
            return {"objective": self.objective, "num_class": len(self.classes)}
        return {"objective": self.objective}

    def labels(self) -> Array | None:
        """The classes as an estimator keeps them: None for 0, 1, 2..., else integers if exact."""
        classes = self.classes
        if classes is None or classes.dtype == object:
            return classes
        if np.array_equal(classes, np.arange(len(classes))):
            return None
        is_exact = _are_whole(classes) and abs(classes).max() <= 2**53
        return classes.astype(np.int64) if is_exact else classes

    def describe(self) -> str:
        if self.classes is None:
            return f"{self.objective}, for a numeric target"
        names = listed(class_names(self.classes))
        return f"{self.objective}, for {len(self.classes):,} classes: {names}"

    def encode(self, labels: Array, source: str) -> F64:
        """The labels as the engine takes them: classes count from 0."""
        if self.classes is None:
            if labels.dtype == object and len(labels):
                raise HornbeamError(f"the target of '{source}' is text, where numbers are needed.")
            return labels
        distinct, inverse = np.unique(labels, return_inverse=True)
        numbers = {name: number for number, name in enumerate(class_names(self.classes))}
        names = class_names(distinct)
        if unseen := [name for name in names if name not in numbers]:
            raise HornbeamError(
                f"the target of '{source}' holds {listed(unseen)}, but the classes are "
                f"{listed(class_names(self.classes))}."
            )
        return np.array([numbers[name] for name in names], dtype=np.float64)[inverse]

    def class_weighted(
        self, class_weight: str, codes: Any, weights: Any, cluster: Cluster = ALONE
    ) -> F64:
        """The rows' weights, which may be None, times those of their classes."""
        if self.classes is None:
            raise HornbeamError(
                f"class_weight needs classes, but the objective is {self.describe()}."
            )
        given = np.asarray(np.ones(len(codes)) if weights is None else weights, np.float32)
        names = class_names(self.classes)
        return class_weighted(class_weight_of(class_weight), names, codes, given, cluster)


def wants_classes(objective: str | None) -> bool:
    return objective is not None and objective.startswith(("binary:", "multi:"))


def choose_task(labels: Array, objective: str | None, num_class: int | None) -> Task:
    return task_for(*np.unique(labels, return_counts=True), objective, num_class)


def task_for(distinct: Array, counts: Array, objective: str | None, num_class: int | None) -> Task:
    is_text = distinct.dtype == object
    if objective is None:
        objective = "multi:softprob" if num_class else _guess(distinct, counts.sum())
    if is_text:
        _warn_of_typing_slips(distinct, counts)
    if objective.startswith("multi:"):
        return Task(objective, _many_classes(distinct, num_class))
    if objective.startswith("binary:") or (objective == "reg:logistic" and is_text):
        if len(distinct) == 2 and (is_text or not _are_shares(distinct)):
            return Task(objective, distinct)
        if is_text or distinct[0] < 0 or distinct[-1] > 1:
            raise HornbeamError(f"{objective} needs two classes, but {_holds(distinct)}.")
    elif is_text:
        raise HornbeamError(f"{objective} needs a target of numbers, but {_holds(distinct)}.")
    return Task(objective, None)


def _warn_of_typing_slips(names: Array, counts: Array) -> None:
    """One mistyped cell makes a class of its own, and so turns two classes into three."""
    if alike := look_alikes(names):
        warn(f"the classes {listed(alike)} look alike, but are kept apart. Check their spelling.")
    elif len(names) > 2 and (lone := names[counts == 1].tolist()):
        warn(f"only one row has the class {listed(lone)}. Check its spelling.")


def _guess(distinct: Array, rows: int) -> str:
    count = len(distinct)
    if count == 1:
        raise HornbeamError(f"there is nothing to learn: {_holds(distinct)}.")
    repeats = rows >= _ROWS_PER_CLASS * count
    if distinct.dtype == object:
        if count > _MOST_NAMED_CLASSES or (count > _MOST_NUMBERED_CLASSES and not repeats):
            raise HornbeamError(
                f"{_holds(distinct)}. If these are classes, pass -p objective=multi:softprob."
            )
        return "binary:logistic" if count == 2 else "multi:softprob"
    if count == 2 and _are_whole(distinct):
        return "binary:logistic"
    numbered = distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
    if numbered and repeats and count <= _MOST_NUMBERED_CLASSES:
        return "multi:softprob"
    return "reg:squarederror"


def _many_classes(distinct: Array, num_class: int | None) -> Array:
    if distinct.dtype != object and not _are_whole(distinct):
        raise HornbeamError(f"classes are words or whole numbers, but {_holds(distinct)}.")
    if num_class is None or num_class == len(distinct):
        if len(distinct) < 2:
            raise HornbeamError(f"there is nothing to learn: {_holds(distinct)}.")
        return distinct
    # Numbered classes may be absent from the file, within reason.
    absent = num_class - len(distinct)
    numbered = distinct.dtype != object and distinct[0] >= 0 and distinct[-1] < num_class
    if not numbered or absent > _MOST_NAMED_CLASSES:
        raise HornbeamError(f"num_class is {num_class:,}, but {_holds(distinct)}.")
    return np.arange(num_class)


def _are_whole(numbers: Array) -> bool:
    return bool((numbers == np.round(numbers)).all())


def _are_shares(numbers: Array) -> bool:
    """Labels such as 0.1 and 0.9 are probabilities to be fitted, and not two classes."""
    return bool(numbers[0] >= 0 and numbers[-1] <= 1) and not _are_whole(numbers)


def _holds(distinct: Array) -> str:
    return f"the target holds {len(distinct):,} distinct value(s): {listed(class_names(distinct))}"
