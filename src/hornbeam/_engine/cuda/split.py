"""The split search of `kernels/split.py`, on a GPU.

A block takes some features of one node. Its threads subtract together, and then one searches.
"""

import numpy as np

from hornbeam._engine.arrays import I64, U32, Mask
from hornbeam._engine.cuda_runtime.arrays import empty, put_cached
from hornbeam._engine.cuda_runtime.driver import Gpu
from hornbeam._engine.cuda_runtime.grids import block_stride, resident_blocks
from hornbeam._engine.cuda_runtime.ptx_compiler import IS_SIMULATED, cuda, gpu_kernel
from hornbeam._engine.data.layouts import Cuts
from hornbeam._engine.kernels import split
from hornbeam._engine.kernels.nodes import Nodes
from hornbeam._engine.kernels.numeric_splits import CANDIDATE
from hornbeam._engine.kernels.split import SplitSearch
from hornbeam._engine.maths.gain import SplitRules
from hornbeam._engine.runtime.intrinsics import signed
from hornbeam._engine.runtime.parallel import span

SEARCH_THREADS = 2 if IS_SIMULATED else 64
_MAX_SCRATCH = 2**24


def make_search(
    gpu: Gpu, cuts: Cuts, rules: SplitRules, planes: int, max_nodes: int
) -> SplitSearch:
    lines, longest = split.scratch_shape(cuts)
    blocks = max(1, min(resident_blocks(gpu, SEARCH_THREADS), _MAX_SCRATCH // (lines * longest)))
    return split.search_class(cuts, rules)(
        put_cached(gpu, cuts),
        empty(gpu, (blocks, lines, longest), np.int64),
        empty(gpu, (blocks, 2, planes, 2), np.int64),
        empty(gpu, (max_nodes, min(len(cuts.starts) - 1, blocks, 512)), CANDIDATE),
    )


@gpu_kernel
def search_tiles(
    nodes: Nodes,
    size: int,
    features: U32,
    allowed: Mask,
    rules: SplitRules,
    search: SplitSearch,
    histograms: I64,
) -> None:
    tiles, starts, block = search.candidates.shape[1], search.cuts.starts, signed(cuda.blockIdx.x)
    for task in range(block, size * tiles, cuda.gridDim.x):
        node, tile = task // tiles, task % tiles
        start, stop = span(tile, tiles, len(features))
        info, own = nodes.info[node], features[start:stop]
        if info["is_open"] and len(own) and not info["from_rows"]:
            whole = histograms[info["histogram"]]
            part = histograms[nodes.info[node ^ 1]["histogram"]]
            for plane in range(len(whole)):
                for index in block_stride(2 * starts[own[0]], 2 * starts[signed(own[-1]) + 1]):
                    whole[plane, index] -= part[plane, index]
        cuda.syncthreads()
        if cuda.threadIdx.x == 0:
            best, usable = search.candidates[node, tile], allowed[min(node, len(allowed) - 1)]
            best["gain"] = 0.0
            if info["is_open"]:
                searched = split.node_stats(nodes, node, rules, histograms)
                for feature in own:
                    if usable[feature]:
                        split.try_feature(search, block, signed(feature), searched, rules, best)


@gpu_kernel
def keep_best(
    nodes: Nodes, size: int, rules: SplitRules, search: SplitSearch, histograms: I64
) -> None:
    """Give each node the best of its candidates. Launch it with one thread in each block."""
    block = signed(cuda.blockIdx.x)
    for node in range(block, size, cuda.gridDim.x):
        split.keep_best_candidate(nodes, node, search.candidates[node], rules)
        split.complete_split(search, block, nodes, node, rules, histograms)
