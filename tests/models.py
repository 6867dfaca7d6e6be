"""Reading and comparing models, from hornbeam or XGBoost, through the public interface."""

import json

import numpy as np
import pytest
import xgboost

import hornbeam

LEAF = -1

allow_gblinear = pytest.mark.filterwarnings("ignore:.*gblinear.* deprecated")  # XGBoost says so.


def load(library, model, raw_format="ubj"):
    """`model` as `library` reads it."""
    return library.Booster({"nthread": 1}, model_file=model.save_raw(raw_format))


def document(model):
    return json.loads(model.save_raw("json"))


def learned(model):
    """A model's document without the parameters that it remembers. It takes its bytes too."""
    is_saved = isinstance(model, bytes | bytearray)
    found = document(hornbeam.Booster(model_file=model) if is_saved else model)
    attributes = found["learner"]["attributes"]
    attributes["hornbeam"] = json.loads(attributes["hornbeam"])
    attributes["hornbeam"].pop("parameters", None)
    return found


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


def score(model, matrix):
    """The last metric's value."""
    return float(model.eval(matrix).rpartition(":")[2])


def assert_fits_as_xgboost(table, params, rounds=5, **options):
    assert_close(*(table.fitted(each, params, rounds, **options) for each in (hornbeam, xgboost)))


def assert_interchangeable(table, ours, theirs, *requests):
    """Each library gives, from the other's model, the margins and whatever else is requested."""
    matrices = {library: table.matrix(library) for library in (hornbeam, xgboost)}
    for model, writer, reader in ((ours, hornbeam, xgboost), (theirs, xgboost, hornbeam)):
        for raw_format, options in (("json", ()), ("ubj", requests)):
            loaded = load(reader, model, raw_format)
            for request in ({"output_margin": True}, *options):
                expected = model.predict(matrices[writer], **request)
                assert_close(loaded.predict(matrices[reader], **request), expected)


def assert_same_bytes_on_any_threads(table, params, rounds=3):
    saved = [
        table.train(hornbeam, params | {"nthread": threads}, rounds).save_raw("json")
        for threads in (1, 2, 5)
    ]
    assert saved[0] == saved[1] == saved[2]
