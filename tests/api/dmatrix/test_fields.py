"""Labels, weights, margins, groups and gradients, and what is cached from them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost

import hornbeam
from hornbeam.core import XGBoostError
from tests.models import assert_close, load
from tests.samples import generated

TABLE = generated(rows=120, levels=8)
ONES, VALUES = np.ones(120), TABLE.values
TWO = np.stack([TABLE.label, -TABLE.label], axis=1)


def spoiled(value):
    return np.where(np.arange(120) == 7, value, ONES)


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        pd.Series,
        pd.DataFrame,
        pl.Series,
        pl.DataFrame,
        pa.array,
        lambda column: pa.table({"y": column}),
        lambda column: pd.Series(column, dtype="Float64"),
        lambda column: pd.DataFrame(column, dtype="double[pyarrow]"),
        lambda column: column.astype(">f8")[:, None],
    ],
)
def test_fields_come_in_any_container(wrap):
    column, ids = abs(TABLE.label), np.arange(120.0) // 40
    matrix = hornbeam.DMatrix(
        VALUES, wrap(column), weight=wrap(column), base_margin=wrap(column), qid=wrap(ids)
    )
    for field in (matrix.get_label(), matrix.get_weight(), matrix.get_base_margin()):
        np.testing.assert_array_equal(field, column.astype(np.float32))
    assert matrix.get_group().tolist() == [40] * 3


@pytest.mark.parametrize(
    "info",
    [
        {},
        {"label": TWO, "base_margin": TWO},
        {"label": ONES, "group": [100, 20], "weight": [1, 2]},
        {"qid": np.arange(120) // 50, "feature_weights": np.arange(6)},
        {"label_lower_bound": ONES, "label_upper_bound": spoiled(np.inf)},
    ],
)
def test_getters_give_what_xgboosts_do(info):
    def fields(matrix):
        names = ("label_lower_bound", "label_upper_bound", "feature_weights")
        own = [matrix.get_label(), matrix.get_weight(), matrix.get_base_margin()]
        groups = [matrix.get_group(), matrix.get_uint_info("group_ptr")]
        return own + groups + [matrix.get_float_info(name) for name in names]

    ours, theirs = (fields(each.DMatrix(VALUES, **info)) for each in (hornbeam, xgboost))
    for actual, expected in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize(
    ("info", "cause"),
    [
        ({"label": ONES[1:]}, r"label has the shape \(119,\)"),
        ({"label": np.ones(240)}, r"label has the shape \(240,\)"),
        ({"label": TWO.T}, "label has the shape"),
        ({"label": spoiled(np.nan)}, "label must be finite.*row 7 has nan"),
        ({"label": spoiled(1e39)}, "label must be finite.*row 7"),
        ({"label": np.ma.masked_equal(spoiled(0), 0)}, "label must be finite.*row 7"),
        ({"label": pd.array(spoiled(np.nan), "Int64")}, "label must be finite.*row 7"),
        ({"label": ["yes"] * 120}, "label must hold real numbers"),
        ({"label": [[1, 2]] + [[1]] * 119}, "label must hold real numbers"),
        ({"weight": spoiled(-1)}, "weight must be finite, from 0 up, but row 7"),
        ({"weight": spoiled(np.inf)}, "weight must be finite"),
        ({"weight": ONES[1:]}, "weight has 119 values"),
        ({"weight": TWO}, "weight must be one column"),
        ({"weight": 0 * ONES}, "every row's weight is zero"),
        ({"base_margin": spoiled(np.nan)}, "base_margin must be finite"),
        ({"base_margin": TWO}, "base_margin has 2 values a row"),
        ({"feature_weights": [1, 2]}, "feature_weights has 2 values"),
        ({"label_lower_bound": spoiled(np.nan)}, "label_lower_bound must not be NaN"),
        ({"group": [100, 21]}, "sum to 121"),
        ({"group": [121, -1]}, "Each size in group"),
        ({"group": [60, 60], "weight": [1, 2, 3]}, "120 rows in 2 groups"),
        ({"qid": np.arange(120) % 2}, "Sort the data by qid"),
        ({"qid": spoiled(np.nan)}, "qid is missing in row 7"),
        ({"qid": pd.array(["a"] * 7 + [None] * 113, "string")}, "qid is missing in row 7"),
        ({"qid": ["a"] * 7 + [None] * 113}, "qid is missing in row 7"),
        ({"qid": ONES, "group": [120]}, "either group or qid"),
        ({"feature_names": list("abc")}, "3 entries for 6 features"),
        ({"feature_types": list("qqqqqx")}, "feature_types must be among"),
        ({"feature_types": list("cqqqqq")}, "Column 0 is categorical, so it must hold whole"),
    ],
)
def test_a_bad_field_is_refused_with_the_cause(info, cause):
    with pytest.raises(XGBoostError, match=cause):
        TABLE.changed(**info).train(hornbeam, rounds=1)


def test_a_refused_set_info_changes_nothing():
    matrix = hornbeam.DMatrix(VALUES, ONES)
    with pytest.raises(XGBoostError, match="weight"):
        matrix.set_info(label=2 * ONES, weight=-ONES)
    np.testing.assert_array_equal(matrix.get_label(), ONES)


@pytest.mark.parametrize(
    ("grad", "hess", "cause"),
    [
        (spoiled(np.nan), ONES, "gradient must be finite.*row 7"),
        (ONES, spoiled(np.inf), "Hessian must be finite.*row 7"),
        (ONES[1:], ONES, "gradient has the shape"),
        (ONES, 1.0, "Hessian has the shape"),
        (TWO, TWO, r"each must have \(120, 1\)"),
    ],
)
def test_a_users_bad_gradients_are_refused_and_add_no_round(grad, hess, cause):
    model = TABLE.train(hornbeam, rounds=1)
    with pytest.raises(XGBoostError, match=cause):
        model.boost(TABLE.matrix(hornbeam), 1, grad=grad, hess=hess)
    assert model.num_boosted_rounds() == 1


@pytest.mark.parametrize("method", ["hist", "approx", "exact"])
@pytest.mark.parametrize(
    ("label", "weight"), [(-100, 0), (100, 0), (0, -100), (0, 100), (0, 122), (-50, -50), (50, 50)]
)
def test_very_large_and_very_small_labels_and_weights_train_as_ordinary_ones(method, label, weight):
    params = {"tree_method": method, "lambda": 0, "min_child_weight": 0, "max_depth": 3}
    scaled = TABLE.changed(label=TABLE.label * 2.0**label, weight=ONES * 2.0**weight)
    model = load(hornbeam, scaled.train(hornbeam, params), "json")
    assert_close(model.inplace_predict(VALUES) / 2.0**label, TABLE.fitted(hornbeam, params), 1e-5)


@pytest.mark.parametrize("power", [-100, 100])
def test_very_large_and_very_small_gradients_train_as_ordinary_ones(power):
    def fitted(scale):
        def objective(margins, _):
            return (margins - TABLE.label) * scale, ONES * scale

        return TABLE.fitted(hornbeam, {"lambda": 0, "min_child_weight": 0}, obj=objective)

    assert_close(fitted(2.0**power), fitted(1), 1e-5)


def refreshed(model, matrix):
    model.set_param({"process_type": "update", "updater": "refresh", "eta": 0.1})
    model.update(matrix, 0)


CHANGES = {
    "a round": lambda model, matrix: model.update(matrix, 3),
    "a round on other rows": lambda model, _: model.update(
        TABLE.rows(slice(60)).matrix(hornbeam), 3
    ),
    "dropout": lambda model, matrix: (model.set_param("rate_drop", 1), model.update(matrix, 3)),
    "refresh": refreshed,
    "base_score": lambda model, _: model.set_param("base_score", 5),
    "load_model": lambda model, _: model.load_model(
        TABLE.train(hornbeam, {"eta": 1}, 3).save_raw()
    ),
    "set_base_margin": lambda _, matrix: matrix.set_base_margin(3 * ONES),
    "set_info": lambda _, matrix: matrix.set_info(base_margin=3 * ONES),
    "set_float_info": lambda _, matrix: matrix.set_float_info("base_margin", 3 * ONES),
}


@pytest.mark.parametrize("change", CHANGES)
def test_no_cached_prediction_outlives_a_change(change):
    matrix, model = TABLE.matrix(hornbeam), hornbeam.Booster()
    for step in range(3):
        model.update(matrix, step)
    before, score = model.predict(matrix), model.eval(matrix)
    CHANGES[change](model, matrix)
    fresh = TABLE.changed(base_margin=matrix.get_base_margin()).matrix(hornbeam)
    assert_close(model.predict(matrix), load(hornbeam, model).predict(fresh), 1e-6)
    assert not np.allclose(model.predict(matrix), before)
    assert model.eval(matrix) != score


@pytest.mark.parametrize("info", [{"label": -TABLE.label}, {"weight": np.arange(120.0) ** 4}])
def test_training_follows_fields_that_change_between_rounds(info):
    table, params = generated(rows=120), {"max_bin": 4}
    matrix, model = table.matrix(hornbeam), hornbeam.Booster(params)
    model.update(matrix, 0)
    expected = table.changed(**info).train(hornbeam, params, 1, xgb_model=model)
    matrix.set_info(**info)
    model.update(matrix, 1)
    assert model.save_raw() == expected.save_raw()
