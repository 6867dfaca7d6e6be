import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam
from hornbeam._auto.forest import Forest
from hornbeam._engine import trees_of


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize(
    "more", [{}, {"grow_policy": "lossguide", "max_leaves": 9}, {"gamma": 1e9}], ids=str
)
def test_a_forest_predicts_and_explains_as_its_booster_does(outputs, more):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 3)).astype(np.float32)
    y = X[:, :outputs] * X[:, [2]]
    X[::7, 0] = np.nan
    params = {"base_score": 0, "verbosity": 0, "multi_strategy": "multi_output_tree"} | more
    booster = hornbeam.train(params, matrix := hornbeam.DMatrix(X, y), 5, verbose_eval=False)
    forest = Forest.of(trees_of(booster._learner.model.rounds), 2.0).reading(np.array([3, 0, 1]))
    moved = X[:, [1, 2, 2, 0]]
    assert_array_equal(forest.margins(moved), 2 * booster.predict(matrix, strict_shape=True))
    expected = 2 * booster.predict(matrix, pred_contribs=True, strict_shape=True)
    found = forest.shap_values(moved, exact=True)
    if "gamma" not in more:
        assert_allclose(found[..., [3, 0, 1]], expected[..., :3], atol=1e-5)
    assert_allclose(found[..., -1], expected[..., -1], atol=1e-5)
