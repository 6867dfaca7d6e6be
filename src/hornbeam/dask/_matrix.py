"""`DaskDMatrix` and `DaskQuantileDMatrix`: partitions on a cluster, and who is to hold which."""

from collections.abc import Generator, Sequence
from typing import Any, Self

import dask
import numpy as np
from distributed import Client

from hornbeam._api.dmatrix import Categories
from hornbeam._api.positional import also_by_position
from hornbeam._engine import HornbeamError, parse_value, warn
from hornbeam.dask._partitions import Partitions, Piece, Queries, pieces_of, query_marks, shape_of
from hornbeam.dask._share import Reading, Recode
from hornbeam.dask._waiting import client_or_default, needing_partitions, results_of, run_for


class DaskDMatrix:
    """Rows on a cluster. Building one computes its partitions, and keeps them on the workers.

    The arguments are those of `DMatrix`, as Dask arrays, frames or series. They are matched by
    the order of their rows, so their partitions need not line up. Queries are given by `qid`, and
    may run on from one partition into the next. With an asynchronous client, await the matrix.
    """

    _recode: Recode | None = None

    @also_by_position
    def __init__(
        self,
        client: Client | None,
        data: Any,
        label: Any = None,
        *,
        weight: Any = None,
        base_margin: Any = None,
        missing: float | None = None,
        silent: bool = False,
        feature_names: Sequence[str] | None = None,
        feature_types: Sequence[str] | Categories | None = None,
        group: Any = None,
        qid: Any = None,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
        feature_weights: Any = None,
        enable_categorical: bool = True,
    ) -> None:
        if group is not None:
            raise HornbeamError("group cannot be divided among workers. Give each row a qid.")
        self.missing = np.nan if missing is None else missing
        self.feature_names, self.feature_types = feature_names, feature_types
        self.feature_weights, self.enable_categorical = feature_weights, enable_categorical
        fields = {
            "label": label,
            "weight": weight,
            "base_margin": base_margin,
            "qid": qid,
            "label_lower_bound": label_lower_bound,
            "label_upper_bound": label_upper_bound,
        }
        given = {"data": data} | {name: each for name, each in fields.items() if each is not None}
        partitions = {name: Partitions.of(each, name) for name, each in given.items()}
        client = client_or_default(client)
        self._loading: Any = run_for(client, lambda: self._load(client, partitions))

    def __await__(self) -> Generator[Any, None, Self]:
        loading, self._loading = self._loading, None
        if loading is not None:
            yield from loading.__await__()
        return self

    def _load(self, client: Client, partitions: dict[str, Partitions]) -> None:
        with needing_partitions():  # All at once, so that fields share the reading of a file.
            parts = [dask.delayed(part) for each in partitions.values() for part in each.parts]
            futures = iter(client.compute(parts))
            self._futures = {
                name: [next(futures) for _ in each.parts] for name, each in partitions.items()
            }
            flat = [future for each in self._futures.values() for future in each]
            asked = [
                client.map(shape_of, flat),
                client.map(Queries.of, self._futures.get("qid", [])),
            ]
        described, queries = results_of(client, asked)
        shapes = iter(described)
        self._sizes = {
            name: [next(shapes)[0] for _ in each] for name, each in self._futures.items()
        }
        if len(described[0]) != 2:
            raise HornbeamError("The data must have 2 dimensions, rows by features.")
        self._rows, self._width = sum(self._sizes["data"]), described[0][1]
        self._marks = query_marks(self._sizes["qid"], queries) if queries else None
        for name, sizes in self._sizes.items():
            if sum(sizes) != self._rows and not self._is_by_query(name):
                raise HornbeamError(
                    f"{name} has {sum(sizes):,} values, but the data has {self._rows:,} rows."
                )
        if dask.is_dask_collection(self.feature_weights):
            self.feature_weights = client.compute(self.feature_weights).result()

    def num_col(self) -> int:
        return int(self._width)

    def _is_by_query(self, field: str) -> bool:
        marks, count = self._marks, sum(self._sizes[field])
        return field == "weight" and marks is not None and count == marks[-1, 1]

    def _reading(self) -> Reading:
        info = {
            name: getattr(self, name)
            for name in ("feature_names", "feature_types", "feature_weights")
        }
        return Reading(self.missing, info, self.enable_categorical, self._recode)

    def _pieces(self, rank: int, workers: int) -> dict[str, list[Piece]]:
        """One worker's run of the rows, of about the same length as the others'."""
        rows = queries = [self._rows * at // workers for at in (rank, rank + 1)]
        if self._marks is not None:
            nearest = [abs(self._marks[:, 0] - row).argmin() for row in rows]
            rows, queries = self._marks[nearest].T.tolist()
        return {
            name: pieces_of(sizes, *(queries if self._is_by_query(name) else rows))
            for name, sizes in self._sizes.items()
        }

    def __reduce__(self) -> Any:
        raise TypeError(f"A {type(self).__name__} cannot be pickled. Its rows are on the cluster.")


class DaskQuantileDMatrix(DaskDMatrix):
    """A `DaskDMatrix` of which training keeps only the bins, as in a `QuantileDMatrix`."""

    @also_by_position
    def __init__(
        self,
        client: Client | None,
        data: Any,
        label: Any = None,
        *,
        weight: Any = None,
        base_margin: Any = None,
        missing: float | None = None,
        silent: bool = False,
        feature_names: Sequence[str] | None = None,
        feature_types: Sequence[str] | Categories | None = None,
        max_bin: int | None = None,
        ref: DaskDMatrix | None = None,
        group: Any = None,
        qid: Any = None,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
        feature_weights: Any = None,
        enable_categorical: bool = True,
        max_quantile_batches: int | None = None,
    ) -> None:
        own = ("self", "__class__", "max_bin", "ref", "max_quantile_batches", "own")
        shared = {name: value for name, value in dict(locals()).items() if name not in own}
        if max_quantile_batches is not None:
            warn("max_quantile_batches is not used: the bins do not depend on the batches.")
        self.max_bin = None if max_bin is None else parse_value("max_bin", max_bin)
        self.ref = None if ref is None else require_matrix(ref, "ref")
        super().__init__(**shared)

    def _reading(self) -> Reading:
        return super()._reading()._replace(is_binned=True, max_bin=self.max_bin)


def require_matrix(matrix: object, argument: str) -> DaskDMatrix:
    if not isinstance(matrix, DaskDMatrix):
        raise TypeError(f"{argument} must be a DaskDMatrix, not {type(matrix).__name__}.")
    if matrix._loading is not None:
        raise TypeError(f"{argument} belongs to an asynchronous client, and must be awaited first.")
    return matrix
