"""Rows on disk as a grower sees them: each page is a device's rows, and their sums add up.

What belongs to a row alone, such as its gradient and its node, stays in memory. So only
partitions and histograms read the pages, once for each batch of nodes.
"""

import math
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import Array, Tensor, as_ndarray
from hornbeam._engine.backend import (
    Capacity,
    Device,
    GrowingTree,
    RowSample,
    RowSteps,
    TrainingRows,
)
from hornbeam._engine.data.layouts import DensePage, Page
from hornbeam._engine.data.pages import Pages
from hornbeam._engine.maths import random
from hornbeam._engine.runtime.binding import call_each


def _needs(split_features: list[int], builds: bool, page: Page) -> Iterable[Array]:
    """The arrays of a page that one batch will read."""
    if isinstance(page, DensePage):
        yield from (page.by_column[feature] for feature in split_features)
        if builds:
            yield page.by_row
    elif builds:
        yield from (page.row_starts, page.slots)


class _Part(NamedTuple):
    """One page's rows, its view of the tree, and its steps."""

    run: slice
    tree: GrowingTree
    steps: RowSteps


def _start_tree(tree: GrowingTree, parts: list[_Part], first: int, stop: int) -> None:
    tree.root_sums[:] = 0
    for run, own, steps in parts:
        own.gradients[...] = tree.gradients[:, :, run]  # Kernels take them contiguous.
        steps.start_tree(first, stop)
        tree.root_sums[:] += own.root_sums


def _build_histograms(
    tree: GrowingTree, parts: list[_Part], pages: Pages, first: int, stop: int
) -> None:
    info, histograms = tree.nodes.info[first:stop], as_ndarray(tree.histograms)
    built = info["histogram"][info["from_rows"]].tolist()
    split_features = np.unique(tree.nodes.info["feature"][info["parent"]]) if first else ()
    totals = np.zeros((len(built), *histograms.shape[1:]), np.int64)
    for number in pages.visit(partial(_needs, list(split_features), bool(built))):
        call_each(parts[number].steps.build_histograms, first, stop)
        for total, place in zip(totals, built, strict=True):
            total += histograms[place]
    histograms[built] = totals


def _sum_leaves(tree: GrowingTree, parts: list[_Part], first: int, count: int) -> None:
    sums = tree.leaf_sums[: (count + 1) // 2]
    sums[:] = 0
    for run, own, steps in parts:
        own.leaf_gradients[...] = tree.leaf_gradients[:, :, run]
        steps.sum_leaves(first, count)
        sums += own.leaf_sums[: len(sums)]


class PagedRows(TrainingRows):
    """`TrainingRows` for pages on disk."""

    def __init__(self, device: Device, pages: Pages, capacity: Capacity) -> None:
        self._pages, on_disk = pages, capacity._replace(may_copy_rows=False)
        self._rows = [device.training_rows(page, on_disk) for page in pages.pages]
        self._longest = max(run.stop - run.start for run in pages.runs)
        self._buffer = np.empty(0, np.float32)

    def steps(self, tree: GrowingTree) -> RowSteps:
        planes = 2 * max(len(tree.gradients), len(tree.leaf_gradients))
        if len(self._buffer) < planes * self._longest:
            self._buffer = np.empty(planes * self._longest, np.float32)
        # The pages take turns with one buffer for gradients, and one each for their sums.
        shared = tree._replace(
            root_sums=np.empty_like(tree.root_sums), leaf_sums=np.empty_like(tree.leaf_sums)
        )
        parts = []
        for rows, run in zip(self._rows, self._pages.runs, strict=True):
            own = self._page_tree(shared, run)
            parts.append(_Part(run, own, rows.steps(own)))
        return RowSteps(
            partial(_start_tree, tree, parts),
            [partial(_build_histograms, tree, parts, self._pages)],
            parts[0].steps.find_splits,  # The search reads histograms and no rows.
            partial(_sum_leaves, tree, parts),
            partial(call_each, [part.steps.add_to_margins for part in parts]),
        )

    def _page_tree(self, tree: GrowingTree, run: slice) -> GrowingTree:
        def in_buffer(gradients: Tensor) -> Tensor:
            shape = len(gradients), 2, run.stop - run.start
            return self._buffer[: math.prod(shape)].reshape(shape)

        key, probabilities, is_partial = tree.sample
        probabilities = probabilities[run] if len(probabilities) > 1 else probabilities
        return tree._replace(
            gradients=in_buffer(tree.gradients),
            sample=RowSample(random.skipped(key, run.start), probabilities, is_partial),
            leaf_gradients=in_buffer(tree.leaf_gradients),
            margins=tree.margins[run],
        )


def rows_of(device: Device, page: Page | Pages, capacity: Capacity) -> TrainingRows:
    if isinstance(page, Pages):
        return PagedRows(device, page, capacity)
    return device.training_rows(page, capacity)
