"""The processor as a device: the one object through which upper layers pass over rows."""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, F64, Array
from hornbeam._engine.cpu import gradients, predict, reduce
from hornbeam._engine.cpu.binning import make_page
from hornbeam._engine.cpu.columns import sort_columns
from hornbeam._engine.cpu.rows import BinnedRows, SortedRows
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.layouts import Cuts, Dense, Matrix, Page, Sparse, columns_of
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.maths.losses import Loss, RowMetric
from hornbeam._engine.params import DEFAULT_MAX_BIN
from hornbeam._engine.runtime.cluster import ALONE, Cluster
from hornbeam._engine.runtime.team import Team, tasks_for

_ROWS_PER_TASK = 4096  # For passes with an exponential or a logarithm in each row.


class Device(NamedTuple):
    """Whatever it sums, it sums over all of the cluster's workers."""

    team: Team
    cluster: Cluster = ALONE

    def measure(self, planes: Array) -> list[reduce.Spread]:
        return reduce.measure(self.team, self.cluster, planes)

    def totals(self, planes: Array) -> F64:
        return reduce.totals(self.team, self.cluster, planes)

    def count_rows(self, dataset: Dataset) -> int:
        count = np.array([dataset.rows], np.int64)
        self.cluster.sum(count)
        return int(count[0])

    def gradients(self, loss: Loss, margins: F32, labels: F32, weights: F32, out: F32) -> None:
        tasks = tasks_for(self.team, len(labels), _ROWS_PER_TASK)
        flat = margins.reshape(-1)
        gradients.loss_gradients(self.team, tasks, tasks, loss, flat, labels, weights, out)

    def softmax_gradients(self, chances: F32, labels: F32, weights: F32, out: F32) -> None:
        tasks = tasks_for(self.team, chances.size, _ROWS_PER_TASK)
        gradients.softmax_gradients(self.team, tasks, tasks, chances, labels, weights, out)

    def sigmoid(self, margins: F32) -> F32:
        """In place."""
        tasks = tasks_for(self.team, margins.size, _ROWS_PER_TASK)
        gradients.sigmoid_in_place(self.team, tasks, tasks, margins.reshape(-1))
        return margins

    def softmax(self, margins: F32) -> F32:
        """In place."""
        tasks = tasks_for(self.team, margins.size, _ROWS_PER_TASK)
        gradients.softmax_in_place(self.team, tasks, tasks, margins.reshape(-1), margins.shape[1])
        return margins

    def mean_loss(self, metric: RowMetric, predictions: F32, labels: F32, weights: F32) -> float:
        planes = np.empty((2, len(labels)))
        tasks = tasks_for(self.team, len(labels), _ROWS_PER_TASK)
        gradients.weighted_losses(
            self.team, tasks, tasks, metric, predictions, labels, weights, planes
        )
        loss, weight = self.totals(planes)
        return float(loss / weight)

    def add_trees(self, source: Matrix | Page, plan: predict.Plan, margins: F32) -> None:
        predict.add_trees(self.team, source, plan, margins)

    def page_of(self, dataset: Dataset, max_bin: int | None, reference: Cuts | None = None) -> Page:
        """The dataset in bins, which it keeps for the next call."""
        features = dataset.features
        if isinstance(features, Dense | Sparse):
            max_bin = max_bin or DEFAULT_MAX_BIN
            if dataset.page is None or dataset.max_bin != max_bin:
                weights = dataset.weights_or_ones()
                page = make_page(self.team, features, weights, max_bin, reference)
                dataset.page, dataset.max_bin = page, max_bin
            return dataset.page
        if max_bin not in (None, dataset.max_bin):
            raise HornbeamError(
                f"max_bin is {max_bin}, but the QuantileDMatrix was binned with "
                f"max_bin={dataset.max_bin}. Give both the same value."
            )
        return features

    def binned_rows(self, page: Page, outputs: int, leaves: int, batch_nodes: int) -> BinnedRows:
        return BinnedRows(self.team, page, self.cluster.first_row, outputs, leaves, batch_nodes)

    def sorted_rows(self, dataset: Dataset) -> SortedRows:
        if not isinstance(dataset.features, Dense | Sparse):
            raise HornbeamError(
                "tree_method='exact' needs the feature values, which a QuantileDMatrix does not "
                "keep. Use a DMatrix."
            )
        if dataset.sorted_columns is None:
            dataset.sorted_columns = sort_columns(self.team, columns_of(dataset.features))
        return SortedRows(self.team, dataset.sorted_columns, dataset.rows)
