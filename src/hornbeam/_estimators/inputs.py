"""The arguments of `fit`, gathered into one object for each set of rows."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import narwhals.stable.v2 as nw
from scipy import sparse

from hornbeam._engine.errors import HornbeamError


@dataclass(frozen=True, eq=False)
class Rows:
    """The fields have the names of `DMatrix`'s arguments."""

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
    """`lists` are the arguments of `fit` that have an entry for each pair in `eval_set`."""
    pairs = [] if eval_set is None else list(eval_set)
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise TypeError("eval_set must be a list of (X, y) pairs, such as [(X_valid, y_valid)].")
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


def split_qid(X: Any) -> tuple[Any, Any]:
    """A frame without its column `qid`, and that column. Other data has no such column."""
    if nw.dependencies.is_polars_lazyframe(X):
        X = X.collect()
    if not nw.dependencies.is_into_dataframe(X):
        return X, None
    frame = nw.from_native(X, eager_only=True)
    if "qid" not in frame.columns:
        return X, None
    return frame.drop("qid").to_native(), frame.get_column("qid").to_numpy()
