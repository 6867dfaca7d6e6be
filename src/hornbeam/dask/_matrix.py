"""`DaskDMatrix` and `DaskQuantileDMatrix`: partitions that are kept on a cluster."""

from collections.abc import Generator, Sequence
from operator import attrgetter
from typing import Any, Self

import dask
import numpy as np
from distributed import Client

from hornbeam._api.dmatrix import Categories
from hornbeam._api.positional import also_by_position
from hornbeam._distributed.partitions import Partitioning, QuerySummary
from hornbeam._distributed.shards import FieldEncoder, MatrixOptions
from hornbeam._engine import HornbeamError, parse_value, warn
from hornbeam.dask._client import client_or_default, lost_partition_errors, results_of, run_blocking
from hornbeam.dask._collections import Partitions


class DaskDMatrix:
    """A `DMatrix` on a cluster. Building one computes its partitions, which stay on the workers.

    The data and its fields are Dask arrays, frames or series. They are matched by the order of
    their rows, so their partitions need not line up. With an asynchronous client, await the matrix.

    Args:
        client: The cluster's client, or None for Dask's default one.
        data: A Dask array, dense or sparse, or a Dask frame, whose columns are as for `DMatrix`.
        label: A value for each row, or a column for each target.
        weight: A weight for each row, or for each query. By default, all are 1.
        base_margin: The margins to start from, in place of `base_score`.
        missing: A value that means missing, as NaN always does.
        silent: Has no effect, since building a matrix prints nothing.
        feature_names: A name for each feature. By default, a frame's own.
        feature_types: A type for each feature, as for `DMatrix`. By default, a frame's own.
        group: Must be None, since groups cannot be divided among workers. Use `qid`.
        qid: Each row's query, with a query's rows together. One may span several partitions.
        label_lower_bound: For `survival:aft`, the earliest time of each row's event.
        label_upper_bound: For `survival:aft`, the latest time, which may be inf.
        feature_weights: How likely each feature is to be drawn by `colsample_*`.
        enable_categorical: Whether a frame may have columns of categories or of text.

    Attributes:
        missing, feature_names, feature_types, feature_weights: The arguments of those names.
        enable_categorical: The argument of that name.

    Examples:
        >>> import dask.array as da
        >>> from distributed import Client
        >>> from hornbeam.dask import DaskDMatrix
        >>> X = da.arange(300, chunks=150).reshape(100, 3)
        >>> with Client(processes=False, protocol="tcp", dashboard_address="127.0.0.1:0") as client:
        ...     DaskDMatrix(client, X, label=X[:, 0]).num_col()
        3
    """

    _encode_fields: FieldEncoder | None = None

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
        self._loading: Any = run_blocking(client, lambda: self._load(client, partitions))

    def __await__(self) -> Generator[Any, None, Self]:
        loading, self._loading = self._loading, None
        if loading is not None:
            yield from loading.__await__()
        return self

    def _load(self, client: Client, partitions: dict[str, Partitions]) -> None:
        """Compute the partitions, and fetch their sizes."""
        with lost_partition_errors():
            # All in one graph, so that the fields share the reading of a file.
            parts = [dask.delayed(part) for each in partitions.values() for part in each.parts]
            futures = iter(client.compute(parts))
            self._futures = {
                name: [next(futures) for _ in each.parts] for name, each in partitions.items()
            }
            shapes = {
                name: client.map(attrgetter("shape"), each) for name, each in self._futures.items()
            }
            queries = client.map(QuerySummary.of, self._futures.get("qid", []))
        shapes, queries = results_of(client, [shapes, queries])
        if len(shapes["data"][0]) != 2:
            raise HornbeamError("The data must have 2 dimensions, rows by features.")
        self._width = shapes["data"][0][1]
        sizes = {name: [shape[0] for shape in each] for name, each in shapes.items()}
        self._partitioning = Partitioning(sizes, queries)
        if dask.is_dask_collection(self.feature_weights):
            self.feature_weights = client.compute(self.feature_weights).result()

    def num_col(self) -> int:
        """The number of features."""
        return int(self._width)

    def _options(self) -> MatrixOptions:
        info = {
            "feature_names": self.feature_names,
            "feature_types": self.feature_types,
            "feature_weights": self.feature_weights,
        }
        return MatrixOptions(self.missing, info, self.enable_categorical, self._encode_fields)

    def __reduce__(self) -> Any:
        raise TypeError(f"A {type(self).__name__} cannot be pickled. Its rows are on the cluster.")


class DaskQuantileDMatrix(DaskDMatrix):
    """A `DaskDMatrix` of which training keeps only the bins, as in a `QuantileDMatrix`.

    It takes less memory on the workers, and trains the same model with `tree_method="hist"`.

    Args:
        client: The cluster's client, or None for Dask's default one.
        data: A Dask array, dense or sparse, or a Dask frame, whose columns are as for `DMatrix`.
        max_bin: The most bins for a feature, which training's `max_bin` must equal. By default,
            that of `ref`, or else 256.
        ref: The training matrix, whose columns, categories and bins this one then takes. Data to
            evaluate on needs it.
        max_quantile_batches: Is not used, since the bins do not depend on the partitions.
        label, weight, base_margin, group, qid: The rows' fields, as for `DaskDMatrix`.
        label_lower_bound, label_upper_bound: The times for `survival:aft`, as for `DaskDMatrix`.
        feature_names, feature_types, feature_weights: The features' fields, as for `DaskDMatrix`.
        missing, silent, enable_categorical: As for `DaskDMatrix`.

    Attributes:
        max_bin, ref: The arguments of those names.

    Examples:
        >>> import dask.array as da
        >>> from distributed import Client
        >>> from hornbeam.dask import DaskQuantileDMatrix
        >>> X = da.arange(300, chunks=150).reshape(100, 3)
        >>> with Client(processes=False, protocol="tcp", dashboard_address="127.0.0.1:0") as client:
        ...     train = DaskQuantileDMatrix(client, X[:80], X[:80, 0], max_bin=16)
        ...     valid = DaskQuantileDMatrix(client, X[80:], X[80:, 0], ref=train)
        >>> valid.ref is train
        True
    """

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
        if max_quantile_batches is not None:
            warn("max_quantile_batches is not used: the bins do not depend on the batches.")
        self.max_bin = None if max_bin is None else parse_value("max_bin", max_bin)
        self.ref = None if ref is None else require_matrix(ref, "ref")
        super().__init__(
            client,
            data,
            label,
            weight=weight,
            base_margin=base_margin,
            missing=missing,
            silent=silent,
            feature_names=feature_names,
            feature_types=feature_types,
            group=group,
            qid=qid,
            label_lower_bound=label_lower_bound,
            label_upper_bound=label_upper_bound,
            feature_weights=feature_weights,
            enable_categorical=enable_categorical,
        )

    def _options(self) -> MatrixOptions:
        return super()._options()._replace(is_binned=True, max_bin=self.max_bin)


def require_matrix(matrix: object, argument: str) -> DaskDMatrix:
    """Check that an argument is a `DaskDMatrix` that has been loaded."""
    if not isinstance(matrix, DaskDMatrix):
        raise TypeError(f"{argument} must be a DaskDMatrix, not {type(matrix).__name__}.")
    if matrix._loading is not None:
        raise TypeError(f"{argument} belongs to an asynchronous client, and must be awaited first.")
    return matrix
