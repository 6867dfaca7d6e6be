"""The prediction task: choosing the objective and the classes from the target."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hornbeam._engine import (
    DEFAULT_OBJECTIVES,
    F64,
    Array,
    HornbeamError,
    ObjectiveFunction,
    TaskName,
    listed,
    objective_info,
    warn,
)
from hornbeam._tabular.chunk import Chunk
from hornbeam._tabular.diagnostics import look_alikes
from hornbeam._tabular.labels import class_names, encode

COUNTS_OBJECTIVE = "count:poisson"

# Beyond these, whole numbers are more likely a quantity, and words a name or an id.
_MOST_NUMBERED_CLASSES = 30
_MOST_NAMED_CLASSES = 1000
_ROWS_PER_CLASS = 2
_LARGEST_LOG_EXPOSURE = 30  # A larger offset is in the target's own units.


@dataclass(frozen=True)
class PredictionTask:
    """An objective, and how a file's target becomes its labels."""

    objective: type[ObjectiveFunction]
    classes: Array | None  # None where the target's numbers are used as they are.

    def parameters(self) -> dict[str, Any]:
        """The training parameters that state the task."""
        if self.classes is not None and self.objective.task == "multiclass":
            return {"objective": self.objective.name, "num_class": len(self.classes)}
        return {"objective": self.objective.name}

    def stored_classes(self) -> Array | None:
        """The classes as a schema keeps them: None for 0, 1, 2..., else integers if exact."""
        classes = self.classes
        if classes is None or classes.dtype == object:
            return classes
        if np.array_equal(classes, np.arange(len(classes))):
            return None
        is_exact = _are_whole(classes) and abs(classes).max() <= 2**53
        return classes.astype(np.int64) if is_exact else classes

    def describe(self) -> str:
        if self.classes is None:
            return f"{self.objective.name}, for a numeric target"
        names = listed(class_names(self.classes))
        return f"{self.objective.name}, for {len(self.classes):,} classes: {names}"

    def fields(self, chunk: Chunk) -> dict[str, Any]:
        """A chunk's labels, weights and queries, under the keywords of `DMatrix`."""
        if self.objective.task == "ranking" and chunk.queries is None:
            raise HornbeamError(
                f"{self.objective.name} ranks the rows within each query. Name the queries' column "
                "with --group COL or, in a libsvm file, give each line a qid."
            )
        labels = self.encode(chunk)
        fields = {"weight": chunk.weights, "qid": chunk.queries}
        if self.objective.task == "survival":
            return fields | self._survival_fields(labels, chunk)
        return fields | {"label": labels}

    def encode(self, chunk: Chunk) -> F64:
        """The labels as the engine takes them. Classes count from 0, and match by spelling."""
        labels = chunk.labels
        assert labels is not None
        if self.classes is None:
            if labels.dtype == object and len(labels):
                raise HornbeamError(
                    f"the target of '{chunk.source}' is text, where numbers are needed. A model "
                    "that holds no names for its classes, as another library's, counts them from 0."
                )
            return labels.astype(np.float64, copy=False)
        return encode(labels, self.classes, f"the target of '{chunk.source}'").astype(np.float64)

    def _survival_fields(self, labels: F64, chunk: Chunk) -> dict[str, Any]:
        """Labels for survival. Without events, a negative time is censored, as in XGBoost."""
        happened, times = labels > 0 if chunk.events is None else chunk.events == 1, abs(labels)
        if not self.objective.needs_label_bounds:
            times = np.maximum(times, np.finfo(np.float32).tiny)  # 0 would have no sign.
            return {"label": np.where(happened, times, -times)}
        if instant := np.count_nonzero(happened & (times == 0)):
            raise HornbeamError(
                f"{self.objective.name} takes the logarithms of times, but '{chunk.source}' has "
                f"{instant:,} event(s) at time 0. Give them a small time, or pass "
                "-p objective=survival:cox."
            )
        return {"label_lower_bound": times, "label_upper_bound": np.where(happened, times, np.inf)}


def choose_task(
    distinct: Array, counts: Array, objective_name: str | None, num_class: int | None
) -> PredictionTask:
    """The task for a target with these sorted values and their counts."""
    is_text = distinct.dtype == object
    if objective_name is None:
        task = "multiclass" if num_class else _guess_task(distinct, counts.sum())
        objective_name = DEFAULT_OBJECTIVES[task]
    objective = objective_info(objective_name)
    if is_text:
        _warn_of_typing_slips(distinct, counts)
    if objective.task == "multiclass":
        return PredictionTask(objective, _several_classes(distinct, num_class))
    if objective.task == "binary" or (objective.has_probabilities and is_text):
        if len(distinct) == 2 and (is_text or not _are_probabilities(distinct)):
            return PredictionTask(objective, distinct)
        if is_text or distinct[0] < 0 or distinct[-1] > 1:
            raise HornbeamError(f"{objective.name} needs two classes, but {_holds(distinct)}.")
    elif is_text:
        raise HornbeamError(f"{objective.name} needs a target of numbers, but {_holds(distinct)}.")
    return PredictionTask(objective, None)


def objective_with_offset(distinct: Array, largest_offset: float) -> str | None:
    """The objective for whole numbers that come with one offset, which are then not classes.

    Two values still are, since the offset may be an earlier model's log-odds.
    """
    if distinct.dtype == object or len(distinct) <= 2 or not _are_whole(distinct):
        return None
    are_counts = distinct[0] >= 0 and largest_offset <= _LARGEST_LOG_EXPOSURE
    return COUNTS_OBJECTIVE if are_counts else DEFAULT_OBJECTIVES["regression"]


def require_log_link(objective: str, option: str) -> None:
    """Raise unless the objective's predictions can be proportional to an exposure."""
    if objective_info(objective).margin_scale != "log prediction":
        raise HornbeamError(
            f"{option} needs the objective count:poisson, reg:gamma or reg:tweedie, not "
            f"{objective}."
        )


def _warn_of_typing_slips(names: Array, counts: Array) -> None:
    """Warn of classes that look mistyped. One such cell turns two classes into three."""
    if alike := look_alikes(names):
        warn(f"the classes {listed(alike)} look alike, but are kept apart. Check their spelling.")
    elif len(names) > 2 and (lone := names[counts == 1].tolist()):
        warn(f"only one row has the class {listed(lone)}. Check its spelling.")


def _guess_task(distinct: Array, rows: int) -> TaskName:
    count = len(distinct)
    if count == 1:
        raise HornbeamError(f"there is nothing to learn: {_holds(distinct)}.")
    repeats = rows >= _ROWS_PER_CLASS * count
    if distinct.dtype == object:
        if count > _MOST_NAMED_CLASSES or (count > _MOST_NUMBERED_CLASSES and not repeats):
            raise HornbeamError(
                f"{_holds(distinct)}. If these are classes, pass -p objective=multi:softprob."
            )
        return "binary" if count == 2 else "multiclass"
    if count == 2 and _are_whole(distinct):
        return "binary"
    numbered = distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
    return (
        "multiclass" if numbered and repeats and count <= _MOST_NUMBERED_CLASSES else "regression"
    )


def _several_classes(distinct: Array, num_class: int | None) -> Array:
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


def _are_probabilities(numbers: Array) -> bool:
    """Whether labels such as 0.1 and 0.9 are probabilities to be fitted, and not two classes."""
    return bool(numbers[0] >= 0 and numbers[-1] <= 1) and not _are_whole(numbers)


def _holds(distinct: Array) -> str:
    return f"the target holds {len(distinct):,} distinct value(s): {listed(class_names(distinct))}"
