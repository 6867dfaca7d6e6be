"""Choosing and launching the kernels of the split search."""

from collections.abc import Callable

import numpy as np

from hornbeam._engine.arrays import Mask
from hornbeam._engine.backend import GrowingTree
from hornbeam._engine.cuda import general_split, split
from hornbeam._engine.cuda_runtime.arguments import PackedArguments
from hornbeam._engine.cuda_runtime.arrays import empty, put, put_cached
from hornbeam._engine.cuda_runtime.gpu import Gpu, Grid
from hornbeam._engine.cuda_runtime.grids import threads_for
from hornbeam._engine.data.layouts import Cuts
from hornbeam._engine.kernels.numeric_splits import CANDIDATE
from hornbeam._engine.kernels.split import SplitSearch, scratch_shape, search_class
from hornbeam._engine.maths.gain import count_outputs

_MAX_SCRATCH = 2**22  # Cells of int64.


class SplitSearcher:
    """The search's kernels and buffers, for trees like `tree` and batches of up to `most_nodes`."""

    def __init__(self, gpu: Gpu, cuts: Cuts, tree: GrowingTree, most_nodes: int) -> None:
        rules, width, bins = tree.rules, len(cuts.categorical), int(np.diff(cuts.starts).max()) - 1
        self._gpu, self._cuts, self._threads = gpu, put_cached(gpu, cuts), threads_for(bins)
        self._candidates = empty(gpu, (most_nodes, width), CANDIDATE)
        is_bounded = rules.has_monotone or count_outputs(rules) > 1
        self._plain: Callable[..., None] | None = None
        if not (rules.extra_trees or is_bounded):
            has_limits = rules.penalty.max_delta_step > 0 or rules.min_samples_leaf > 1
            self._plain = split.search_limited_thresholds if has_limits else split.search_thresholds
        self._general: Callable[..., None] | None = None
        if rules.extra_trees:
            self._general = general_split.search_at_random
        elif is_bounded or cuts.categorical.any():
            self._general = general_split.search_generally

        lines = scratch_shape(cuts) if rules.extra_trees else (1, bins + 1)
        parts = self._threads, len(tree.gradients), 2
        room = max(1, _MAX_SCRATCH // int(np.prod(lines) + np.prod(parts)))
        is_plain = search_class(cuts, rules) is SplitSearch
        self._blocks = 0 if is_plain else min(most_nodes * width, room)
        arrays = (empty(gpu, (self._blocks, *shape), np.int64) for shape in (lines, parts))
        self._scratch = PackedArguments(general_split.Scratch._make(arrays))

    def arguments(
        self, tree: GrowingTree, allowed: Mask, is_for_full_level: bool
    ) -> PackedArguments:
        """The `Search` of a batch whose nodes may use these features."""
        gpu, features = self._gpu, put_cached(self._gpu, tree.features)
        given = self._cuts, tree.histograms, features, put(gpu, allowed)
        return PackedArguments(split.Search._make((*given, is_for_full_level, self._candidates)))

    def launch(self, size: int, features: int, arguments: tuple[PackedArguments, ...]) -> None:
        """Search a batch of at most `size` nodes. The arguments are its tree, search and rules."""
        gpu, threads, tasks = self._gpu, self._threads, size * features
        with_scratch = *arguments, self._scratch
        if self._plain:
            gpu.launch(self._plain, Grid(tasks, threads), arguments)
        if self._general:
            gpu.launch(self._general, Grid(min(tasks, self._blocks), threads), with_scratch)
        gpu.launch(split.keep_best, Grid(size, threads_for(features)), arguments)
        if self._blocks:
            grid = Grid(min(size, self._blocks), threads)
            gpu.launch(general_split.complete_splits, grid, with_scratch)
