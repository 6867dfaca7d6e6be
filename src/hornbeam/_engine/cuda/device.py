"""A GPU as a device. An operation runs where its rows are, so those on the host stay there."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np

from hornbeam._engine.arrays import F32, F64, I64, Array, DeviceArray, on_host
from hornbeam._engine.cpu.device import A, Device
from hornbeam._engine.cpu.flat_forest import FlatForest
from hornbeam._engine.cpu.predict import ForestPredictor, OutputKind
from hornbeam._engine.cpu.reduce import Reducer
from hornbeam._engine.cpu.sketch import cuts_over
from hornbeam._engine.cuda import binning, gradients, predict, shap
from hornbeam._engine.cuda.reduce import CudaReducer
from hornbeam._engine.cuda.rows import CudaRows, page_on
from hornbeam._engine.cuda_runtime import arrays
from hornbeam._engine.cuda_runtime.driver import Gpu
from hornbeam._engine.cuda_runtime.grids import grid_for
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.layouts import Cuts, Dense, DensePage, Matrix, Page, SparsePage
from hornbeam._engine.data.nodes import Capacity
from hornbeam._engine.data.value_checks import require_codes
from hornbeam._engine.maths.links import Link
from hornbeam._engine.maths.losses import Loss
from hornbeam._engine.maths.row_errors import RowMetric
from hornbeam._engine.maths.survival import Noise

T = TypeVar("T")


@dataclass(frozen=True)
class CudaDevice(Device):
    gpu: Gpu = field(kw_only=True)

    def _over_rows(self, kernel: Callable[..., None], rows: int, *arguments: Any) -> None:
        """Arguments from the host are labels and weights, which never change."""
        self.gpu.launch(kernel, grid_for(self.gpu, rows), self.keep(arguments))

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Any:
        return arrays.empty(self.gpu, shape, dtype)

    def zeros(self, shape: tuple[int, ...], dtype: Any) -> Any:
        return arrays.zeros(self.gpu, shape, dtype)

    def put(self, given: T) -> T:
        return arrays.put(self.gpu, given)

    def keep(self, given: T) -> T:
        return arrays.kept(self.gpu, given)

    def _reducer(self, planes: Array) -> Reducer:
        return (CudaReducer if isinstance(planes, DeviceArray) else Reducer)(
            self.pool, self.cluster
        )

    def sum_histograms(self, histograms: I64, built: I64) -> None:
        if self.cluster.size > 1:
            sums = on_host(np.concatenate([histograms[place][None] for place in built]))
            self.cluster.sum(sums)
            for place, own in zip(built, sums, strict=True):
                histograms[place] = own

    def gradients(self, loss: Loss, margins: F32, labels: F32, weights: F32, out: F32) -> None:
        if not isinstance(margins, DeviceArray):
            return super().gradients(loss, margins, labels, weights, out)
        arguments = loss, margins, labels, weights, out
        return self._over_rows(gradients.loss_gradients, len(labels), *arguments)

    def softmax_gradients(self, chances: F32, labels: F32, weights: F32, out: F32) -> None:
        self._over_rows(gradients.softmax_gradients, len(labels), chances, labels, weights, out)

    def aft_terms(self, noise: Noise, margins: F32, ranges: F32, weights: F32) -> F64:
        if not isinstance(margins, DeviceArray):
            return super().aft_terms(noise, margins, ranges, weights)
        out: F64 = self.empty((3, len(weights)), np.float64)
        arguments = noise, margins, ranges, weights, out
        self._over_rows(gradients.weighted_aft_terms, len(weights), *arguments)
        return out

    def link(self, link: Link, values: A) -> A:
        if not isinstance(values, DeviceArray):
            return super().link(link, values)
        self._over_rows(gradients.link_in_place, values.size, link, values.ravel())
        return values

    def softmax(self, margins: F32) -> F32:
        if not isinstance(margins, DeviceArray):
            return super().softmax(margins)
        self._over_rows(gradients.softmax_in_place, len(margins), margins)
        return margins

    def sort_rows(self, values: F32) -> F32:
        if not isinstance(values, DeviceArray):
            return super().sort_rows(values)
        self._over_rows(gradients.sort_rows, len(values), values)
        return values

    def highest_output(self, values: F32) -> F32:
        if not isinstance(values, DeviceArray):
            return super().highest_output(values)
        out: F32 = self.empty((len(values), 1), np.float32)
        self._over_rows(gradients.find_highest, len(values), values, out)
        return out

    def errors(self, metric: RowMetric, predictions: F32, labels: F32, weights: F32) -> F64:
        if not isinstance(predictions, DeviceArray):
            return super().errors(metric, predictions, labels, weights)
        out: F64 = self.empty((len(labels),), np.float64)
        arguments = metric, predictions, labels, weights, out
        self._over_rows(gradients.weighted_errors, len(labels), *arguments)
        return out

    def features_of(self, dataset: Dataset) -> Any:
        """A dataset may view its caller's array, so it is the dataset that keeps the copy."""
        features = dataset.features
        if isinstance(features, DensePage | SparsePage):
            return page_on(self.gpu, features)
        return dataset.derived("on a GPU", lambda: self.put(features), self.gpu)

    def bin(
        self, dataset: Dataset, weights: F32, max_bin: int, reference: Cuts | None = None
    ) -> Page:
        if not isinstance(dataset.features, Dense):
            return super().bin(dataset, weights, max_bin, reference)
        gpu, matrix, given = self.gpu, self.features_of(dataset), dataset.features
        dataset.derived("codes", lambda: require_codes(dataset, given))
        survey, parts = binning.survey(gpu, matrix), [(slice(0, dataset.rows), matrix)]
        like, sketch = reference or dataset.categorical, partial(binning.sketch, gpu)
        cuts = cuts_over(
            self.pool, self.cluster, lambda: parts, survey, weights, max_bin, like, sketch
        )
        return binning.make_page(gpu, matrix, survey[0], cuts)

    def binned_rows(self, page: Page, capacity: Capacity) -> Any:
        return CudaRows(self.gpu, page, self.cluster.first_row, capacity)

    def walk(self, walker: ForestPredictor, source: Matrix | Page, sink: OutputKind) -> None:
        predict.walk(self.gpu, self.put(source), walker.plan, sink)

    def explain(self, source: Matrix, plan: FlatForest, shares: F64, out: F32, pairs: F32) -> None:
        shap.explain(self.gpu, self.put(source), plan, shares, out, pairs)
