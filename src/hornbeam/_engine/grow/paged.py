"""Rows on disk as a grower sees them: each page is a device's rows, and their sums add up.

What belongs to a row alone, such as its gradient and its node, stays in memory. So only
partitions and histograms read the pages, once for each batch of nodes.
"""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from hornbeam._engine.arrays import F32, F64, I32, I64, U32, Array, Mask, Tensor, as_ndarray
from hornbeam._engine.backend import Capacity, Device, Precision, RowSample, TrainingRows
from hornbeam._engine.data.layouts import DensePage, Page
from hornbeam._engine.data.pages import Pages
from hornbeam._engine.kernels.nodes import NodeBatch, Nodes
from hornbeam._engine.maths import random
from hornbeam._engine.maths.gain import SplitRules


def _needs(split_features: list[int], builds: bool, page: Page) -> Iterable[Array]:
    """The arrays of a page that one batch will read."""
    if isinstance(page, DensePage):
        yield from (page.by_column[feature] for feature in split_features)
        if builds:
            yield page.by_row
    elif builds:
        yield from (page.row_starts, page.slots)


class PagedRows(TrainingRows):
    """`TrainingRows` for pages on disk."""

    def __init__(self, device: Device, pages: Pages, capacity: Capacity) -> None:
        self._pages = pages
        self._rows = [device.training_rows(page, capacity) for page in pages.pages]
        self._longest = max(run.stop - run.start for run in pages.runs)
        self._gradients = np.empty(0, np.float32)

    def _with_gradients(self, gradients: Tensor) -> Iterator[tuple[TrainingRows, slice, F32]]:
        """Each page's rows, range and gradients, copied since kernels take them contiguous."""
        planes = 2 * len(gradients)
        if len(self._gradients) < planes * self._longest:
            self._gradients = np.empty(planes * self._longest, np.float32)
        for rows, run in zip(self._rows, self._pages.runs, strict=True):
            own = self._gradients[: planes * (run.stop - run.start)].reshape(len(gradients), 2, -1)
            own[...] = as_ndarray(gradients)[:, :, run]
            yield rows, run, own

    def start_tree(self, gradients: Tensor, precision: Precision, sample: RowSample) -> I64:
        sums = np.zeros(precision.search.shape, np.int64)
        for rows, run, own in self._with_gradients(gradients):
            probabilities = (
                sample.probabilities[run] if len(sample.probabilities) > 1 else sample.probabilities
            )
            sampled = sample._replace(
                key=random.skipped(sample.key, run.start), probabilities=probabilities
            )
            sums += rows.start_tree(own, precision, sampled)
        return sums

    def leaf_sums(self, leaves: I32, gradients: Tensor, scales: F64) -> I64:
        sums = np.zeros((len(leaves), len(scales), 2), np.int64)
        for rows, _, own in self._with_gradients(gradients):
            sums += rows.leaf_sums(leaves, own, scales)
        return sums

    def partition_and_accumulate(
        self, nodes: Nodes, batch: NodeBatch, features: U32, histograms: Tensor
    ) -> None:
        info = nodes.info[slice(*batch)]
        built = info["histogram"][info["from_rows"]].tolist()
        split_features = np.unique(nodes.info["feature"][info["parent"]]) if batch.first else ()
        totals = np.zeros((len(built), *histograms.shape[1:]), np.int64)
        for number in self._pages.visit(partial(_needs, list(split_features), bool(built))):
            self._rows[number].partition_and_accumulate(nodes, batch, features, histograms)
            for total, place in zip(totals, built, strict=True):
                total += as_ndarray(histograms)[place]
        histograms[built] = totals

    def find_splits(
        self,
        nodes: Nodes,
        batch: NodeBatch,
        features: U32,
        allowed: Mask,
        rules: SplitRules,
        histograms: Tensor,
    ) -> None:
        # The search reads histograms and no rows, so any page can run it.
        self._rows[0].find_splits(nodes, batch, features, allowed, rules, histograms)

    def add_to_margins(self, leaves: I32, values: F32, margins: Tensor, output: int) -> None:
        for rows, run in zip(self._rows, self._pages.runs, strict=True):
            rows.add_to_margins(leaves, values, margins[run], output)


def rows_of(device: Device, page: Page | Pages, capacity: Capacity) -> TrainingRows:
    if isinstance(page, Pages):
        return PagedRows(device, page, capacity)
    return device.training_rows(page, capacity)
