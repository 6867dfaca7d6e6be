"""However a round's trees are grown, they are the same trees."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hornbeam
from hornbeam._engine.cpu import histogram, new_trees
from hornbeam._engine.grow import frontier, grower
from hornbeam._engine.grow.steps import CompiledSteps

ROWS = 9000
CLASSES = {"objective": "multi:softprob", "num_class": 5}
CASES = {
    "one tree": {"max_depth": 7},
    "classes": CLASSES,
    "sampled": CLASSES | {"subsample": 0.7, "colsample_bytree": 0.6},
    "reweighted": CLASSES | {"subsample": 0.5, "sampling_method": "gradient_based"},
    "forest": {"num_parallel_tree": 5, "subsample": 0.6},
    "vector forest": CLASSES | {"multi_strategy": "multi_output_tree", "num_parallel_tree": 2},
    "best first": CLASSES | {"grow_policy": "lossguide", "max_leaves": 40, "max_depth": 0},
    "counted": CLASSES | {"min_samples_leaf": 30, "extra_trees": True},
    "dropout": CLASSES | {"booster": "dart", "rate_drop": 0.5},
    "by node": {"colsample_bynode": 0.5, "interaction_constraints": [[0, 1, 2], [3, 4, 5, 6]]},
}


def table(seed=0):
    """Narrow and wide features, categories and missing values."""
    rng = np.random.default_rng(seed)
    values = np.floor(rng.random((ROWS, 8)) * [2, 3, 7, 12, 40, 256, 5000, 30]).astype(np.float32)
    labels = (values[:, 0] + values[:, 2] // 3 + values[:, 7] % 3 + rng.integers(2, size=ROWS)) % 5
    values[rng.random(values.shape) < [0, 0.1, 0, 0, 0.2, 0, 0.1, 0.1]] = np.nan
    return {"data": values, "label": labels, "feature_types": ["q"] * 7 + ["c"]}


def trained(params, **more):
    return bytes(hornbeam.train(params | more, hornbeam.DMatrix(**table()), 4).save_raw())


@pytest.fixture
def compiled_calls(monkeypatch):
    """The trees and the tasks of each compiled call."""
    calls, grow = [], CompiledSteps.grow

    def noting(self, pool, trees, tasks):
        calls.append((len(trees), tasks))
        return grow(self, pool, trees, tasks)

    monkeypatch.setattr(CompiledSteps, "grow", noting)
    return calls


@pytest.mark.parametrize("name", CASES)
def test_the_interpreter_compiled_code_and_any_threads_agree(name, monkeypatch, compiled_calls):
    found = {trained(CASES[name], nthread=threads) for threads in (1, 2, 3, 7)}
    assert bool(compiled_calls) == (name != "by node")
    is_side_by_side = any(trees > 1 and tasks > 1 for trees, tasks in compiled_calls)
    assert is_side_by_side == (name not in ("one tree", "by node"))
    monkeypatch.setattr(grower, "_MAX_VALUES_PER_CALL", 0)
    monkeypatch.setattr(histogram, "_MIN_BUNDLED_TABLE", ROWS + 1)
    assert found == {trained(CASES[name], nthread=2)}


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", CASES)
def test_a_tree_that_outgrows_its_buffers_starts_again(name, threads, monkeypatch):
    expected = trained(CASES[name])
    monkeypatch.setattr(frontier, "_FIRST_CAPACITY", 3)
    monkeypatch.setattr(frontier, "_GROWTH", 3)
    assert trained(CASES[name], nthread=threads) == expected


def test_a_long_round_is_cut_into_calls_for_ctrl_c(monkeypatch, compiled_calls):
    expected = trained(CLASSES, nthread=1)
    compiled_calls.clear()
    monkeypatch.setattr(grower, "_MAX_VALUES_PER_CALL", 8 * ROWS)
    assert trained(CLASSES, nthread=2) == expected
    assert compiled_calls[:3] == [(2, 2), (2, 2), (1, 2)]


@pytest.mark.parametrize("penalties", [{}, {"lambda": 0, "min_child_weight": 0}, {"alpha": 3}])
def test_the_bound_on_gains_skips_no_best_split(penalties):
    """With one feature in a tree there is no bar to bound it by, so each gets the full search."""
    rng = np.random.default_rng(1)
    values = rng.normal(size=(3000, 12)).astype(np.float32)
    values[:, 6:] = values[:, :6]  # Ties, which go to the lower feature.
    values[rng.random(3000) < 0.2, ::3] = np.nan
    for offset in (0, 1e4):
        labels = rng.normal(size=3000) + offset

        def root(columns, labels=labels):
            params = {"max_depth": 1, "base_score": 0, "verbosity": 0} | penalties
            model = hornbeam.train(params, hornbeam.DMatrix(columns, labels), 1)
            return model.trees_to_dataframe().iloc[0]

        gains = [each.Gain * (each.Feature != "Leaf") for each in map(root, values.T[:, :, None])]
        assert root(values).Feature == (f"f{np.argmax(gains)}" if max(gains) else "Leaf")


@pytest.mark.parametrize("kind", [hornbeam.DMatrix, hornbeam.QuantileDMatrix])
@pytest.mark.parametrize("name", ["one tree", "classes", "dropout"])
def test_new_trees_add_what_batch_prediction_does(kind, name, monkeypatch):
    train, other = kind(**table()), table(1)
    other["data"][:50, 7] = np.arange(50) * 1000  # Categories that training never saw.
    valid = kind(**other, **({"ref": train} if kind is hornbeam.QuantileDMatrix else {}))
    model, calls, add = hornbeam.train(CASES[name], train, 4), [], new_trees.add_trees
    monkeypatch.setattr(new_trees, "add_trees", lambda *given: (calls.append(1), add(*given)))
    *_, last = model.staged_predict(valid, output_margin=True)
    assert len(calls) == 4
    assert_array_equal(last, model.predict(valid, output_margin=True))


@pytest.mark.parametrize("kind", [hornbeam.DMatrix, hornbeam.QuantileDMatrix])
def test_new_trees_follow_splits_on_hundreds_of_categories(kind):
    given = table()
    given["data"][:, 6] %= 700
    given["feature_types"][6] = "c"
    matrix = kind(**given)
    model = hornbeam.train({"nthread": 3}, matrix, 3)
    assert "f6" in model.get_score()
    *_, last = model.staged_predict(matrix, output_margin=True)
    assert_array_equal(last, model.inplace_predict(given["data"], predict_type="margin"))
