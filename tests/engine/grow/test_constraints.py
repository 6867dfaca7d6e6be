import numpy as np
import pytest

import hornbeam
from tests.models import (
    assert_fits_as_xgboost,
    assert_same_bytes_on_any_threads,
    features_used,
    paths,
    trees,
)
from tests.samples import generated, params_for

every_method = pytest.mark.parametrize("method", ["hist", "approx", "exact"])
NAMES = list("abcdef")
DIRECTIONS = (1, -1, 0, 1, 0, 0)
GROUPS = "[[0, 1], [2, 3, 4]]"


@pytest.fixture(scope="module")
def table():
    return generated(rows=1000, levels=40, missing=0.1, weighted=True).changed(feature_names=NAMES)


def steps_along(model, values, feature):
    """How each row's margin changes as one feature sweeps its range."""
    grid = np.repeat(values[:50, None], 41, axis=1)
    grid[:, :, feature] = np.linspace(-2.1, 2.1, 41)
    margins = model.inplace_predict(grid.reshape(-1, values.shape[1]), predict_type="margin")
    return np.diff(margins.reshape(50, 41, -1), axis=1)


def assert_monotone(model, values):
    for feature in np.flatnonzero(DIRECTIONS):
        steps = DIRECTIONS[feature] * steps_along(model, values, feature)
        assert steps.min() >= 0
        assert steps.max() > 0
    assert steps_along(model, values, 2).min() < 0 < steps_along(model, values, 2).max()


@every_method
@pytest.mark.parametrize(
    "objective", ["reg:squarederror", "binary:logistic", "reg:absoluteerror", "multi:softprob"]
)
def test_margins_are_monotone(method, objective):
    table = generated(objective, rows=1000, missing=0.1)
    params = params_for(objective) | {"tree_method": method, "monotone_constraints": DIRECTIONS}
    assert_monotone(table.train(hornbeam, params, 10), table.values)


@pytest.mark.parametrize("growth", [{}, {"grow_policy": "lossguide", "max_leaves": 60}], ids=str)
def test_margins_stay_monotone_when_leaves_are_refitted_after_packed_sums(growth, capsys):
    table = generated("binary:logistic", rows=100_000)
    params = {"objective": "binary:logistic", "monotone_constraints": DIRECTIONS, "verbosity": 2}
    assert_monotone(table.train(hornbeam, params | growth, 5), table.values)
    assert "packed sums" in capsys.readouterr().err


@every_method
@pytest.mark.parametrize(
    "params",
    [
        {"monotone_constraints": DIRECTIONS},
        {"monotone_constraints": DIRECTIONS, "alpha": 1, "max_delta_step": 1.5, "gamma": 1},
        {"interaction_constraints": GROUPS},
        {"interaction_constraints": "[[0, 1], [1, 2], [2, 3]]"},
        {"interaction_constraints": GROUPS, "monotone_constraints": DIRECTIONS},
    ],
    ids=str,
)
def test_constrained_trees_are_xgboosts(table, method, params):
    assert_fits_as_xgboost(table, params | {"tree_method": method, "max_depth": 4})


@every_method
def test_a_path_keeps_to_one_group(table, method):
    model = table.train(hornbeam, {"tree_method": method, "interaction_constraints": GROUPS}, 20)
    found = {frozenset(path) for tree in trees(model) for path in paths(tree)}
    assert all(path <= {0, 1} or path <= {2, 3, 4} or path == {5} for path in found)
    assert {0, 1} in found
    assert {2, 3, 4} in found


@every_method
@pytest.mark.parametrize(
    ("name", "forms"),
    [
        ("monotone_constraints", [DIRECTIONS, "(1,-1,0,1,0,0)", {"d": 1, "a": 1, "b": -1}]),
        ("interaction_constraints", [GROUPS, [["a", "b"], ["e", "c", "d"]], [[0, 1], [2, 3, 4]]]),
    ],
)
def test_names_positions_and_text_say_the_same(table, method, name, forms):
    free, first, *others = (
        trees(table.train(hornbeam, {"tree_method": method, name: form}, 2))
        for form in (None, *forms)
    )
    assert others == [first, first]
    assert first != free


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("monotone_constraints", (2, 0, 0, 0, 0, 0)),
        ("monotone_constraints", (1,) * 7),
        ("monotone_constraints", {"z": 1}),
        ("monotone_constraints", "up"),
        ("interaction_constraints", "[[0, 6]]"),
        ("interaction_constraints", [["a", "z"]]),
        ("interaction_constraints", "[[0, 1]"),
    ],
    ids=str,
)
def test_a_bad_constraint_is_named(table, name, value):
    with pytest.raises(ValueError, match=name):
        table.train(hornbeam, {name: value})


@every_method
@pytest.mark.parametrize("level", ["bytree", "bylevel", "bynode"])
def test_feature_weights_set_the_chances_in_column_samples(method, level):
    table = generated(rows=100, columns=4).changed(feature_weights=[0, 1, 3, 6])
    params = {"tree_method": method, f"colsample_{level}": 0.25, "max_depth": 1, "eta": 0}
    chosen = [min(features_used(tree)) for tree in trees(table.train(hornbeam, params, 200))]
    assert 0 not in chosen
    assert np.bincount(chosen) / 200 == pytest.approx([0, 0.1, 0.3, 0.6], abs=0.1)


@pytest.mark.parametrize("weights", [[1, 1, 1], [1, 1, 1, -1], [1, 1, 1, np.nan]], ids=str)
def test_bad_feature_weights_are_named(weights):
    with pytest.raises(ValueError, match="feature_weights"):
        generated(columns=4).changed(feature_weights=weights).train(hornbeam)


@every_method
def test_the_same_bytes_on_any_threads(method):
    table = generated(rows=12_000, missing=0.1, weighted=True).changed(feature_weights=range(1, 7))
    params = {"monotone_constraints": DIRECTIONS, "interaction_constraints": GROUPS}
    params |= {"tree_method": method, "subsample": 0.8, "colsample_bynode": 0.7}
    assert_same_bytes_on_any_threads(table, params)
