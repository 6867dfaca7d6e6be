"""Features in any container give the clean array's result, or an error that names the cause."""

import decimal
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
import xgboost

import hornbeam
from hornbeam.core import XGBoostError

RANDOM = np.random.default_rng(0)
WHOLE = RANDOM.integers(1, 9, (60, 3)).astype(np.float32)
HOLED = np.where(RANDOM.random(WHOLE.shape) < 0.2, np.nan, WHOLE)
LABELS = WHOLE @ [1, -2, 0.5]
NAMES = list("abc")
CELLS = {name: [None if v != v else int(v) for v in HOLED[:, at]] for at, name in enumerate(NAMES)}


def dense(matrix):
    """What a matrix holds, with NaN for what is missing."""
    entries = matrix.get_data().tocoo()
    values = np.full(entries.shape, np.nan, np.float32)
    values[entries.row, entries.col] = entries.data
    return values


def state_of(data):
    return data.to_csv() if isinstance(data, pd.DataFrame) else pickle.dumps(data)


def frozen(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(bytearray(b"\0" + array.tobytes()), array.dtype, offset=1).reshape(-1, 3)


def stored(layout, shuffled=False, halves=False):
    rows, columns = np.nonzero(~np.isnan(HOLED))
    values = HOLED[rows, columns]
    if halves:
        rows, columns, values = rows.repeat(2), columns.repeat(2), values.repeat(2) / 2
    if not shuffled:
        return layout(sp.coo_array((values, (rows, columns)), HOLED.shape))
    order = np.lexsort((-columns, rows))
    return layout((values[order], columns[order], np.searchsorted(rows, range(61))), HOLED.shape)


def typed(dtype):
    return pd.DataFrame({name: pd.array(cells, dtype=dtype) for name, cells in CELLS.items()})


WITHOUT_HOLES = {dtype: WHOLE.astype(dtype) for dtype in ("i1", "u2", ">i4", "u8")} | {
    "frame of integers": pd.DataFrame(WHOLE.astype(int)),
    "frame with an odd index": pd.DataFrame(WHOLE, index=["sparse", "cat", *range(58)]),
    "sparse integers": sp.csr_array(WHOLE.astype("i2")),
}
WITH_HOLES = {dtype: HOLED.astype(dtype) for dtype in ("f2", "f4", ">f4", "f8", ">f8", "g", "O")}
WITH_HOLES |= {
    "fortran": np.asfortranarray(HOLED),
    "strided": HOLED.repeat(2, 0).repeat(3, 1)[::2, ::3],
    "reversed": HOLED[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": frozen(HOLED),
    "unaligned": unaligned(HOLED),
    "masked": np.ma.masked_array(WHOLE, np.isnan(HOLED)),
    "masked integers": np.ma.masked_array(WHOLE.astype(int), np.isnan(HOLED)),
    "lists": HOLED.tolist(),
    "tuples with None": tuple(zip(*CELLS.values(), strict=True)),
    "unsorted": stored(sp.csr_matrix, shuffled=True),
    "repeated": stored(sp.csr_matrix, shuffled=True, halves=True),
    "repeated coo": stored(sp.coo_array, halves=True),
    "stored NaN": sp.csr_array(HOLED),
    "pandas": pd.DataFrame(HOLED),
    "big-endian frame": pd.DataFrame(HOLED.astype(">f8")),
    "pandas sparse": pd.DataFrame(HOLED).astype(pd.SparseDtype("f4", np.nan)),
    "pandas sparse, filled": pd.DataFrame(HOLED).astype(pd.SparseDtype("f8", 1.0)),
    "polars": pl.DataFrame(CELLS),
    "polars lazy": pl.DataFrame(CELLS).lazy(),
    "polars decimals": pl.DataFrame(CELLS).cast(pl.Decimal(5, 1)),
    "polars 128 bits": pl.DataFrame(CELLS).cast(pl.Int128),
    "arrow": pa.table(CELLS),
    "arrow halves": pa.table(CELLS).cast(pa.schema(dict.fromkeys(NAMES, pa.float16()))),
    "arrow chunks": pa.concat_tables([pa.table(CELLS)[:7], pa.table(CELLS)[7:]]),
    "arrow batch": pa.record_batch(CELLS),
    "arrow decimals": pa.table(
        {name: [v and decimal.Decimal(v) for v in cells] for name, cells in CELLS.items()}
    ),
}
WITH_HOLES |= {each.__name__: stored(each) for each in (sp.csc_matrix, sp.dok_array, sp.lil_array)}
WITH_HOLES |= {
    dtype: typed(dtype)
    for dtype in ("Int8", "UInt64", "Float32", "int32[pyarrow]", "double[pyarrow]")
}


@pytest.mark.filterwarnings("ignore:The model was trained on")
@pytest.mark.parametrize("name", [*WITHOUT_HOLES, *WITH_HOLES])
def test_any_container_gives_the_clean_result_and_is_left_as_it_was(name):
    data, clean = (WITH_HOLES[name], HOLED) if name in WITH_HOLES else (WITHOUT_HOLES[name], WHOLE)
    before = state_of(data)
    np.testing.assert_array_equal(dense(hornbeam.DMatrix(data)), clean)
    np.testing.assert_array_equal(dense(hornbeam.QuantileDMatrix(data)), clean)
    marked = np.where(clean == 3, np.nan, clean)
    np.testing.assert_array_equal(dense(hornbeam.DMatrix(data, missing=3)), marked)
    model = hornbeam.train({}, hornbeam.DMatrix(clean, LABELS), 2)
    np.testing.assert_array_equal(model.inplace_predict(data), model.inplace_predict(clean))
    assert state_of(data) == before


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([True, None, False], dtype="boolean"),
        pd.Series([True, None, False], dtype="bool[pyarrow]"),
        pl.Series([True, None, False]),
        pa.table({"a": [True, None, False]}),
    ],
)
def test_booleans_with_nulls_are_numbers_and_a_series_is_a_column(column):
    np.testing.assert_array_equal(dense(hornbeam.DMatrix(column)), [[1], [np.nan], [0]])


