"""The GPU's predictions and explanations against the CPU's."""

import numpy as np
import pytest

import hornbeam as hb
from hornbeam._engine.cuda_runtime.gpu import Gpu
from tests import samples
from tests.engine.cuda.devices import DEPTH, FEW_ROWS, ROUNDS

pytestmark = pytest.mark.slow

CLASSES = samples.params_for("multi:softprob")
CASES = {
    "missing": (samples.generated(missing=0.2, rows=FEW_ROWS), {}),
    "sparse": (samples.generated(missing=0.5, rows=FEW_ROWS).sparse(), {}),
    "categories": (samples.with_categories(rows=FEW_ROWS, missing=0.1), {}),
    "classes": (samples.generated("multi:softprob", rows=FEW_ROWS), CLASSES),
    "vectors": (samples.with_targets(rows=FEW_ROWS), {"multi_strategy": "multi_output_tree"}),
}
KINDS = [
    {},
    {"output_margin": True, "iteration_range": (1, 2)},
    {"pred_leaf": True},
    {"pred_contribs": True},
    {"pred_contribs": True, "approx_contribs": True},
    {"pred_interactions": True},
]


@pytest.fixture
def launches(monkeypatch):
    """Each launch's kernel, grid and arguments, in order."""
    found, launch = [], Gpu.launch

    def noting(gpu, *given):
        found.append(given)
        launch(gpu, *given)

    monkeypatch.setattr(Gpu, "launch", noting)
    return found


def assert_alike(model, matrix, **kind):
    model.set_param("device", "cpu")
    expected = model.predict(matrix, **kind)
    model.set_param("device", "cuda")
    np.testing.assert_array_equal(model.predict(matrix, **kind), expected, strict=True)


@pytest.mark.parametrize("case", CASES)
def test_every_kind_of_prediction_has_the_same_bits(case, launches):
    table, params = CASES[case]
    model = table.train(hb, params | {"max_depth": DEPTH}, ROUNDS)
    for kind in KINDS:
        assert_alike(model, table.matrix(hb), **kind)
    assert {"_predict_rows", "_explain_rows"} <= {kernel.__name__ for kernel, _, _ in launches}


@pytest.mark.parametrize("case", ["missing", "sparse"])
def test_rows_in_bins(case):
    table, _ = CASES[case]
    matrix = hb.QuantileDMatrix(table.values, table.label, max_bin=8)
    model = hb.train({"max_depth": DEPTH}, matrix, ROUNDS)
    assert_alike(model, matrix, pred_leaf=True)
    assert_alike(model, matrix, pred_contribs=True)


def test_more_features_than_shared_memory_holds(launches):
    random = np.random.default_rng(0)
    matrix = hb.DMatrix(random.random((FEW_ROWS, 200)), random.random(FEW_ROWS))
    model = hb.train({"colsample_bynode": 0.02, "eta": 0.01}, matrix, 25)
    assert_alike(model, matrix.slice(range(20)))
    assert [grid.shared_bytes for kernel, grid, _ in launches if "predict" in kernel.__name__] == [
        0
    ]


def test_features_that_fill_shared_memory_to_its_last_byte(launches):
    matrix = hb.DMatrix(np.eye(96, 95), 2.0 ** (-np.arange(96) / 4))
    model = hb.train({"max_depth": 0, "lambda": 0, "base_score": 0}, matrix, 1)
    assert_alike(model, matrix.slice(range(20)))
    sizes = [grid.shared_bytes for kernel, grid, _ in launches if "predict" in kernel.__name__]
    assert sizes == [48 * 1024]


def test_no_rows_no_trees_and_stages():
    table, _ = CASES["missing"]
    model = table.train(hb, {"max_depth": 2}, 2)
    assert_alike(model, hb.DMatrix(table.values[:0]))
    assert_alike(table.train(hb, {}, 0), table.matrix(hb), pred_contribs=True)
    first, _ = model.staged_predict(table.matrix(hb))
    np.testing.assert_array_equal(first, model[:1].predict(table.matrix(hb)))
