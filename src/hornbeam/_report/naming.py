"""What the page calls a model's classes, its outputs and the values of its columns."""

import numpy as np

from hornbeam._api.fitted import FittedModel, class_labels, quantiles_of
from hornbeam._evaluation.kinds import ModelKind, kind_of
from hornbeam._tabular.columns import Column

_MOST_DAYS = 10_000_000


def output_names(model: FittedModel) -> list[str]:
    """What each column of the predictions is for."""
    kind, (level_word, levels) = kind_of(model), quantiles_of(model)
    if kind is ModelKind.MULTICLASS:
        return [f"class {name}" for name in class_labels(model)]
    if kind is ModelKind.BINARY:
        return [f"class {class_labels(model)[1]}"]
    if len(levels) == model.outputs:
        return [f"{level_word} {np.float32(level)!s}" for level in levels]
    if model.outputs == 1:
        return ["the target"]
    word = "label" if kind is ModelKind.MULTILABEL else "target"
    return [f"{word} {index}" for index in range(model.outputs)]


def margin_name(model: FittedModel, output: int) -> str:
    """What one of several outputs' trees add up to."""
    names = output_names(model)
    if output and quantiles_of(model)[0] == "expectile":
        return f"gap from {names[output - 1]} to {names[output]}"
    return f"{model.objective.margin_scale} of {names[output]}"


def format_value(column: Column, value: float) -> str:
    """One of a column's values, as the data had it: a category, a date, a time or a number."""
    if np.isnan(value):
        return "(missing)"
    if column.categories is not None and 0 <= value < len(column.categories):
        return str(column.categories[int(value)])
    if column.kind in ("date", "time") and abs(value) < _MOST_DAYS:
        moment = str(np.datetime64(round(value * 24 * 60), "m"))
        return moment.removesuffix("T00:00") if column.kind == "date" else moment[-5:]
    number = str(value if isinstance(value, int) else np.float32(value)).removesuffix(".0")
    return f"{number} days" if column.kind == "duration" else number
