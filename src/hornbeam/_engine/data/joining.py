"""Batches of rows as one dataset, whether they come in turn or lie with several workers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import Array
from hornbeam._engine.data import categories
from hornbeam._engine.data.adapters import MOST_ROWS, Table
from hornbeam._engine.data.categories import Levels
from hornbeam._engine.data.dataset import ROW_FIELDS, Dataset
from hornbeam._engine.data.deriving import with_levels
from hornbeam._engine.data.kinds import Kinds, merge_kinds
from hornbeam._engine.data.layouts import Dense, Matrix
from hornbeam._engine.data.reshaping import as_sparse, join_rows, values_of
from hornbeam._engine.errors import HornbeamError


class Schema(NamedTuple):
    """What all batches share."""

    width: int
    names: list[str] | None
    types: list[str] | None
    levels: Levels
    kinds: Kinds
    fields: dict[str, tuple[int, ...]]  # The shape of a row's part of each.
    is_sparse: bool
    has_rows: bool
    blank: frozenset[int]  # A frame's columns without values, which may be text in other batches.

    def _typed_like(self, other: "Schema") -> "Schema":
        taken = {at: other.levels[at] for at in self.blank & other.levels.keys()}
        types = self.types and ["c" if at in taken else kind for at, kind in enumerate(self.types)]
        return self._replace(types=types, levels=dict(sorted((self.levels | taken).items())))

    def outline(self, nthread: int) -> Dataset:
        """A dataset with these columns, and no rows."""
        matrix = Dense(np.empty((0, self.width), np.float32))
        table = Table(as_sparse(matrix) if self.is_sparse else matrix, *self[1:5])
        return Dataset(table, nthread)

    def conform(self, batch: Dataset) -> Matrix:
        """A batch's values, in the codes and the layout of all."""
        matrix = values_of(with_levels(batch, self.levels)[0].features)
        return as_sparse(matrix) if self.is_sparse else matrix


def schema_of(batch: Dataset) -> Schema:
    fields = {name: each.shape[1:] for name, each in batch.fields.items()}
    fields.pop("feature_weights", None)
    floats = (at for at, kind in enumerate(batch.types or ()) if kind == "float")
    return Schema(
        batch.width,
        batch.names,
        batch.types,
        batch.levels,
        batch.kinds,
        fields,
        batch.came_sparse,
        batch.rows > 0,
        frozenset(filter(batch.is_blank, floats)),
    )


def _coded(schema: Schema) -> list[int]:
    return [feature for feature, kind in enumerate(schema.types or ()) if kind == "c"]


def merge_schemas(one: Schema, other: Schema, name: str = "A partition") -> Schema:
    """A batch without rows has no say, since an empty frame's types are often arbitrary."""
    if not (one.has_rows and other.has_rows):
        return other if other.has_rows else one
    one, other = one._typed_like(other), other._typed_like(one)
    differences = {
        "width": one.width != other.width,
        "names": one.names != other.names,
        "categorical ones": _coded(one) != _coded(other),
    }
    for what in filter(differences.get, differences):
        raise HornbeamError(f"{name} has other columns than the first: its {what}.")
    if odd := one.fields.keys() ^ other.fields.keys():
        raise HornbeamError(f"Only some of the batches have {' and '.join(sorted(odd))}.")
    for field, _ in one.fields.items() - other.fields.items():
        raise HornbeamError(f"The batches differ in the number of columns of {field}.")
    if one.levels.keys() != other.levels.keys():
        raise HornbeamError("Some batches have categories, and some have only their codes.")
    label_of = one.outline(0).label_of
    levels = {
        feature: categories.union([own, other.levels[feature]], label_of(feature))
        for feature, own in one.levels.items()
    }
    reordered = {at for at, own in one.levels.items() if not np.array_equal(own, other.levels[at])}
    kinds = merge_kinds(one.kinds, other.kinds, reordered, label_of)
    types = one.types or other.types
    if one.types and other.types:  # Whole numbers turn into floats wherever one is missing.
        pairs = zip(one.types, other.types, strict=True)
        types = [own if own == theirs else "float" for own, theirs in pairs]
    is_sparse, blank = one.is_sparse or other.is_sparse, one.blank & other.blank
    return one._replace(types=types, levels=levels, kinds=kinds, is_sparse=is_sparse, blank=blank)


class Joiner:
    """Keeps all of each batch but its feature values."""

    def __init__(self) -> None:
        self._schema: Schema | None = None
        self._batches = self._rows = 0
        self._parts: dict[str, list[Array]] = {}
        self._feature_weights: Array | None = None

    def add(self, batch: Dataset, query_ids: Any = None) -> None:
        """`query_ids` come apart from their batch, since a query may go on in the next one."""
        own = schema_of(batch)
        self._schema = merge_schemas(self._schema or own, own, f"Batch {self._batches}")
        self._batches, self._rows = self._batches + 1, self._rows + batch.rows
        if self._rows > MOST_ROWS:
            raise HornbeamError(f"The batches have more rows than the limit, {MOST_ROWS:,}.")
        self._feature_weights = batch.fields.get("feature_weights", self._feature_weights)
        parts = {name: batch.fields[name] for name in ROW_FIELDS if name in batch.fields}
        if "weight" in parts:
            parts["weight"] = batch.weights
        if query_ids is not None:
            parts["qid"] = np.array(query_ids).ravel()
        elif "group_ptr" in batch.fields:
            parts["group"] = np.diff(batch.group_starts)
        for name, part in parts.items() if batch.rows else ():
            self._parts.setdefault(name, []).append(part)

    @property
    def schema(self) -> Schema:
        if self._schema is None:
            raise HornbeamError("The iterator gave no data: next() must call input_data(data=...).")
        return self._schema

    def finish(self, nthread: int) -> Dataset:
        """Every row's fields, with the feature values still to be put in."""
        joined = self.schema.outline(nthread)
        joined.rows = self._rows
        if self._feature_weights is not None:
            joined.fields["feature_weights"] = self._feature_weights
        for name in list(self._parts):
            values = np.concatenate(self._parts.pop(name))
            if name in ROW_FIELDS:
                joined.fields[name] = values
            else:
                joined.set_field(name, values)
        return joined


def joined_values(schema: Schema, batches: Sequence[Dataset]) -> Matrix:
    filled = [batch for batch in batches if batch.rows] or [schema.outline(0)]
    return join_rows([schema.conform(batch) for batch in filled])
