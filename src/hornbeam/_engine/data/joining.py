"""Joining batches of rows into one dataset, whether they come in turn or from several workers."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import Array
from hornbeam._engine.data.adapters import MOST_ROWS, Features
from hornbeam._engine.data.categories import FeatureCategories, are_same, union
from hornbeam._engine.data.dataset import ROW_FIELDS, Dataset
from hornbeam._engine.data.deriving import with_categories
from hornbeam._engine.data.kinds import Kinds, merge_kinds
from hornbeam._engine.data.layouts import Dense, Matrix
from hornbeam._engine.data.reshaping import as_sparse, join_rows, values_of
from hornbeam._engine.errors import HornbeamError


class BatchLayout(NamedTuple):
    """The columns and fields of a batch, or those that several batches have together."""

    width: int
    names: list[str] | None
    types: list[str] | None
    categories: FeatureCategories
    kinds: Kinds
    fields: dict[str, tuple[int, ...]]  # The shape of a row's part of each.
    is_sparse: bool
    has_rows: bool

    @classmethod
    def of(cls, batch: Dataset) -> "BatchLayout":
        """The layout of one dataset."""
        fields = {name: each.shape[1:] for name, each in batch.fields.items()}
        fields.pop("feature_weights", None)
        columns = batch.width, batch.names, batch.types, batch.categories, batch.kinds
        return cls(*columns, fields, batch.came_sparse, batch.rows > 0)

    def dataset(self, matrix: Matrix, nthread: int = 0) -> Dataset:
        """A dataset with these columns, and those values."""
        return Dataset(
            Features(matrix, self.names, self.types, self.categories, self.kinds), nthread
        )

    def empty_dataset(self, nthread: int = 0) -> Dataset:
        """A dataset with these columns, and no rows."""
        matrix = Dense(np.empty((0, self.width), np.float32))
        return self.dataset(as_sparse(matrix) if self.is_sparse else matrix, nthread)

    def recoded(self, batch: Dataset) -> Matrix:
        """A batch's values, in the category codes and the storage of this layout."""
        matrix = values_of(with_categories(batch, self.categories)[0].features)
        return as_sparse(matrix) if self.is_sparse else matrix

    def applied_to(self, batch: Dataset) -> Dataset:
        """A copy of a batch with these columns and fields. Bins and pages are left as they are."""
        if batch.has_values and not batch.rows:
            empty = self.empty_dataset(batch.nthread)
            for name, shape in self.fields.items():
                empty.fields[name] = np.empty((0, *shape), np.float32)
            if "group_ptr" in self.fields:
                empty.fields["group_ptr"] = np.zeros(1, np.int64)
            return empty
        features = batch.features
        if batch.has_values:
            features = with_categories(batch, self.categories)[0].features
        if batch.has_values and self.is_sparse:
            features = as_sparse(values_of(features))._replace(width=self.width)
        copy = batch.with_features(features)
        self.describe(copy)
        return copy

    def describe(self, dataset: Dataset) -> None:
        """Give these columns to a dataset whose values are, or will be, coded by them."""
        dataset.width, dataset.names, dataset.types = self.width, self.names, self.types
        dataset.categories, dataset.kinds = dict(self.categories), self.kinds
        dataset.came_sparse = self.is_sparse

    def join(self, batches: Iterable[Dataset]) -> Matrix:
        """The values of all the batches in one matrix."""
        filled = [batch for batch in batches if batch.rows] or [self.empty_dataset()]
        return join_rows([self.recoded(batch) for batch in filled])

    def label_of(self, feature: int) -> str:
        """How a message names a column."""
        return repr(self.names[feature]) if self.names else str(feature)


def _with_empty_columns_typed(layout: BatchLayout, other: BatchLayout) -> BatchLayout:
    """The layout with its empty columns, which have no type, given that of another batch."""
    if not (layout.types and other.types):
        return layout
    types, categories = list(layout.types), dict(layout.categories)
    for feature, kind in layout.kinds.items():
        if kind == "empty" and feature in other.categories:
            types[feature], categories[feature] = "c", other.categories[feature]
        elif kind == "empty" and feature in categories and other.kinds.get(feature) != "empty":
            types[feature] = "float"
            del categories[feature]
    return layout._replace(types=types, categories=dict(sorted(categories.items())))


def _categorical_features(layout: BatchLayout) -> set[int]:
    return {feature for feature, kind in enumerate(layout.types or ()) if kind == "c"}


def _require_same_fields(one: BatchLayout, other: BatchLayout) -> None:
    if odd := one.fields.keys() ^ other.fields.keys():
        raise HornbeamError(f"Only some of the batches have {' and '.join(sorted(odd))}.")
    for field, shape in one.fields.items():
        if other.fields[field] != shape:
            raise HornbeamError(f"The batches differ in the number of columns of {field}.")


