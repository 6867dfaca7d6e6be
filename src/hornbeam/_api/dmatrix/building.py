"""From the user's arguments to a checked dataset."""

from copy import copy
from typing import Any

from hornbeam._api.dmatrix.categories import Categories
from hornbeam._engine import (
    Dataset,
    FeatureCategories,
    HornbeamError,
    listed,
    refuse_infinities,
    warn,
    warn_of_collapse,
    with_categories,
)
from hornbeam._tabular.inputs import read_input


def read_dataset(data: Any, missing: float | None, nthread: int, *, copy: bool) -> Dataset:
    """Read and check features for a matrix. Without `copy`, they may be a view of `data`."""
    table = read_input(data, missing, copy=copy)
    dataset = Dataset(table, nthread)
    refuse_infinities(dataset)
    warn_of_collapse(table)
    return dataset


def refuse_categories(dataset: Dataset) -> None:
    """Enforce `enable_categorical=False`."""
    if dataset.categories:
        raise HornbeamError(
            f"Column {dataset.label_of(min(dataset.categories))} is categorical or text, but "
            "enable_categorical is False."
        )


def set_info(dataset: Dataset, info: dict[str, Any]) -> None:
    """Set each field that is not None: all of them, or none."""
    if info.get("group") is not None and info.get("qid") is not None:
        raise HornbeamError("Give either group or qid, not both.")
    draft = copy(dataset)
    draft.fields = dict(dataset.fields)
    setters = {"feature_names": draft.set_names, "feature_types": draft.set_types}
    for name, value in info.items():
        if name in setters and value is not None:
            setters[name](value)
        elif value is not None:
            draft.set_field(name, value)
    vars(dataset).update(vars(draft))


def with_info(dataset: Dataset, info: dict[str, Any]) -> Dataset:
    """Like `set_info`, but `feature_types` may also be the categories to code the data by."""
    types = info.get("feature_types")
    if isinstance(types, Categories):
        dataset, info = coded_as(dataset, types._categories), info | {"feature_types": None}
    set_info(dataset, info)
    return dataset


def coded_as(dataset: Dataset, categories: FeatureCategories) -> Dataset:
    """The dataset with its categories coded as those of a reference."""
    recoded, unseen = with_categories(dataset, categories)
    for feature, lost in unseen.items():
        warn(
            f"Column {dataset.label_of(feature)} has categories that its reference lacks, which "
            f"count as missing: {listed(lost)}."
        )
    return recoded