@pytest.mark.parametrize("kind", [hornbeam.DMatrix, hornbeam.QuantileDMatrix])
@pytest.mark.parametrize("wrap", [np.array, sp.csr_array, pd.DataFrame])
def test_later_changes_to_the_callers_data_do_not_reach_a_matrix(kind, wrap):
    data, labels = wrap(WHOLE.copy()), LABELS.astype(np.float32)
    matrix = kind(data, labels)
    labels[:] = matrix.get_label()[:] = matrix.get_data().data[:] = 0
    (data.data if wrap is sp.csr_array else getattr(data, "iloc", data))[:] = 0
    np.testing.assert_array_equal(dense(matrix), WHOLE)
    np.testing.assert_array_equal(matrix.get_label(), LABELS)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(
            {"n": [1, 2], "x": [0.5, None], "b": [True, False], "c": pd.Categorical([3, 4])}
        ),
        pd.DataFrame(WHOLE),
        pd.DataFrame(WHOLE, columns=pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)])),
        typed("Int8"),
        pl.DataFrame(CELLS),
        pa.table(CELLS),
    ],
)
def test_a_frames_names_and_types_are_xgboosts(frame):
    ours, theirs = hornbeam.DMatrix(frame), xgboost.DMatrix(frame)
    assert (ours.feature_names, ours.feature_types) == (theirs.feature_names, theirs.feature_types)
    assert ours.num_nonmissing() == theirs.num_nonmissing()
    np.testing.assert_array_equal(dense(ours), dense(theirs))