class LayoutMerger:
    """Merges the layouts of batches, in time that is linear in their number of categories.

    The result does not depend on their order. Where a column's categories differ between batches,
    it has their sorted union.
    """

    def __init__(self, first: BatchLayout) -> None:
        self._merged = first  # With each column's first list of categories.
        self._known: dict[int, set[Any]] = {}  # For the columns whose lists have differed.
        self._additions: dict[int, list[Array]] = {}

    def add(self, layout: BatchLayout, name: str) -> None:
        """Take in one more batch, which an error calls `name`."""
        merged = self._merged
        if not (merged.has_rows and layout.has_rows):  # An empty frame's types are often arbitrary.
            self._merged = layout if layout.has_rows else merged
            return
        other_columns = f"{name} has other columns than the first: its"
        if merged.width != layout.width:
            raise HornbeamError(f"{other_columns} width.")
        if merged.names != layout.names:
            raise HornbeamError(f"{other_columns} names.")
        merged = _with_empty_columns_typed(merged, layout)
        layout = _with_empty_columns_typed(layout, merged)
        if odd := _categorical_features(merged) ^ _categorical_features(layout):
            example = merged.label_of(min(odd))
            raise HornbeamError(f"{other_columns} categorical ones, such as {example}.")
        if merged.categories.keys() != layout.categories.keys():
            raise HornbeamError("Some batches have categories, and some have only their codes.")
        _require_same_fields(merged, layout)
        for feature, own in layout.categories.items():
            if not are_same(own, merged.categories[feature]):
                self._add_categories(feature, merged.categories[feature], own)
        types = merged.types or layout.types
        if merged.types and layout.types:  # Whole numbers turn into floats wherever one is missing.
            pairs = zip(merged.types, layout.types, strict=True)
            types = [own if own == theirs else "float" for own, theirs in pairs]
        self._merged = merged._replace(
            types=types,
            kinds=merge_kinds(merged.kinds, layout.kinds, self._known, merged.label_of),
            is_sparse=merged.is_sparse or layout.is_sparse,
        )

    def _add_categories(self, feature: int, first: Array, own: Array) -> None:
        if feature not in self._known:
            self._known[feature], self._additions[feature] = set(first.tolist()), []
        known = self._known[feature]
        new = own[np.array([category not in known for category in own.tolist()], np.bool_)]
        known.update(new.tolist())
        self._additions[feature].append(new)

    def layout(self) -> BatchLayout:
        """The layout of all the batches so far."""
        merged, categories = self._merged, dict(self._merged.categories)
        for feature, additions in self._additions.items():
            lists = [categories[feature], *additions]
            categories[feature] = union(lists, merged.label_of(feature))
        return merged._replace(categories=categories)


def merge_layouts(first: BatchLayout, *others: BatchLayout) -> BatchLayout:
    """The layout that partitions have together."""
    merger = LayoutMerger(first)
    for layout in others:
        merger.add(layout, "A partition")
    return merger.layout()


class BatchJoiner:
    """Collects the layout and the fields of batches, but not their feature values."""

    def __init__(self) -> None:
        self._merger: LayoutMerger | None = None
        self._batches = self._rows = 0
        self._parts: dict[str, list[Array]] = {}
        self._feature_weights: Array | None = None

    def add(self, batch: Dataset, query_ids: Any = None) -> None:
        """Take in a batch. `query_ids` come apart, since a query may go on in the next one."""
        if self._merger is None:
            self._merger = LayoutMerger(BatchLayout.of(batch))
        else:
            self._merger.add(BatchLayout.of(batch), f"Batch {self._batches}")
        self._batches, self._rows = self._batches + 1, self._rows + batch.rows
        if self._rows > MOST_ROWS:
            raise HornbeamError(f"The batches have more rows than the limit, {MOST_ROWS:,}.")
        self._feature_weights = batch.fields.get("feature_weights", self._feature_weights)
        if not batch.rows:
            return
        parts = {name: batch.fields[name] for name in ROW_FIELDS if name in batch.fields}
        if "weight" in parts:
            parts["weight"] = batch.weights
        if query_ids is not None:
            parts["qid"] = np.array(query_ids).ravel()
        elif "group_ptr" in batch.fields:
            parts["group"] = np.diff(batch.group_starts)
        for name, part in parts.items():
            self._parts.setdefault(name, []).append(part)

    def finish(self, nthread: int) -> tuple[Dataset, BatchLayout]:
        """A dataset with every row's fields, whose values are still to come, and their layout."""
        if self._merger is None:
            raise HornbeamError("The iterator gave no data: next() must call input_data(data=...).")
        layout = self._merger.layout()
        joined = layout.empty_dataset(nthread)
        joined.rows = self._rows
        if self._feature_weights is not None:
            joined.fields["feature_weights"] = self._feature_weights
        for name in list(self._parts):
            values = np.concatenate(self._parts.pop(name))
            if name in ROW_FIELDS:
                joined.fields[name] = values
            else:
                joined.set_field(name, values)
        return joined, layout
