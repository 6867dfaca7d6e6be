"""A model that trains can be saved and loaded, or else it is refused before training."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam
from hornbeam.core import XGBoostError
from tests.models import load, trees
from tests.samples import generated

LARGEST = float(np.finfo(np.float32).max)
HALF_A_CHARACTER = "caf\udce9"  # As Python reads a file name in the wrong encoding.


def assert_loads(model, matrix):
    configured = model.copy()
    configured.load_config(model.save_config())
    copies = [load(hornbeam, model, kind) for kind in ("json", "ubj")]
    for copy in (*copies, configured, pickle.loads(pickle.dumps(model))):
        assert copy.save_raw() == model.save_raw()
        assert_array_equal(copy.predict(matrix), model.predict(matrix))


def categorical(codes, labels=None):
    return hornbeam.DMatrix(codes[:, None].astype(np.float32), labels, feature_types=["c"])


def test_high_category_codes_load_and_predict_in_little_memory():
    random = np.random.default_rng(0)
    low, rows = np.arange(2000), random.integers(2000, size=10_000)
    high = np.sort(random.choice(np.arange(1, 2**24 - 1), 2000, replace=False))
    high[[0, -1]] = 0, 2**24 - 1
    labels, models = random.normal(size=2000)[rows], []
    for codes in (low, high):
        models.append(hornbeam.train({"eta": 0.05}, categorical(codes[rows], labels), 120))
    assert sum(len(tree["categories_nodes"]) for tree in trees(models[1])) > 600
    assert_loads(models[1], categorical(high))

    def results(model, codes):
        unseen = [np.nan, -1, 2**24, 1e30, 2001 if codes is low else high[5] + 1]
        values = np.r_[codes, unseen].astype(np.float32)[:, None]
        many = model.inplace_predict(np.tile(values, (10, 1)))
        few = model.inplace_predict(values[-12:])
        return many, few, model.predict(hornbeam.DMatrix(values[-50:]), pred_contribs=True)

    expected = results(models[0], low)
    tracemalloc.start()
    found = results(load(hornbeam, models[1]), high)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize(
    "params",
    [
        {"base_score": LARGEST, "eta": 0, "verbosity": 0},
        {"objective": "count:poisson", "max_delta_step": 1e-45, "verbosity": 0},
        {"objective": "reg:pseudohubererror", "huber_slope": LARGEST},
        {"scale_pos_weight": LARGEST},
        {"rate_drop": 1, "eta": 0},
    ],
    ids=str,
)
def test_extreme_parameters(params):
    table = generated("reg:gamma")
    assert_loads(table.train(hornbeam, params, 2), table.matrix(hornbeam))


@pytest.mark.parametrize("label", [LARGEST, -LARGEST])
def test_the_largest_label_as_the_intercept(label):
    table = generated().changed(label=np.full(600, label))
    assert_loads(table.train(hornbeam, rounds=1), table.matrix(hornbeam))


@pytest.mark.parametrize("method", ["hist", "approx", "exact"])
@pytest.mark.parametrize("max_bin", [2, 256])
def test_features_at_the_ends_of_float32(method, max_bin):
    values = np.tile([-LARGEST, -3e38, 0, 1e-45, 3e38, LARGEST, np.nan], 10)
    columns = np.c_[
        values, np.where(values == LARGEST, values, np.nan), np.minimum(values, -LARGEST)
    ]
    matrix = hornbeam.DMatrix(columns, np.tile([0, 5, 1, 4, 2, 9, 30], 10))
    params = {"tree_method": method, "max_bin": max_bin, "validate_parameters": False}
    assert_loads(hornbeam.train(params | {"colsample_bynode": 0.4}, matrix, 12), matrix)


def test_an_update_whose_statistics_pass_float32():
    table = generated()
    huge, params = table.changed(label=table.label * 1e30), {"process_type": "update"}
    start = table.train(hornbeam)
    model = huge.train(hornbeam, params | {"updater": "refresh"}, xgb_model=start)
    assert_loads(model, table.matrix(hornbeam))
    with pytest.raises(XGBoostError, match="too large for float32"):
        huge.train(hornbeam, params | {"updater": "refresh", "eta": 1e30}, 1, xgb_model=start)


ODD = ["", " ", "\0", "a\0", '"\\', "\n", "\u2028", "🌳", "nan", "\0reg:x\6" + "\0" * 7 + "gbtree"]


@pytest.mark.parametrize(
    "categories",
    [
        ODD,
        np.array([0, 2**64 - 1], np.uint64),
        np.array([-(2**63), 2**63 - 1]),
        np.array([0, 255], np.uint8),
        [0.5, np.inf],
        [True, False],
    ],
    ids=["text", "uint64", "int64", "uint8", "floats", "booleans"],
)
def test_odd_categories_names_and_attributes(categories):
    codes = np.arange(100) % len(categories)
    frame = pd.DataFrame(dict.fromkeys(ODD, codes))
    frame[""] = pd.Categorical.from_codes(codes, pd.Index(categories))
    matrix = hornbeam.DMatrix(frame, codes)
    model = hornbeam.train({}, matrix, 2)
    model.set_attr(**dict.fromkeys(ODD, ODD[-1]))
    assert_loads(model, matrix)


def test_text_that_no_file_can_hold_is_refused_at_once():
    table = generated(columns=4)
    names = ["a", "b", "c", HALF_A_CHARACTER]
    with pytest.raises(XGBoostError, match="not valid Unicode"):
        table.changed(feature_names=names).train(hornbeam)
    towns = pd.Categorical.from_codes([0, 1], pd.Index(["a", HALF_A_CHARACTER], dtype=object))
    with pytest.raises(XGBoostError, match="not valid Unicode"):
        hornbeam.train({}, hornbeam.DMatrix(pd.DataFrame({"town": towns}), [0, 1]))
    model = table.train(hornbeam)
    with pytest.raises(XGBoostError, match="not valid Unicode"):
        model.feature_names = names
    with pytest.raises(XGBoostError, match="not valid Unicode"):
        model.set_attr(fine="yes", path=HALF_A_CHARACTER)
    assert load(hornbeam, model).attributes() == {}
