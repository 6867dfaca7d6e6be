"""Every way through a forest gives the bits that NumPy's plain one does."""

import numpy as np
import pytest
import scipy.sparse

from hornbeam._engine.cpu import predict, small_batch
from hornbeam._engine.cpu.simd_traversal import make_simd_traversal
from hornbeam._engine.data.adapters import read_features
from hornbeam._engine.kernels.flat_forest import flatten_forest
from hornbeam._engine.kernels.outputs import LeafOutput, MarginOutput
from hornbeam._engine.runtime.threads import get_thread_pool
from tests.engine.cpu.forests import leaves_of, margins_of, random_rows, random_tree

INTERCEPT = [0.5, -1.25, 3.0]
FORESTS = {
    "empty and stumps": lambda rng: [random_tree(rng, splits) for splits in (0, 1, 0, 1, 2)],
    "no splits": lambda rng: [random_tree(rng, 0)],
    "numeric": lambda rng: [random_tree(rng, 60, sets=False) for _ in range(70)],
    "classes": lambda rng: [random_tree(rng, 20, output=at % 3) for at in range(12)],
    "around a byte": lambda rng: [random_tree(rng, splits) for splits in (254, 255, 256, 900)],
    "chains": lambda rng: [random_tree(rng, splits, chain=True) for splits in (30, 270)],
    "huge codes": lambda rng: [random_tree(rng, 30, codes=(5, 10**6)) for _ in range(4)],
    "vectors and dropout": lambda rng: [
        random_tree(rng, 25, outputs=3)._replace(scale=0.3),
        random_tree(rng, 25, output=2),
        random_tree(rng, 300, outputs=3),
    ],
}


@pytest.fixture(scope="module", params=FORESTS)
def case(request):
    rng = np.random.default_rng(0)
    trees, rows = FORESTS[request.param](rng), random_rows(rng, 128 * 5 + 40)
    return trees, rows, margins_of(trees, rows, INTERCEPT)


def predictor_of(trees, uses_simd):
    predictor = predict.CpuPredictor(flatten_forest(trees))
    if uses_simd:
        predictor.simd = make_simd_traversal(flatten_forest(trees))
    return predictor


def as_sparse(rows):
    present = ~np.isnan(rows)
    return scipy.sparse.csr_matrix((rows[present], np.nonzero(present)), rows.shape)


@pytest.mark.parametrize("uses_simd", [False, True])
@pytest.mark.parametrize("layout", [np.asarray, as_sparse])
@pytest.mark.parametrize(("count", "threads"), [(680, 3), (130, 1), (1, 2)])
def test_margins_have_the_twins_bits(case, uses_simd, layout, count, threads):
    trees, rows, expected = case
    source = read_features(layout(rows[:count]), np.nan, copy=False).matrix
    out = np.tile(np.float32(INTERCEPT), (count, 1))
    predictor_of(trees, uses_simd).predict(get_thread_pool(threads), source, MarginOutput(out))
    assert out.tobytes() == expected[:count].tobytes()


@pytest.mark.parametrize("uses_simd", [False, True])
def test_leaves_are_the_twins(case, uses_simd):
    trees, rows, _ = case
    out = np.empty((len(rows), len(trees)), np.int32)
    source = read_features(rows, np.nan, copy=False).matrix
    predictor_of(trees, uses_simd).predict(get_thread_pool(2), source, LeafOutput(out))
    np.testing.assert_array_equal(out.T, [leaves_of(tree, rows) for tree in trees])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_rows_scored_singly_have_the_twins_bits(case, dtype):
    trees, rows, expected = case
    marked = np.asfortranarray(np.where(np.isnan(rows), -999, rows), dtype)
    score = small_batch.Scorer(flatten_forest(trees), np.float32(INTERCEPT), None).score
    assert score(rows.astype(dtype), np.nan).tobytes() == expected.tobytes()
    assert score(marked, -999.0).tobytes() == expected.tobytes()


def test_a_feature_with_many_thresholds_takes_several_strips():
    simd = make_simd_traversal(flatten_forest(FORESTS["numeric"](np.random.default_rng(0))))
    assert simd.numeric["size"].max() == 255
    assert len(set(simd.numeric["column"])) < len(simd.numeric)


def test_small_batches_add_up_to_a_simd_traversal():
    rng = np.random.default_rng(0)
    trees, rows = FORESTS["numeric"](rng), random_rows(rng, 500)
    predictor, source = (
        predictor_of(trees, uses_simd=False),
        read_features(rows, np.nan, copy=False).matrix,
    )
    uses_simd, results = [], set()
    for _ in range(10):
        out = np.zeros((len(rows), 1), np.float32)
        predictor.predict(get_thread_pool(2), source, MarginOutput(out))
        uses_simd.append(len(predictor.simd.splits) > 0)
        results.add(out.tobytes())
    assert (uses_simd[0], uses_simd[-1], len(results)) == (False, True, 1)
