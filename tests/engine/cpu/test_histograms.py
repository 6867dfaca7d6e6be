"""Row lists and histograms, against sums that NumPy takes over the same bins."""

import numpy as np
import pytest
import scipy.sparse

import hornbeam as hb
from hornbeam._engine.backend import Capacity, GrowingTree, Precision, RowSample
from hornbeam._engine.cpu.device import CpuDevice
from hornbeam._engine.kernels.nodes import NODE, Nodes
from hornbeam._engine.maths.gain import SplitRules
from hornbeam._engine.maths.random import uniforms
from hornbeam._engine.runtime.binding import call_each
from hornbeam._engine.runtime.threads import get_thread_pool

KEY = 5


def slots_of(values, cuts):
    """Each value's place in a histogram. A missing one takes its feature's spare slot."""
    slots = np.empty(values.shape, np.int64)
    for feature, column in enumerate(values.T):
        start, spare = cuts.starts[feature], cuts.starts[feature + 1] - 1
        found = start + np.searchsorted(cuts.edges[start + 1 : spare], column, side="right")
        slots[:, feature] = np.where(np.isnan(column), spare, found)
    return slots


def histogram_of(slots, pairs, cuts):
    sums = np.zeros((len(pairs), cuts.starts[-1], 2), np.int64)
    for output, lanes in enumerate(pairs):
        for column in slots.T:
            np.add.at(sums[output], column, lanes.T)
    return sums


@pytest.mark.parametrize("threads", [1, 3, 8])  # So many share out the columns too.
@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.parametrize(
    ("rows", "width", "max_bin", "is_sparse", "outputs", "share"),
    [
        (1, 1, 256, False, 1, 1.0),
        (150_000, 3, 2, False, 1, 1.0),  # More rows in a bin than a packed cell can hold.
        (5000, 17, 256, False, 2, 0.6),
        (3000, 75, 256, False, 1, 1.0),  # Several tiles.
        (5000, 37, 1000, False, 1, 0.6),  # Codes of two bytes.
        (5000, 20, 256, True, 2, 0.6),
        (20_000, 21, 5, False, 2, 0.6),  # Bundles of three features.
        (20_000, 150, 15, False, 1, 1.0),  # Bundles in fewer tiles than the features need.
        *((600, width, 256, False, 1, 1.0) for width in range(2, 9)),  # Each unrolled loop.
    ],
)
def test_nodes_get_the_sums_of_their_rows(
    threads, is_packed, rows, width, max_bin, is_sparse, outputs, share
):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, width)).astype(np.float32)
    values[1:][rng.random((rows - 1, width)) < (0.8 if is_sparse else 0.1)] = np.nan
    given = scipy.sparse.csr_matrix(np.nan_to_num(values)) if is_sparse else values
    device = CpuDevice(get_thread_pool(threads))
    page = device.page_of(hb.DMatrix(given)._dataset, max_bin)
    cuts, slots = page.cuts, slots_of(values, page.cuts)

    gradients = rng.uniform(-0.99, 0.99, (outputs, 2, rows)).astype(np.float32)
    gradients[:, 1] = 0.9 + gradients[:, 1] / 20
    scales = np.full((outputs, 2), 2.0 ** (15 if is_packed else 40))
    pairs = np.rint(gradients * scales[:, :, None]).astype(np.int64)
    is_sampled = uniforms(KEY, np.arange(rows)) < np.float32(share)
    binned = device.training_rows(page, Capacity(outputs, 2, 2))
    sample = RowSample(KEY, np.array([share], np.float32), share < 1)

    info, sums = np.zeros(3, NODE), np.zeros((3, outputs, 2), np.int64)
    info["from_rows"], info["histogram"] = True, [0, 1, 2]
    info["feature"], info["default_left"] = width - 1, True
    last_left = info["last_left_bin"][0] = (cuts.starts[-1] - cuts.starts[-2] - 2) // 2
    nodes = Nodes(info, sums, sums, np.zeros(sums.shape), np.zeros((3, 0), np.uint8))
    features = np.flatnonzero(np.arange(width) % 11 != 9).astype(np.uint32)
    histograms = np.full((3, outputs, 2 * cuts.starts[-1]), -1, np.int64)
    root, leaf_sums = np.empty((outputs, 2), np.int64), np.empty((2, outputs, 2), np.int64)
    margins = np.zeros((rows, outputs), np.float32)
    rules = SplitRules(None, scales, None, False, 4, 64, 0.0, 1, False, 0)
    tree = GrowingTree(
        *(gradients, Precision(is_packed, scales, scales), rules, sample, features, None),
        *(nodes, histograms, root, gradients, scales, np.array([1, 2], np.int32), leaf_sums),
        *(np.float32([[-1] * outputs, [2] * outputs]), margins, 0),
    )
    steps = binned.steps(tree)
    steps.start_tree(0, 1)
    np.testing.assert_array_equal(root, pairs[:, :, is_sampled].sum(axis=2))
    for batch in ((0, 1), (1, 3)):
        call_each(steps.build_histograms, *batch)

    goes_left = np.isnan(values[:, -1]) | (slots[:, -1] <= cuts.starts[-2] + last_left)
    used = np.concatenate([np.arange(cuts.starts[f], cuts.starts[f + 1] - 1) for f in features])
    for node, held in enumerate([is_sampled, is_sampled & goes_left, is_sampled & ~goes_left]):
        expected = histogram_of(slots[held], pairs[:, :, held], cuts)
        found = histograms[node].reshape(expected.shape)
        np.testing.assert_array_equal(found[:, used], expected[:, used])

    steps.sum_leaves(0, 3)
    np.testing.assert_array_equal(leaf_sums[0], pairs[:, :, is_sampled & goes_left].sum(axis=2))
    np.testing.assert_array_equal(leaf_sums.sum(axis=0), root)
    steps.add_to_margins(0, 3)
    np.testing.assert_array_equal(margins.T, np.tile(np.where(goes_left, -1, 2), (outputs, 1)))
