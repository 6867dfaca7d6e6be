"""Both growers against a learner that tries every split, written straight from the formulas."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hornbeam
from tests.models import leaf_counts
from tests.samples import Table


def best_leaf(grad, hess, params):
    """The best weight for these rows, and twice the fall in the objective that it brings."""
    total, curvature = grad.sum(), hess.sum() + params["lambda"]
    weight = -np.sign(total) * max(abs(total) - params["alpha"], 0) / curvature
    if params["max_delta_step"]:
        weight = np.clip(weight, -params["max_delta_step"], params["max_delta_step"])
    return weight, -2 * (total * weight + params["alpha"] * abs(weight)) - curvature * weight**2


def left_sides(values):
    for column in values.T:
        for threshold in [*np.unique(column[~np.isnan(column)]), np.inf]:
            yield column < threshold
            yield (column < threshold) | np.isnan(column)


def grow(values, grad, hess, params, depth=0):
    """Each row's leaf weight, and the number of leaves."""
    weight, score = best_leaf(grad, hess, params)
    leaf = np.full(len(values), weight), 1
    gain, sides = 1e-9, None
    for left in left_sides(values) if depth < params["max_depth"] else ():
        lightest = min(hess[left].sum(), hess[~left].sum())
        fewest = min(left.sum(), (~left).sum())
        if fewest >= params["min_samples_leaf"] and lightest >= params["min_child_weight"]:
            found = sum(best_leaf(grad[side], hess[side], params)[1] for side in (left, ~left))
            if found - score > gain:
                gain, sides = found - score, (left, ~left)
    is_weak = gain < params["gamma"]
    if sides is None or (is_weak and params["tree_method"] == "hist"):
        return leaf
    weights, leaves = np.empty(len(values)), 0
    for side in sides:
        weights[side], count = grow(values[side], grad[side], hess[side], params, depth + 1)
        leaves += count
    return leaf if is_weak and leaves == 2 else (weights, leaves)


@pytest.mark.parametrize("method", ["exact", "hist"])
@pytest.mark.filterwarnings("ignore:The model has learned nothing")  # Some of its tables are such.
@settings(max_examples=160)
@given(
    rows=st.integers(1, 60),
    columns=st.lists(
        st.tuples(st.integers(1, 8), st.sampled_from([0, 0.2, 0.7, 1])), min_size=1, max_size=4
    ),
    is_sparse=st.booleans(),
    fewest=st.sampled_from([1, 1, 2, 7]),
    seed=st.integers(0, 2**32 - 1),
    params=st.fixed_dictionaries(
        {
            "max_depth": st.sampled_from([3, 1, 2, 5]),
            "lambda": st.sampled_from([1, 0, 5]),
            "alpha": st.sampled_from([0, 0.5]),
            "gamma": st.sampled_from([0, 0.5, 2]),
            "min_child_weight": st.sampled_from([0, 1, 3]),
            "max_delta_step": st.sampled_from([0, 0.5]),
        }
    ),
)
def test_a_tree_is_the_brute_force_learners(method, rows, columns, is_sparse, fewest, seed, params):
    random = np.random.default_rng(seed)
    levels, missing = np.array(columns).T
    values = np.floor(random.random((rows, len(columns))) * levels) - 2
    values[random.random(values.shape) < missing] = np.nan
    # Derivatives are continuous, so that two splits tie only where they part the rows alike.
    grad, hess = np.float32([random.normal(size=rows), random.uniform(0.2, 2, rows)])
    params = params | {"tree_method": method, "eta": 1, "base_score": 0}
    params["min_samples_leaf"] = fewest if method == "hist" else 1
    table = Table(values).sparse() if is_sparse else Table(values)

    model = table.train(hornbeam, params, 1, obj=lambda *_: (grad, hess))

    weights, leaves = grow(values, grad.astype(float), hess.astype(float), params)
    np.testing.assert_allclose(model.predict(table.matrix(hornbeam)), weights, atol=1e-5)
    assert leaf_counts(model) == [leaves]
