"""Datasets from other datasets: some of the rows, or new category codes."""

from typing import Any

import numpy as np

from hornbeam._engine.arrays import DeviceArray, Mask
from hornbeam._engine.data.adapters import Features
from hornbeam._engine.data.categories import FeatureCategories, are_same, keeps_order, recode
from hornbeam._engine.data.dataset import ROW_FIELDS, Dataset
from hornbeam._engine.data.layouts import Dense, Matrix, Sparse, starts_from
from hornbeam._engine.data.numbers import read_only
from hornbeam._engine.data.pages import runs_of
from hornbeam._engine.data.reshaping import take_rows, values_of
from hornbeam._engine.errors import HornbeamError


def select_rows(dataset: Dataset, given: Any) -> Dataset:
    """A dataset of the given rows, with no query groups. Each row keeps its group's weight."""
    rows = np.asarray(given)
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise HornbeamError("rindex must be a list of row numbers. np.flatnonzero converts a mask.")
    if rows.size and not 0 <= rows.min() <= rows.max() < dataset.rows:
        raise HornbeamError(f"rindex must hold row numbers from 0 to {dataset.rows - 1:,}.")
    rows = rows.astype(np.int64)
    matrix = take_rows(dataset.require_values("Slicing"), rows)
    table = Features(matrix, dataset.names, dataset.types, dataset.categories, dataset.kinds)
    part = Dataset(table, dataset.nthread)
    part.states_width = dataset.states_width
    for name, values in dataset.fields.items():
        if name in ROW_FIELDS:
            part.fields[name] = (dataset.weights if name == "weight" else values)[rows]
        elif name == "feature_weights":
            part.fields[name] = values
    return part


def changed_categories(dataset: Dataset, wanted: FeatureCategories) -> FeatureCategories:
    """Those of the `wanted` lists that differ from the dataset's."""
    return {
        feature: wanted[feature]
        for feature, categories in dataset.categories.items()
        if feature in wanted and not are_same(categories, wanted[feature])
    }


def with_categories(
    dataset: Dataset, wanted: FeatureCategories
) -> tuple[Dataset, dict[int, list[Any]]]:
    """The dataset with its categories coded as `wanted`, and those that so became missing."""
    changed = changed_categories(dataset, wanted)
    if not changed:
        return dataset, {}
    matrix = values_of(dataset.features)
    assert isinstance(matrix, Dense), "only frames have categories"
    values, lost = matrix.values.copy(), {}
    for feature in changed:
        values[:, feature], lost[feature] = recode(
            values[:, feature],
            dataset.categories[feature],
            wanted[feature],
            dataset.label_of(feature),
        )
    recoded = dataset.with_features(Dense(read_only(values)))
    recoded.categories = dataset.categories | changed
    recoded.kinds = {
        feature: kind
        for feature, kind in dataset.kinds.items()
        if not (kind == "ordered" and feature in changed)
        or keeps_order(dataset.categories[feature], wanted[feature])
    }
    return recoded, {feature: categories for feature, categories in lost.items() if categories}


def _is_kept(matrix: Matrix, coded: Mask) -> Mask:
    is_code = coded if isinstance(matrix, Dense) else coded[matrix.features]
    return np.asarray((matrix.values != 0) | is_code)


def without_zeros(dataset: Dataset, coded: Mask) -> Dataset:
    """The dataset with its zeros missing, but for those that are the codes of categories."""
    if not dataset.value_counts.zeros:
        return dataset
    if isinstance(dataset.features, Dense) and isinstance(dataset.features.values, DeviceArray):
        return dataset.with_features(
            Dense(dataset.features.values.without(np.where(coded, np.nan, 0)))
        )
    if all(_is_kept(values_of(run), coded).all() for _, run in runs_of(dataset.features)):
        return dataset
    matrix = dataset.require_values("zero_as_missing, unless the matrix is built with missing=0,")
    is_kept = _is_kept(matrix, coded)
    if isinstance(matrix, Dense):
        values = np.where(is_kept, matrix.values, np.float32("nan"))
        return dataset.with_features(Dense(read_only(values)))
    entries = matrix.features[is_kept], matrix.values[is_kept]
    return dataset.with_features(
        Sparse(starts_from(is_kept)[matrix.starts], *entries, matrix.width)
    )
