"""Finding out why a round had no split, by growing it again with one limit lifted at a time."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam._engine.arrays import Tensor, on_host
from hornbeam._engine.backend import Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.objectives.base import value_range
from hornbeam._engine.params import Params
from hornbeam._engine.params.table import ROWS

# Each parameter that can forbid a root's split, with the value at which it forbids none.
_LIFTED: dict[str, Any] = {
    "min_child_weight": 0.0,
    "min_samples_leaf": 1,
    "gamma": 0.0,
    "alpha": 0.0,
    "max_leaves": 0,
    "monotone_constraints": (),
    "interaction_constraints": (),
    "cat_smooth": 0.0,
    "max_cat_threshold": Params.max_cat_threshold,
    "extra_trees": False,
    "subsample": 1.0,
    "colsample_bytree": 1.0,
    "colsample_bylevel": 1.0,
    "colsample_bynode": 1.0,
    "max_delta_step": 0.0,
    "lambda_": 0.0,
}
_LABEL_FIELDS = ("label", "label_lower_bound", "label_upper_bound")


def has_anything_to_learn(device: Device, dataset: Dataset, gradients: Tensor) -> bool:
    """Whether some gradient is not 0, and the labels, if there are any, differ between rows."""
    if not device.cluster.any(on_host(gradients)[:, 0].any()):
        return False
    fields = [dataset.fields[name] for name in _LABEL_FIELDS if name in dataset.fields]
    is_weighted = dataset.weights > 0
    columns = [column for each in fields for column in np.atleast_2d(each[is_weighted].T)]
    ranges = [value_range(device, column) for column in columns]
    return not ranges or any(low < high for low, high in ranges)


def why_no_split(
    device: Device,
    dataset: Dataset,
    params: Params,
    gradients: Tensor,
    splits_with: Callable[[Params], bool],
) -> str | None:
    """The cause and its remedy, or None where a constant is the right model.

    `splits_with` says whether the round would have had a split under other parameters.
    """
    if not has_anything_to_learn(device, dataset, gradients):
        return None
    limits = [name for name, lifted in _LIFTED.items() if getattr(params, name) != lifted]

    def splits_without(names: list[str]) -> bool:
        return splits_with(replace(params, max_depth=1, **{name: _LIFTED[name] for name in names}))

    if not splits_without(limits):
        return "no split of any feature lowers the loss. Check that the features vary."
    for name in reversed(limits.copy()):  # Those that stay must all be lifted for a split.
        others = [each for each in limits if each != name]
        if splits_without(others):
            limits = others
    settings = " and ".join(_setting(params, name) for name in limits)
    if "min_child_weight" not in limits:
        return f"every split is ruled out by {settings}. Loosen that."
    hessians = max(device.totals(gradients.reshape(2 * len(gradients), dataset.rows))[1::2])
    rows, weight = device.count_rows(dataset), device.total_weight(dataset)
    remedy = ", or scale the weights up to a mean of 1" if weight < rows / 2 else ""
    return (
        f"every split is ruled out by {settings}. Each child needs that sum of Hessians, and all "
        f"{rows:,} rows together have {hessians:.3g}. Lower min_child_weight{remedy}."
    )


def _setting(params: Params, field: str) -> str:
    name, value = ROWS[field].names[0], getattr(params, field)
    return f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
