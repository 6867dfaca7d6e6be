"""`Chunk`: some rows of a file, with their features and the columns that go with those."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from hornbeam._engine import F64, Array


@dataclass(frozen=True)
class Chunk:
    """Rows that have been read. All but `source` have an entry for each row."""

    source: str
    features: Any  # A pandas frame, or a CSR matrix for a libsvm file.
    labels: Array | None = None  # Numbers, or text with the type `object`.
    weights: F64 | None = None
    queries: Array | None = None
    events: F64 | None = None
    offsets: F64 | None = None  # A column for each output.
    spectators: F64 | None = None

    @property
    def rows(self) -> int:
        return int(self.features.shape[0])

    @property
    def is_sparse(self) -> bool:
        return hasattr(self.features, "tocsr")

    def take(self, rows: Array) -> "Chunk":
        """The rows that these indices or this mask pick."""
        features = self.features[rows] if self.is_sparse else self.features.iloc[rows]
        arrays = {name: each[rows] for name, each in self.arrays().items()}
        return replace(self, features=features, **arrays)

    def grouped(self) -> "Chunk":
        """The chunk with each query's rows together, in the order of their first rows."""
        if self.queries is None:
            return self
        _, firsts, codes = np.unique(self.queries, return_index=True, return_inverse=True)
        return self.take(np.argsort(firsts[codes], kind="stable"))

    def arrays(self) -> dict[str, Any]:
        """The fields other than the features that it has, by name."""
        arrays = {each.name: getattr(self, each.name) for each in fields(self)[2:]}
        return {name: each for name, each in arrays.items() if each is not None}


def concatenate(chunks: Sequence[Chunk], source: str) -> Chunk:
    """All the rows of chunks that were read alike."""
    if len(chunks) == 1:
        return chunks[0]
    parts = [each for each in chunks if each.rows] or chunks[:1]
    arrays = [each.arrays() for each in parts]
    joined = {name: np.concatenate([each[name] for each in arrays]) for name in arrays[0]}
    join = _join_matrices if parts[0].is_sparse else _join_frames
    return Chunk(source, join([each.features for each in chunks]), **joined)


def _join_matrices(matrices: list[Any]) -> Any:
    from scipy.sparse import vstack

    width = max(each.shape[1] for each in matrices)
    for each in matrices:
        each.resize(each.shape[0], width)
    return vstack(matrices, format="csr")


def _join_frames(frames: list[Any]) -> Any:
    import pandas as pd

    columns = {}
    for name in frames[0]:
        parts = [frame[name] for frame in frames]
        if parts[0].dtype == "category":
            columns[name] = pd.api.types.union_categoricals(parts, sort_categories=True)
        else:
            columns[name] = np.concatenate(parts)
    return pd.DataFrame(columns, copy=False)
