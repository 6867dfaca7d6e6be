"""Datasets from other datasets: some of the rows, several batches joined, or new category codes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hornbeam._engine.arrays import Mask
from hornbeam._engine.data import categories
from hornbeam._engine.data.adapters import Table
from hornbeam._engine.data.categories import Levels
from hornbeam._engine.data.dataset import ROW_FIELDS, Dataset
from hornbeam._engine.data.layouts import Dense, Sparse, starts_from
from hornbeam._engine.data.numbers import read_only
from hornbeam._engine.data.reshaping import join_rows, take_rows, values_of
from hornbeam._engine.errors import HornbeamError


def select_rows(dataset: Dataset, given: Any) -> Dataset:
    """The result has no groups; each row keeps its group's weight."""
    rows = np.asarray(given)
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise HornbeamError("rindex must be a list of row numbers. np.flatnonzero converts a mask.")
    if rows.size and not 0 <= rows.min() <= rows.max() < dataset.rows:
        raise HornbeamError(f"rindex must hold row numbers from 0 to {dataset.rows - 1:,}.")
    rows = rows.astype(np.int64)
    matrix = take_rows(dataset.require_values("Slicing"), rows)
    part = Dataset(Table(matrix, dataset.names, dataset.types, dataset.levels), dataset.nthread)
    part.states_width = dataset.states_width
    for name, values in dataset.fields.items():
        if name in ROW_FIELDS:
            part.fields[name] = (dataset.weights if name == "weight" else values)[rows]
        elif name == "feature_weights":
            part.fields[name] = values
    return part


def with_levels(dataset: Dataset, wanted: Levels) -> tuple[Dataset, dict[int, list[Any]]]:
    """The dataset with its categories coded as `wanted`, and those that so became missing."""
    changed = [
        feature
        for feature, levels in dataset.levels.items()
        if feature in wanted and not np.array_equal(levels, wanted[feature])
    ]
    if not changed:
        return dataset, {}
    matrix = values_of(dataset.features)
    assert isinstance(matrix, Dense), "only frames have categories"
    values, lost = matrix.values.copy(), {}
    for feature in changed:
        values[:, feature], lost[feature] = categories.recode(
            values[:, feature], dataset.levels[feature], wanted[feature], dataset.label_of(feature)
        )
    recoded = dataset.with_features(Dense(read_only(values)))
    recoded.levels = dataset.levels | {feature: wanted[feature] for feature in changed}
    return recoded, {feature: levels for feature, levels in lost.items() if levels}


def without_zeros(dataset: Dataset, coded: Mask) -> Dataset:
    """The dataset with its zeros missing, but for those that are the codes of categories."""
    if not dataset.census.zeros:
        return dataset
    matrix = values_of(dataset.features)
    is_zero = matrix.values == 0
    is_code = coded if isinstance(matrix, Dense) else coded[matrix.features]
    if np.count_nonzero(is_zero & is_code) == dataset.census.zeros:
        return dataset
    dataset.require_values("zero_as_missing, unless the matrix is built with missing=0,")
    is_kept = ~is_zero | is_code
    if isinstance(matrix, Dense):
        values = np.where(is_kept, matrix.values, np.float32("nan"))
        return dataset.with_features(Dense(read_only(values)))
    entries = matrix.features[is_kept], matrix.values[is_kept]
    return dataset.with_features(
        Sparse(starts_from(is_kept)[matrix.starts], *entries, matrix.width)
    )


def join_batches(batches: Sequence[Dataset], query_ids: Sequence[Any]) -> Dataset:
    """`query_ids` come apart from their batches, since a query may go on in the next one."""
    if not batches:
        raise HornbeamError("The iterator gave no data: next() must call input_data(data=...).")
    first = batches[0]
    for number, batch in enumerate(batches):
        for what in ("width", "names", "categorical"):
            if not np.array_equal(getattr(batch, what), getattr(first, what)):
                raise HornbeamError(f"Batch {number} has other columns than the first: its {what}.")
        if odd := (set(batch.fields) ^ set(first.fields)) - {"feature_weights"}:
            raise HornbeamError(f"Only some of the batches have {' and '.join(sorted(odd))}.")
        if set(batch.levels) != set(first.levels):
            raise HornbeamError("Some batches have categories, and some have only their codes.")
    levels = {
        feature: categories.union(
            [batch.levels[feature] for batch in batches], first.label_of(feature)
        )
        for feature in first.levels
    }
    matrix = join_rows([values_of(with_levels(batch, levels)[0].features) for batch in batches])
    joined = Dataset(Table(matrix, first.names, first.types, levels), first.nthread)
    for name in first.fields:
        if name in ROW_FIELDS:
            parts = [batch.weights if name == "weight" else batch.fields[name] for batch in batches]
            if len({part.shape[1:] for part in parts}) > 1:
                raise HornbeamError(f"The batches differ in the number of columns of {name}.")
            joined.fields[name] = np.concatenate(parts)
    for batch in batches:
        if "feature_weights" in batch.fields:
            joined.fields["feature_weights"] = batch.fields["feature_weights"]
    if query_ids:
        joined.set_field("qid", np.concatenate([np.ravel(ids) for ids in query_ids]))
    elif "group_ptr" in first.fields:
        joined.set_field("group", np.concatenate([np.diff(each.group_starts) for each in batches]))
    return joined
