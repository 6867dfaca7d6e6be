"""Codes are the ones that NumPy's search finds, for any number of bins."""

import numpy as np
import pytest
import scipy.sparse

from hornbeam._engine.cpu.binning import make_page
from hornbeam._engine.data.adapters import read_features
from hornbeam._engine.data.layouts import Cuts, starts_from
from hornbeam._engine.data.reshaping import columns_of
from hornbeam._engine.runtime.threads import get_thread_pool


@pytest.mark.parametrize("layout", ["dense", "sparse"])
@pytest.mark.parametrize("rows", [1, 65, 700])
@pytest.mark.parametrize("counts", [[*range(1, 100), 254, 255], [256, 257, 1023, 1025, 40_000]])
def test_codes_are_the_twins(counts, rows, layout):
    rng, width = np.random.default_rng(rows), len(counts)
    edges = [np.arange(count + 1, dtype=np.float32) - count // 2 for count in counts]
    # On the edges, between them, and beyond both ends.
    values = np.stack([rng.choice(own, rows) for own in edges], axis=1)
    values += rng.choice(np.float32([0, 0, 0.5, -1e6, 1e6, np.nan]), values.shape)
    present = ~np.isnan(values)
    expected = [
        np.where(np.isnan(column), len(own) - 1, np.searchsorted(own[1:-1], column, side="right"))
        for own, column in zip(edges, values.T, strict=True)
    ]

    no = np.zeros(width, np.bool_)
    cuts = Cuts(starts_from(np.add(counts, 1)), np.concatenate(edges), no, no)
    sparse = scipy.sparse.csr_matrix((values[present], np.nonzero(present)), values.shape)
    matrix = read_features(values if layout == "dense" else sparse, np.nan, copy=False).matrix
    page = make_page(get_thread_pool(2), matrix, columns_of(matrix), cuts)
    if layout == "dense":
        np.testing.assert_array_equal(page.by_column, expected)
        np.testing.assert_array_equal(page.by_row[:, :width].T, expected)
    else:
        np.testing.assert_array_equal(page.codes, np.array(expected)[present.T])
