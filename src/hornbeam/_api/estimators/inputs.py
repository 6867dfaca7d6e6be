"""The arguments of `fit`, gathered into one object for each set of rows."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import narwhals.stable.v2 as nw
from scipy import sparse

from hornbeam._engine import HornbeamError, HornbeamTypeError
from hornbeam._tabular.frames import read_column
from hornbeam._tabular.inputs import frame_of, read_offset
from hornbeam._tabular.records import records_in
from hornbeam._tabular.schema import Schema


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows for training or evaluation. The fields are named as `DMatrix`'s arguments."""

    data: Any
    label: Any = None
    weight: Any = None
    base_margin: Any = None
    group: Any = None
    qid: Any = None

    def is_same(self, other: "Rows") -> bool:
        return all(getattr(self, row.name) is getattr(other, row.name) for row in fields(self))


_FIELD_OF = {
    "sample_weight_eval_set": "weight",
    "base_margin_eval_set": "base_margin",
    "eval_group": "group",
    "eval_qid": "qid",
}


def evaluation_rows(
    eval_set: Sequence[tuple[Any, Any]] | None, **lists: Sequence[Any] | None
) -> list[Rows]:
    """The evaluation sets. `lists` are the arguments of `fit` with an entry for each of them."""
    pairs = [] if eval_set is None else list(eval_set)
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise HornbeamTypeError(
            "eval_set must be a list of (X, y) pairs, such as [(X_valid, y_valid)]."
        )
    given = {name: list(entries) for name, entries in lists.items() if entries is not None}
    for name, entries in given.items():
        if len(entries) != len(pairs):
            raise HornbeamError(
                f"{name} must have an entry for each of the {len(pairs)} pairs in eval_set, "
                f"but it has {len(entries):,}."
            )
    return [
        Rows(X, y, **{_FIELD_OF[name]: entries[index] for name, entries in given.items()})
        for index, (X, y) in enumerate(pairs)
    ]


def in_memory(values: Any) -> Any:
    """A target that NumPy can read: a sparse one made dense, and a lazy frame collected."""
    if sparse.issparse(values):
        return values.toarray()
    return values.collect() if nw.dependencies.is_polars_lazyframe(values) else values


def offset_schema(offset: Any, exposure: Any) -> Schema:
    """A schema with only an estimator's `exposure`, or its `offset`: a name for each output."""
    if exposure is not None:
        if offset is not None:
            raise HornbeamError("Give exposure or offset, not both: an offset is its logarithm.")
        if not isinstance(exposure, str):
            raise HornbeamError("exposure must be the name of a column of X.")
        return Schema(offset=[exposure], is_exposure=True)
    names = [] if offset is None else offset if isinstance(offset, list | tuple) else [offset]
    if not all(isinstance(name, str) for name in names):
        raise HornbeamError(
            "offset must be the name of a column of X, or a list with one for each output. "
            "Values go to fit and predict as base_margin."
        )
    return Schema(offset=list(names))


def with_offset(rows: Rows, schema: Schema) -> Rows:
    """Turn the schema's offset columns into the base margin, unless one is given instead."""
    names = schema.offset
    if not names or records_in(rows.data) is not None:  # The booster reads a record's offset.
        return rows
    frame = frame_of(rows.data)
    absent = [name for name in names if frame is None or name not in frame.columns]
    if rows.base_margin is not None and absent == names:
        return rows
    if frame is None or absent:
        remedy = " In a Pipeline, call set_output(transform='pandas')." if frame is None else ""
        raise HornbeamError(
            f"{schema.offset_role} needs X to be a frame with the column {absent[0]!r}.{remedy}"
        )
    columns = [read_column(frame.get_column(name)) for name in names]
    margins = read_offset(schema, columns, rows.base_margin)
    return replace(rows, data=frame.drop(*set(names)).to_native(), base_margin=margins)


def without_column(rows: Rows, name: str | None) -> Rows:
    """The rows without that column, if they have it."""
    frame = None if name is None else frame_of(rows.data)
    if frame is None or name not in frame.columns:
        return rows
    return replace(rows, data=frame.drop(name).to_native())


def split_qid(X: Any) -> tuple[Any, Any]:
    """A frame without its column `qid`, and that column. Other data has no such column."""
    frame = frame_of(X)
    if frame is None or "qid" not in frame.columns:
        return X, None
    return frame.drop("qid").to_native(), frame.get_column("qid").to_numpy()
