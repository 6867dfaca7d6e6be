"""Reading and comparing models, from hornbeam or XGBoost, through the public interface."""

import json

import numpy as np

import hornbeam

LEAF = -1


def load(library, model, raw_format="ubj"):
    """`model` as `library` reads it."""
    return library.Booster({"nthread": 1}, model_file=model.save_raw(raw_format))


def document(model):
    return json.loads(model.save_raw("json"))


def trees(model):
    booster = document(model)["learner"]["gradient_booster"]
    return booster.get("gbtree", booster)["model"]["trees"]


def paths(tree, node=0, above=()):
    """For each leaf, the features of the splits that lead to it."""
    if tree["left_children"][node] == LEAF:
        return [above]
    above += (tree["split_indices"][node],)
    children = tree["left_children"][node], tree["right_children"][node]
    return [path for child in children for path in paths(tree, child, above)]


def leaf_counts(model):
    return [len(paths(tree)) for tree in trees(model)]


def features_used(tree):
    return {feature for path in paths(tree) for feature in path}


def assert_close(actual, expected, tolerance=1e-4):
    """Equal in shape, and to within `tolerance` of the largest expected magnitude."""
    assert np.shape(actual) == np.shape(expected)
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def assert_same_bytes_on_any_threads(table, params, rounds=3):
    saved = [
        table.train(hornbeam, params | {"nthread": threads}, rounds).save_raw("json")
        for threads in (1, 2, 5)
    ]
    assert saved[0] == saved[1] == saved[2]
