"""Packed sums are used only where the rows that they round away cannot matter."""

import numpy as np
import pytest

import hornbeam as hb
from tests.batches import Batches, cut
from tests.samples import generated

ROWS, LIGHT = 100_000, 80
IS_LIGHT = np.arange(ROWS) < LIGHT
X = np.stack([np.arange(ROWS) % 2, IS_LIGHT], axis=1).astype(np.float32)
Y = X[:, 0] + 5 * IS_LIGHT
COIN = np.random.default_rng(0).integers(2, size=ROWS)


def weights(light, heavy):
    return np.where(IS_LIGHT, light, heavy)


def sums_used(params, matrix, capsys, rounds=1):
    hb.train(params | {"verbosity": 2}, matrix, rounds)
    lines = capsys.readouterr().err.splitlines()
    return [line.split()[-2] for line in lines if line.endswith(" sums")]


@pytest.mark.parametrize(
    ("params", "light", "heavy"),
    [
        ({}, 1, 1e3),
        ({}, 1, 1e5),
        ({}, 0.1, 1e7),
        ({"min_child_weight": 0, "lambda": 0}, 1e-6, 1),
        ({"min_child_weight": 1e-5, "lambda": 1e-6}, 1e-6, 1),
        ({"grow_policy": "lossguide"}, 1, 1e5),
        ({"booster": "dart"}, 1, 1e5),
        ({"subsample": 0.8}, 1, 1e5),
    ],
)
def test_a_few_rows_of_small_weight_are_learned(params, light, heavy):
    model = hb.train(params, hb.DMatrix(X, Y, weight=weights(light, heavy)), 40)
    np.testing.assert_allclose(model.inplace_predict(X[:2]), Y[:2], atol=0.05)


def test_a_few_rows_of_small_hessian_are_learned():
    exposure = weights(1, 1e5)
    matrix = hb.DMatrix(X, exposure * weights(5, 1), base_margin=np.log(exposure))
    model = hb.train({"objective": "count:poisson"}, matrix, 60)
    np.testing.assert_allclose(model.inplace_predict(X[:2], base_margin=[0, 0]), 5, rtol=0.05)


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
def test_a_rare_light_class_is_learned(strategy):
    matrix = hb.DMatrix(X, np.where(IS_LIGHT, 2, COIN), weight=weights(1, 1e5))
    params = {"objective": "multi:softmax", "num_class": 3, "multi_strategy": strategy}
    params |= {"base_score": 0.5}
    assert hb.train(params, matrix, 10).inplace_predict(X[:2]).tolist() == [2, 2]


def test_light_rows_in_one_page_give_the_same_model_from_disk(tmp_path):
    table = generated(rows=ROWS, columns=4).changed(values=X, label=Y, weight=weights(1, 1e5))
    batches = Batches(cut(table, 30_000), cache_prefix=str(tmp_path / "pages"))
    on_disk, in_memory = hb.ExtMemQuantileDMatrix(batches), table.matrix(hb)
    assert hb.train({}, on_disk, 5).save_raw() == hb.train({}, in_memory, 5).save_raw()


@pytest.mark.parametrize(("min_child_weight", "expected"), [(1, "packed"), (0, "wide")])
def test_confident_rows_too_light_for_a_child_leave_the_sums_packed(
    min_child_weight, expected, capsys
):
    matrix = hb.DMatrix(X, COIN * ~IS_LIGHT, base_margin=weights(-15, 0))
    params = {"objective": "binary:logistic", "min_child_weight": min_child_weight}
    assert sums_used(params, matrix, capsys, rounds=2) == [expected] * 2


def test_rows_of_no_weight_leave_the_sums_packed(capsys):
    matrix = hb.DMatrix(X, COIN, weight=weights(0, 1e5))
    assert sums_used({"min_child_weight": 0}, matrix, capsys) == ["packed"]
