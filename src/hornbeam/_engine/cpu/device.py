"""The processor as a device: the one object through which upper layers pass over rows."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from hornbeam._engine.arrays import F32, F64, I32, I64, Array, on_host
from hornbeam._engine.cpu import gradients, shap
from hornbeam._engine.cpu.binning import make_page
from hornbeam._engine.cpu.columns import sort_columns
from hornbeam._engine.cpu.flat_forest import FlatForest
from hornbeam._engine.cpu.predict import ForestPredictor, OutputKind
from hornbeam._engine.cpu.reduce import Reducer
from hornbeam._engine.cpu.rows import BinnedRows, SortedRows
from hornbeam._engine.cpu.sketch import cuts_of
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.layouts import Cuts, Dense, Matrix, Page, Sparse
from hornbeam._engine.data.nodes import Capacity
from hornbeam._engine.data.pages import Pages
from hornbeam._engine.data.reshaping import columns_of, values_of
from hornbeam._engine.data.value_checks import require_codes
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.maths.fixed_point import Magnitudes
from hornbeam._engine.maths.links import Link
from hornbeam._engine.maths.losses import Loss
from hornbeam._engine.maths.row_errors import RowMetric
from hornbeam._engine.maths.survival import Noise
from hornbeam._engine.params import DEFAULT_MAX_BIN
from hornbeam._engine.runtime.cluster import ALONE, Cluster
from hornbeam._engine.runtime.parallel import ThreadPool, tasks_for

T = TypeVar("T")
A = TypeVar("A", bound=Array)

_ROWS_PER_TASK = 4096  # For passes with an exponential or a logarithm in each row.


@dataclass(frozen=True)
class Device:
    """Whatever it sums, it sums over all of the cluster's workers."""

    pool: ThreadPool
    cluster: Cluster = ALONE

    def _launch(self, items: int) -> tuple[ThreadPool, int, int]:
        tasks = tasks_for(self.pool, items, _ROWS_PER_TASK)
        return self.pool, tasks, tasks

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Any:
        return np.empty(shape, dtype)

    def zeros(self, shape: tuple[int, ...], dtype: Any) -> Any:
        return np.zeros(shape, dtype)

    def put(self, given: T) -> T:
        """An array, or a tuple with some, on this device. What is not here yet is copied."""
        return on_host(given)

    def keep(self, given: T) -> T:
        """Like `put`, for what never changes, so that one copy can serve every call."""
        return on_host(given)

    def _reducer(self, planes: Array) -> Reducer:
        return Reducer(self.pool, self.cluster)

    def measure(self, planes: Array) -> list[Magnitudes]:
        return self._reducer(planes).measure(planes)

    def totals(self, planes: Array) -> F64:
        """Raises `NotFiniteError` if a value is not finite."""
        return self._reducer(planes).totals(planes)

    def total(self, values: Array) -> float:
        return float(self.totals(values[None])[0])

    def sums_by_group(self, planes: F32, scales: F64, groups: I32, count: int) -> I64:
        return self._reducer(planes).sums_by_group(planes, scales, groups, count)

    def total_weight(self, dataset: Dataset) -> float:
        return dataset.derived("total weight", lambda: self.total(self.keep(dataset.weights)))

    def sum_histograms(self, histograms: I64, built: I64) -> None:
        self.cluster.sum_selected(histograms, built)

    def count_rows(self, dataset: Dataset) -> int:
        count = np.array([dataset.rows], np.int64)
        self.cluster.sum(count)
        return int(count[0])

    def gradients(self, loss: Loss, margins: F32, labels: F32, weights: F32, out: F32) -> None:
        """For one output."""
        margins = np.ascontiguousarray(margins)
        gradients.loss_gradients(*self._launch(len(labels)), loss, margins, labels, weights, out)

    def softmax_gradients(self, chances: F32, labels: F32, weights: F32, out: F32) -> None:
        gradients.softmax_gradients(*self._launch(chances.size), chances, labels, weights, out)

    def aft_terms(self, noise: Noise, margins: F32, ranges: F32, weights: F32) -> F64:
        """Three planes: the weighted loss, gradient and Hessian."""
        out = np.empty((3, len(margins)))
        gradients.weighted_aft_terms(*self._launch(out.size), noise, margins, ranges, weights, out)
        return out

    def link(self, link: Link, values: A) -> A:
        """In place, for a contiguous array."""
        gradients.link_in_place(*self._launch(values.size), link, values.reshape(-1, copy=False))
        return values

    def softmax(self, margins: F32) -> F32:
        """In place."""
        gradients.softmax_in_place(*self._launch(margins.size), margins.ravel(), margins.shape[1])
        return margins

    def sort_rows(self, values: F32) -> F32:
        """In place."""
        values.sort(axis=1)
        return values

    def highest_output(self, values: F32) -> F32:
        """Its number, as one column."""
        return np.asarray(values.argmax(axis=1, keepdims=True), np.float32)

    def errors(self, metric: RowMetric, predictions: F32, labels: F32, weights: F32) -> F64:
        """Each row's weighted error, from its one prediction or its one for each class."""
        out, predictions = np.empty(len(labels)), np.ascontiguousarray(predictions)
        gradients.weighted_errors(
            *self._launch(len(out)), metric, predictions, labels, weights, out
        )
        return out

    def page_of(
        self, dataset: Dataset, max_bin: int | None, reference: Cuts | None = None
    ) -> Page | Pages:
        """The dataset in bins, which it keeps for the next call."""
        if isinstance(dataset.features, Dense | Sparse):
            bins = dataset.max_bin = max_bin or DEFAULT_MAX_BIN
            weights = dataset.weights
            return dataset.derived(
                "page", lambda: self.bin(dataset, weights, bins, reference), bins
            )
        if max_bin not in (None, dataset.max_bin):
            raise HornbeamError(
                f"max_bin is {max_bin}, but the QuantileDMatrix was binned with "
                f"max_bin={dataset.max_bin}. Give both the same value."
            )
        return dataset.features

    def bin(
        self, dataset: Dataset, weights: F32, max_bin: int, reference: Cuts | None = None
    ) -> Page:
        """Bin a dataset by its own quantiles under these weights, or by those of a reference."""
        matrix = dataset.require_values("tree_method='approx'")
        columns = dataset.derived("columns", lambda: columns_of(matrix))
        dataset.derived("codes", lambda: require_codes(dataset, columns))
        like = reference or dataset.categorical
        cuts = cuts_of(self.pool, self.cluster, columns, weights, max_bin, like)
        return make_page(self.pool, matrix, columns, cuts)

    def binned_rows(self, page: Page, capacity: Capacity) -> BinnedRows:
        return BinnedRows(self.pool, on_host(page), self.cluster.first_row, capacity)

    def features_of(self, dataset: Dataset) -> Matrix | Page | Pages:
        """Here, unless they are on disk."""
        return values_of(dataset.features) if dataset.has_values else on_host(dataset.features)

    def walk(self, walker: ForestPredictor, source: Matrix | Page, sink: OutputKind) -> None:
        walker.walk(self.pool, source, sink)

    def explain(self, source: Matrix, plan: FlatForest, shares: F64, out: F32, pairs: F32) -> None:
        shap.explain(self.pool, source, plan, shares, out, pairs)

    def sorted_rows(self, dataset: Dataset) -> SortedRows:
        self.cluster.refuse("tree_method='exact'")
        matrix = dataset.require_values("tree_method='exact'")
        columns = dataset.derived("sorted", lambda: sort_columns(self.pool, columns_of(matrix)))
        return SortedRows(self.pool, columns, dataset.rows)
