"""Kernels take only aligned arrays in native byte order, so every entry must convert others."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import hornbeam as hb
from tests.batches import Batches
from tests.samples import Table

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(1, 9, size=(60, 3)).astype(np.float32)
Y = (X[:, 0] > 4).astype(np.float32)
WEIGHTS = RANDOM.uniform(1, 2, 60).astype(np.float32)


def unaligned(array):
    memory = bytearray(array.nbytes + 1)
    moved = np.ndarray(array.shape, array.dtype, memory, offset=1)
    moved[...] = array
    assert not moved.flags.aligned
    return moved


def swapped(array):
    return array.astype(array.dtype.newbyteorder())


def reversed_strides(array):
    return array[::-1].copy()[::-1]


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def sparse(lay):
    matrix = scipy.sparse.csr_array(X)
    if lay is not swapped:  # SciPy's own routines refuse those.
        matrix.data, matrix.indices = lay(matrix.data), lay(matrix.indices)
        matrix.indptr = lay(matrix.indptr)
    return matrix


def frame(lay):
    return pd.DataFrame(lay(X), columns=list("abc"), copy=False)


def trained(data=X, params=None, kind=hb.DMatrix, obj=None, **fields):
    matrix = kind(data, **{"label": Y} | fields)
    return hb.train(params or {}, matrix, 2, obj=obj).predict(matrix)


def booster():
    return hb.train({}, hb.DMatrix(X, Y), 2)


def fitted(estimator, lay):
    given = {"sample_weight": lay(WEIGHTS), "eval_set": [(lay(X), lay(Y))], "verbose": False}
    return estimator.fit(lay(X), lay(Y), **given).predict(lay(X))


RANKING, AFT = {"objective": "rank:ndcg"}, {"objective": "survival:aft"}
USES = {
    "data": lambda lay: trained(lay(X)),
    "doubles": lambda lay: trained(lay(X.astype(np.float64))),
    "integers": lambda lay: trained(lay(X.astype(np.int64))),
    "bins": lambda lay: trained(lay(X), kind=hb.QuantileDMatrix),
    "sparse": lambda lay: trained(sparse(lay), kind=hb.QuantileDMatrix),
    "frame": lambda lay: trained(frame(lay)),
    "batches": lambda lay: booster().predict(hb.ExtMemQuantileDMatrix(Batches([Table(lay(X))]))),
    "label": lambda lay: trained(label=lay(Y), weight=lay(WEIGHTS), base_margin=lay(WEIGHTS)),
    "group": lambda lay: trained(X, RANKING, group=lay(np.array([20, 40]))),
    "qid": lambda lay: trained(X, RANKING, qid=lay(np.arange(60) // 20)),
    "times": lambda lay: trained(
        X, AFT, label_lower_bound=lay(Y + 1), label_upper_bound=lay(Y + 2)
    ),
    "features": lambda lay: trained(X, {"colsample_bytree": 0.9}, feature_weights=lay(WEIGHTS[:3])),
    "gradients": lambda lay: trained(obj=lambda margins, _: (lay(margins - Y), lay(WEIGHTS))),
    "slice": lambda lay: booster().predict(hb.DMatrix(X).slice(lay(np.arange(9)))),
    "one row": lambda lay: booster().inplace_predict(lay(X[:1])),
    "one row of doubles": lambda lay: booster().inplace_predict(lay(X[:1].astype(np.float64))),
    "many rows": lambda lay: booster().inplace_predict(lay(np.tile(X, (99, 1)))),
    "sparse rows": lambda lay: booster().inplace_predict(sparse(lay)),
    "margins": lambda lay: booster().inplace_predict(X, base_margin=lay(WEIGHTS)),
    "shap": lambda lay: hb.interpret.shap_values(booster(), lay(X))[0],
    "regressor": lambda lay: fitted(hb.XGBRegressor(n_estimators=2), lay),
    "classifier": lambda lay: fitted(hb.XGBClassifier(class_weight="balanced"), lay),
}


@pytest.mark.filterwarnings("ignore:.*(sparse|inside the bins|splits)")
@pytest.mark.parametrize("lay", [unaligned, swapped, reversed_strides, read_only])
@pytest.mark.parametrize("use", USES)
def test_any_layout_gives_the_plain_arrays_result(use, lay):
    assert_array_equal(USES[use](lay), USES[use](np.array))
