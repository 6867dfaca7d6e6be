"""A GPU as a `Device`."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike

from hornbeam._engine.arrays import F32, F64, I32, I64, Array, SameTensor, Tensor
from hornbeam._engine.backend import Capacity, Device, HostDevice
from hornbeam._engine.cuda import binning, gradients, predict, shap
from hornbeam._engine.cuda.launches import page_on
from hornbeam._engine.cuda.reduce import CudaReducer
from hornbeam._engine.cuda.rows import CudaRows
from hornbeam._engine.cuda_runtime import arrays
from hornbeam._engine.cuda_runtime.arrays import CudaArray
from hornbeam._engine.cuda_runtime.gpu import Gpu
from hornbeam._engine.cuda_runtime.grids import grid_for
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.layouts import Cuts, Dense, DensePage, Matrix, Page, SparsePage
from hornbeam._engine.data.pages import Pages
from hornbeam._engine.data.value_checks import require_codes
from hornbeam._engine.kernels.flat_forest import FlatForest, PreparedForest
from hornbeam._engine.kernels.outputs import LeafOutput, MarginOutput, SaabasOutput
from hornbeam._engine.kernels.shap import NodeCovers
from hornbeam._engine.maths.fixed_point import Magnitudes
from hornbeam._engine.maths.links import Link
from hornbeam._engine.maths.losses import Loss
from hornbeam._engine.maths.row_errors import RowMetric
from hornbeam._engine.maths.survival import AftDistribution

T = TypeVar("T")


class CudaDevice(Device):
    """One GPU. An operation runs where its array is, so those on NumPy arrays go to `host`."""

    def __init__(self, host: HostDevice, gpu: Gpu) -> None:
        self.pool, self.cluster = host.pool, host.cluster
        self._host, self._gpu = host, gpu

    def local(self) -> "CudaDevice":
        return CudaDevice(self._host.local(), self._gpu)

    def _over_rows(self, kernel: Callable[..., None], rows: int, *arguments: object) -> None:
        """Launch a kernel. Its host arrays are labels and weights, which never change."""
        self._gpu.launch(kernel, grid_for(self._gpu, rows), arrays.put_cached(self._gpu, arguments))

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> CudaArray:
        return cast(CudaArray, arrays.empty(self._gpu, shape, dtype))

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> CudaArray:
        return cast(CudaArray, arrays.zeros(self._gpu, shape, dtype))

    def put(self, values: T) -> T:
        return arrays.put(self._gpu, values)

    def put_cached(self, values: T) -> T:
        return arrays.put_cached(self._gpu, values)

    def measure(self, planes: Tensor) -> list[Magnitudes]:
        if not isinstance(planes, CudaArray):
            return self._host.measure(planes)
        return CudaReducer(self.cluster).measure(planes)

    def totals(self, planes: Tensor) -> F64:
        if not isinstance(planes, CudaArray):
            return self._host.totals(planes)
        return CudaReducer(self.cluster).totals(planes)

    def sums_by_group(self, planes: F32, scales: F64, groups: I32, count: int) -> I64:
        return self._host.sums_by_group(planes, scales, groups, count)

    def sum_histograms(self, histograms: Tensor, built: I64) -> None:
        if self.cluster.size > 1:
            copies = [cast(CudaArray, histograms[place]).download() for place in built]
            self._gpu.finish_downloads()
            sums = np.stack(copies)
            self.cluster.sum(sums)
            for place, own in zip(built, sums, strict=True):
                histograms[place] = own

    def gradients(
        self, loss: Loss, margins: Tensor, labels: F32, weights: F32, out: Tensor
    ) -> None:
        if isinstance(margins, CudaArray):
            arguments = loss, margins, labels, weights, out
            self._over_rows(gradients.loss_gradients, len(labels), *arguments)
        else:
            self._host.gradients(loss, margins, labels, weights, out)

    def softmax_gradients(
        self, probabilities: Tensor, labels: F32, weights: F32, out: Tensor
    ) -> None:
        if isinstance(probabilities, CudaArray):
            self._over_rows(
                gradients.softmax_gradients, len(labels), probabilities, labels, weights, out
            )
        else:
            self._host.softmax_gradients(probabilities, labels, weights, out)

    def aft_terms(
        self, noise: AftDistribution, margins: Tensor, ranges: F32, weights: F32
    ) -> Tensor:
        if not isinstance(margins, CudaArray):
            return self._host.aft_terms(noise, margins, ranges, weights)
        out = self.empty((3, len(weights)), np.float64)
        arguments = noise, margins, ranges, weights, out
        self._over_rows(gradients.weighted_aft_terms, len(weights), *arguments)
        return out

    def errors(self, metric: RowMetric, predictions: Tensor, labels: F32, weights: F32) -> Tensor:
        if not isinstance(predictions, CudaArray):
            return self._host.errors(metric, predictions, labels, weights)
        out = self.empty((len(labels),), np.float64)
        arguments = metric, predictions, labels, weights, out
        self._over_rows(gradients.weighted_errors, len(labels), *arguments)
        return out

    def link(self, link: Link, values: SameTensor) -> SameTensor:
        if not isinstance(values, CudaArray):
            return self._host.link(link, values)
        self._over_rows(gradients.link_in_place, values.size, link, values.ravel())
        return values

    def softmax(self, margins: SameTensor) -> SameTensor:
        if not isinstance(margins, CudaArray):
            return self._host.softmax(margins)
        self._over_rows(gradients.softmax_in_place, len(margins), margins)
        return margins

    def sort_rows(self, values: SameTensor) -> SameTensor:
        if not isinstance(values, CudaArray):
            return self._host.sort_rows(values)
        self._over_rows(gradients.sort_rows, len(values), values)
        return values

    def argmax(self, values: Tensor) -> Tensor:
        if not isinstance(values, CudaArray):
            return self._host.argmax(values)
        out = self.empty((len(values), 1), np.float32)
        self._over_rows(gradients.argmax, len(values), values, out)
        return out

    def features_of(self, dataset: Dataset) -> Matrix | Page | Pages:
        features = dataset.features
        if isinstance(features, DensePage | SparsePage):
            return page_on(self._gpu, features)
        # A dataset may view its caller's array, so it is the dataset that keeps the copy.
        return dataset.derived("on a GPU", lambda: arrays.put(self._gpu, features), self._gpu)

    def bin(
        self, dataset: Dataset, weights: F32, max_bin: int, reference: Cuts | None = None
    ) -> Page:
        given = dataset.features
        if not isinstance(given, Dense):
            return self._host.bin(dataset, weights, max_bin, reference)
        gpu, matrix = self._gpu, self.features_of(dataset)
        assert isinstance(matrix, Dense)
        dataset.derived("codes", lambda: require_codes(dataset, given))
        surveyed, sketch = binning.survey(gpu, matrix), partial(binning.sketch, gpu, matrix)
        like = reference or dataset.categorical
        cuts = self._host.cuts_from_sketch(sketch, surveyed, weights, max_bin, like)
        return binning.make_page(gpu, matrix, surveyed[0], cuts)

    def training_rows(self, page: Page, capacity: Capacity) -> CudaRows:
        return CudaRows(self._gpu, page, self.cluster.first_row, capacity)

    def predict_margins(self, forest: PreparedForest, source: Matrix | Page, out: Tensor) -> None:
        predict.predict_rows(self._gpu, source, forest.flat, MarginOutput(cast(Array, out)))

    def predict_leaves(self, forest: PreparedForest, source: Matrix | Page, out: Tensor) -> None:
        predict.predict_rows(self._gpu, source, forest.flat, LeafOutput(cast(Array, out)))

    def approx_contributions(
        self, forest: PreparedForest, source: Matrix, covers: NodeCovers, out: Tensor
    ) -> None:
        parents, means = arrays.put_cached(self._gpu, (covers.parents, covers.means))
        result = SaabasOutput(cast(Array, out), parents, means)
        predict.predict_rows(self._gpu, source, forest.flat, result)

    def shap_values(
        self, forest: FlatForest, source: Matrix, covers: NodeCovers, out: Tensor, pairs: Tensor
    ) -> None:
        shap.add_shap_values(self._gpu, source, forest, covers.fractions, out, pairs)
