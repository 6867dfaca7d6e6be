"""The CPU as a `Device`."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike

from hornbeam._engine.arrays import (
    F32,
    F64,
    I32,
    I64,
    Mask,
    SameTensor,
    Tensor,
    as_ndarray,
    on_host,
)
from hornbeam._engine.backend import Capacity, HostDevice
from hornbeam._engine.cpu import gradients, shap
from hornbeam._engine.cpu.binning import make_page
from hornbeam._engine.cpu.predict import predictor_for
from hornbeam._engine.cpu.reduce import CpuReducer
from hornbeam._engine.cpu.rows import CpuRows, trees_at_once
from hornbeam._engine.cpu.sketch import cuts_from_sketches, cuts_of
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.layouts import Cuts, Matrix, Page
from hornbeam._engine.data.pages import Pages
from hornbeam._engine.data.reshaping import columns_of, values_of
from hornbeam._engine.data.value_checks import require_codes
from hornbeam._engine.kernels.flat_forest import FlatForest, PreparedForest
from hornbeam._engine.kernels.outputs import LeafOutput, MarginOutput, SaabasOutput
from hornbeam._engine.kernels.shap import NodeCovers
from hornbeam._engine.kernels.sketch import CutRequest, Sketch, Survey
from hornbeam._engine.maths.fixed_point import Magnitudes
from hornbeam._engine.maths.links import Link
from hornbeam._engine.maths.losses import Loss, UserLoss
from hornbeam._engine.maths.row_errors import RowMetric
from hornbeam._engine.maths.survival import AftDistribution
from hornbeam._engine.runtime.cluster import ALONE, Cluster
from hornbeam._engine.runtime.parallel import ThreadPool, tasks_for

T = TypeVar("T")

_ROWS_PER_TASK = 4096  # For passes with an exponential or a logarithm in each row.


class CpuDevice(HostDevice):
    """A thread pool, working on NumPy arrays."""

    def __init__(self, pool: ThreadPool, cluster: Cluster = ALONE) -> None:
        self.pool, self.cluster = pool, cluster

    def local(self) -> "CpuDevice":
        return CpuDevice(self.pool)

    def _launch(self, items: int) -> tuple[ThreadPool, int, int]:
        tasks = tasks_for(self.pool, items, _ROWS_PER_TASK)
        return self.pool, tasks, tasks

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Tensor:
        return np.empty(shape, dtype)

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> Tensor:
        return np.zeros(shape, dtype)

    def put(self, values: T) -> T:
        return on_host(values)

    def put_cached(self, values: T) -> T:
        return on_host(values)

    def measure(self, planes: Tensor) -> list[Magnitudes]:
        return CpuReducer(self.pool, self.cluster).measure(as_ndarray(planes))

    def totals(self, planes: Tensor) -> F64:
        return CpuReducer(self.pool, self.cluster).totals(as_ndarray(planes))

    def sums_by_group(self, planes: F32, scales: F64, groups: I32, count: int) -> I64:
        return CpuReducer(self.pool, self.cluster).sums_by_group(planes, scales, groups, count)

    def sum_histograms(self, histograms: Tensor, built: I64) -> None:
        self.cluster.sum_selected(as_ndarray(histograms), built)

    def gradients(
        self, loss: Loss, margins: Tensor, labels: F32, weights: F32, out: Tensor
    ) -> None:
        arrays = np.ascontiguousarray(margins), labels, weights, as_ndarray(out)
        if isinstance(loss, UserLoss):
            gradients.user_loss_gradients(*self._launch(len(labels)), loss.address(), *arrays)
        else:
            gradients.loss_gradients(*self._launch(len(labels)), loss, *arrays)

    def softmax_gradients(
        self, probabilities: Tensor, labels: F32, weights: F32, out: Tensor
    ) -> None:
        arrays = as_ndarray(probabilities), labels, weights, as_ndarray(out)
        gradients.softmax_gradients(*self._launch(probabilities.size), *arrays)

    def aft_terms(
        self, noise: AftDistribution, margins: Tensor, ranges: F32, weights: F32
    ) -> Tensor:
        out = np.empty((3, len(margins)))
        arrays = as_ndarray(margins), ranges, weights
        gradients.weighted_aft_terms(*self._launch(out.size), noise, *arrays, out)
        return out

    def errors(self, metric: RowMetric, predictions: Tensor, labels: F32, weights: F32) -> Tensor:
        out = np.empty(len(labels))
        arrays = np.ascontiguousarray(predictions), labels, weights
        gradients.weighted_errors(*self._launch(len(out)), metric, *arrays, out)
        return out

    def link(self, link: Link, values: SameTensor) -> SameTensor:
        flat = as_ndarray(values).reshape(-1, copy=False)
        gradients.link_in_place(*self._launch(flat.size), link, flat)
        return values

    def softmax(self, margins: SameTensor) -> SameTensor:
        flat = as_ndarray(margins).ravel()
        gradients.softmax_in_place(*self._launch(flat.size), flat, margins.shape[1])
        return margins

    def sort_rows(self, values: SameTensor) -> SameTensor:
        as_ndarray(values).sort(axis=1)
        return values

    def argmax(self, values: Tensor) -> Tensor:
        return np.asarray(as_ndarray(values).argmax(axis=1, keepdims=True), np.float32)

    def features_of(self, dataset: Dataset) -> Matrix | Page | Pages:
        return values_of(dataset.features) if dataset.has_values else on_host(dataset.features)

    def bin(
        self, dataset: Dataset, weights: F32, max_bin: int, reference: Cuts | None = None
    ) -> Page:
        matrix = dataset.require_values("tree_method='approx'")
        columns = dataset.derived("columns", lambda: columns_of(matrix))
        dataset.derived("codes", lambda: require_codes(dataset, columns))
        like = reference or dataset.categorical
        cuts = cuts_of(self.pool, self.cluster, columns, weights, max_bin, like)
        return make_page(self.pool, matrix, columns, cuts)

    def cuts_from_sketch(
        self,
        sketch: Callable[[CutRequest], Sketch],
        surveyed: Survey,
        weights: F32,
        max_bin: int,
        like: Cuts | Mask,
    ) -> Cuts:
        parts = [(slice(0, len(weights)), sketch)]
        return cuts_from_sketches(
            self.pool, self.cluster, lambda: parts, surveyed, weights, max_bin, like
        )

    def training_rows(self, page: Page, capacity: Capacity) -> CpuRows:
        return CpuRows(self.pool, on_host(page), self.cluster.first_row, capacity)

    def trees_at_once(self, page: Page | Pages, trees: int, leaves: int) -> int:
        if isinstance(page, Pages) or self.cluster.size > 1:
            return 1
        return trees_at_once(self.pool, page, trees, leaves)

    def predict_margins(self, forest: PreparedForest, source: Matrix | Page, out: Tensor) -> None:
        predictor_for(forest).predict(self.pool, source, MarginOutput(as_ndarray(out)))

    def predict_leaves(self, forest: PreparedForest, source: Matrix | Page, out: Tensor) -> None:
        predictor_for(forest).predict(self.pool, source, LeafOutput(as_ndarray(out)))

    def approx_contributions(
        self, forest: PreparedForest, source: Matrix, covers: NodeCovers, out: Tensor
    ) -> None:
        result = SaabasOutput(as_ndarray(out), covers.parents, covers.means)
        predictor_for(forest).predict(self.pool, source, result)

    def shap_values(
        self, forest: FlatForest, source: Matrix, covers: NodeCovers, out: Tensor, pairs: Tensor
    ) -> None:
        shap.add_shap_values(
            self.pool, source, forest, covers.fractions, as_ndarray(out), as_ndarray(pairs)
        )
