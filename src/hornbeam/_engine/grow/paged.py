"""Rows on disk as a grower sees them: each page is a device's rows, and their sums add up.

What belongs to a row alone, such as its gradient and its node, stays in memory. So only
partitions and histograms read the pages, once for each batch of nodes.
"""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from hornbeam._engine.arrays import F32, F64, I32, I64, U32, Array
from hornbeam._engine.cpu.device import Device
from hornbeam._engine.cpu.rows import BinnedRows
from hornbeam._engine.data.layouts import DensePage, Page
from hornbeam._engine.data.nodes import Batch, Capacity, Nodes, Precision, Sample
from hornbeam._engine.data.pages import Pages
from hornbeam._engine.maths import random


def _needs(split_features: list[int], builds: bool, page: Page) -> Iterable[Array]:
    if isinstance(page, DensePage):
        yield from (page.by_column[feature] for feature in split_features)
        yield from [page.by_row] * builds
    else:
        yield from (page.row_starts, page.slots) * builds


class PagedRows:
    def __init__(self, device: Device, pages: Pages, capacity: Capacity) -> None:
        self._pages = pages
        self._rows = [device.binned_rows(page, capacity) for page in pages.pages]
        self._longest = max(run.stop - run.start for run in pages.runs)
        self._gradients = np.empty(0, np.float32)
        self.find_splits = self._rows[0].find_splits  # It reads histograms, and no rows.

    def _with_gradients(self, gradients: F32) -> Iterator[tuple[BinnedRows, slice, F32]]:
        """Each page's are copied, since kernels take them contiguous."""
        planes = 2 * len(gradients)
        if len(self._gradients) < planes * self._longest:
            self._gradients = np.empty(planes * self._longest, np.float32)
        for rows, run in zip(self._rows, self._pages.runs, strict=True):
            own = self._gradients[: planes * (run.stop - run.start)].reshape(len(gradients), 2, -1)
            own[...] = gradients[:, :, run]
            yield rows, run, own

    def start_tree(self, gradients: F32, precision: Precision, sample: Sample) -> I64:
        sums = np.zeros(precision.search.shape, np.int64)
        for rows, run, own in self._with_gradients(gradients):
            chances = sample.chances[run] if len(sample.chances) > 1 else sample.chances
            drawn = sample._replace(key=random.skipped(sample.key, run.start), chances=chances)
            sums += rows.start_tree(own, precision, drawn)
        return sums

    def sums_of(self, nodes: I32, gradients: F32, scales: F64) -> I64:
        sums = np.zeros((len(nodes), len(scales), 2), np.int64)
        for rows, _, own in self._with_gradients(gradients):
            sums += rows.sums_of(nodes, own, scales)
        return sums

    def partition_and_accumulate(
        self, nodes: Nodes, batch: Batch, features: U32, histograms: I64
    ) -> None:
        info = nodes.info[slice(*batch)]
        built = info["histogram"][info["from_rows"]].tolist()
        split_features = np.unique(nodes.info["feature"][info["parent"]]) if batch.first else ()
        totals = np.zeros((len(built), *histograms.shape[1:]), np.int64)
        for number in self._pages.visit(partial(_needs, list(split_features), bool(built))):
            self._rows[number].partition_and_accumulate(nodes, batch, features, histograms)
            for total, place in zip(totals, built, strict=True):
                total += histograms[place]
        histograms[built] = totals

    def add_to_margins(self, leaves: I32, values: F32, margins: F32, output: int) -> None:
        for rows, run in zip(self._rows, self._pages.runs, strict=True):
            rows.add_to_margins(leaves, values, margins[run], output)


def rows_of(device: Device, page: Page | Pages, capacity: Capacity) -> BinnedRows | PagedRows:
    if isinstance(page, Pages):
        return PagedRows(device, page, capacity)
    return device.binned_rows(page, capacity)