def tampered(part, values):
    matrix = sp.csr_array(np.eye(2))
    getattr(matrix, part)[:] = values
    return matrix


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (WHOLE[0], "must have 2 dimensions"),
        (WHOLE[None], "must have 2 dimensions"),
        ([[1, 2], [3]], "must hold real numbers"),
        ([["1", "x"]], "must hold real numbers"),
        (WHOLE * 1j, "complex"),
        (WHOLE.astype("i8").astype("M8[s]"), "datetime64"),
        ([[1, 1e39]], "Column 1 holds inf.* row 0"),
        (sp.csr_array([[0, 0], [0, -np.inf]]), "Column 1 holds inf.* row 1"),
        (pd.DataFrame({"a": [1, 2], "mass": [1, np.inf]}), "'mass' holds inf.* row 1"),
        (pd.DataFrame({"odd": [1, "x"]}), "'odd' has the type"),
        (pd.DataFrame({"z": [1j]}), "'z' has the type"),
        (pl.DataFrame({"items": [[1]]}), "'items' has the type List"),
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), "duplicates"),
        (pa.table([[1], [2]], ["a", "a"]), "duplicates"),
        (tampered("indices", [0, 7]), "malformed"),
        (tampered("indices", [0, -1]), "malformed"),
        (tampered("indptr", [0, 10**8, 2]), "malformed"),
        (tampered("indptr", [0, 10**8, 0]), "malformed"),
    ],
)
def test_bad_features_are_refused_with_the_cause(data, cause):
    with pytest.raises(XGBoostError, match=cause):
        hornbeam.DMatrix(data)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda frame: frame[["a", "b"]], "lacks 'c'"),
        (lambda frame: frame.rename(columns={"c": "C"}), "lacks 'c'.*not know 'C'"),
        (lambda frame: frame.astype({"b": "category"}), "'b' is numeric in the model"),
        (lambda frame: frame.to_numpy()[:, :2], "feature_names|has 2 feature columns"),
    ],
)
def test_columns_that_changed_since_training_are_named(change, cause):
    frame = pd.DataFrame(WHOLE, columns=NAMES)
    model = hornbeam.train({}, hornbeam.DMatrix(frame, LABELS), 1)
    matrix = hornbeam.DMatrix(change(frame), LABELS)
    for use in (model.predict, model.eval, lambda each: model.update(each, 1)):
        with pytest.raises(XGBoostError, match=cause):
            use(matrix)
    with pytest.raises(XGBoostError, match=cause):
        model.inplace_predict(change(frame))


def test_columns_in_another_order_are_scored_but_not_trained_on():
    frame = pd.DataFrame(WHOLE, columns=NAMES)
    model = hornbeam.train({}, hornbeam.DMatrix(frame, LABELS), 1)
    matrix = hornbeam.DMatrix(frame[["b", "a", "c"]], LABELS)
    np.testing.assert_array_equal(model.predict(matrix), model.inplace_predict(frame))
    with pytest.raises(XGBoostError, match="another order"):
        model.update(matrix, 1)


def test_a_sparse_matrix_that_is_too_narrow_is_refused():
    model = hornbeam.train({}, hornbeam.DMatrix(sp.csr_array(WHOLE), LABELS), 1)
    with pytest.raises(XGBoostError, match=r"has 2 feature columns.*resize"):
        model.predict(hornbeam.DMatrix(sp.csr_array(WHOLE[:, 1:])))


@pytest.mark.parametrize("wrap", [np.array, sp.csr_array, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("times", [1_700_000_000 + np.arange(60), 1 + np.arange(60) * 1e-9])
def test_values_that_float32_merges_get_a_warning(wrap, times):
    data = np.stack([np.arange(60), times], axis=1)
    with pytest.warns(UserWarning, match=r"equal in column\(s\) '?\w*1'?\. ") as caught:
        hornbeam.DMatrix(wrap(data))
    assert [each.filename for each in caught] == [__file__]


@pytest.mark.parametrize("wrap", [np.array, sp.csr_array])
def test_ordinary_doubles_get_no_warning(wrap):
    noisy = np.resize([0.3, 0.1 + 0.2], 5000)
    data = np.stack([RANDOM.normal(size=5000), RANDOM.uniform(100, 200, 5000), noisy], axis=1)
    assert hornbeam.DMatrix(wrap(data)).num_col() == 3


@pytest.mark.parametrize("kind", [hornbeam.DMatrix, hornbeam.QuantileDMatrix])
@pytest.mark.parametrize("trained", ["sparse", "dense"])
def test_zeros_that_change_their_meaning_get_one_warning(trained, kind):
    zeroed = np.nan_to_num(HOLED)
    first, second = (sp.csr_array(zeroed), zeroed)[:: 1 if trained == "sparse" else -1]
    model = hornbeam.Booster(model_file=hornbeam.train({}, kind(first, LABELS), 1).save_raw())
    model.inplace_predict(first)
    with pytest.warns(UserWarning, match=f"trained on {trained} data"):
        model.inplace_predict(second)
    model.predict(hornbeam.DMatrix(second))
