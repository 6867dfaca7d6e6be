"""Corners of the interface in which programs get XGBoost's own answer."""

import gc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam

X = np.random.default_rng(0).integers(9, size=(60, 3)).astype(np.float32)
Y = X[:, 0] // 3
each_library = pytest.mark.parametrize("xgb", [hornbeam, xgboost])


@each_library
def test_ref_is_a_weak_reference(xgb):
    train = xgb.QuantileDMatrix(X, Y)
    valid = xgb.QuantileDMatrix(X, Y, ref=train)
    assert train.ref is None
    assert valid.ref() is train
    del train
    gc.collect()
    assert valid.ref() is None


@each_library
@pytest.mark.parametrize("name", ["XGBClassifier", "XGBRFClassifier"])
@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_a_fit_on_three_classes_changes_the_objective(xgb, name):
    model = getattr(xgb, name)(n_estimators=2).fit(X, Y)
    assert model.objective == model.get_xgb_params()["objective"] == "multi:softprob"


@pytest.mark.parametrize(
    ("width", "rows"),
    [
        (3, X[:2].tolist()),
        (3, tuple(map(tuple, X[:2]))),
        (3, X[:2].astype(object)),
        (3, X[:2].astype(np.float16)),
        (3, X[:2] > 3),
        (1, X[:3, 0]),
        (1, X[:3, 0].tolist()),
        (1, pd.Series(X[:3, 0])),
        (1, pl.Series(X[:3, 0])),
    ],
)
def test_inplace_predict_takes_xgboosts_shapes(width, rows):
    ours, theirs = (
        xgb.train({}, xgb.DMatrix(X[:, :width], Y), 2).inplace_predict(rows)
        for xgb in (hornbeam, xgboost)
    )
    assert ours.shape == theirs.shape
    assert_allclose(ours, theirs, atol=1e-6)


@each_library
@pytest.mark.filterwarnings("ignore:(?s).*deprecated")
def test_libsvm_indices_come_in_any_order(xgb, tmp_path):
    (tmp_path / "t.txt").write_text("1 2:7 0:5\n0 1:3 2:4\n")
    matrix = xgb.DMatrix(f"{tmp_path / 't.txt'}?format=libsvm")
    assert_array_equal(matrix.get_data().toarray(), [[5, 0, 7], [0, 3, 4]])
