"""Monotone constraints on categories that have an order."""

import numpy as np
import pandas as pd
import pytest
import xgboost

import hornbeam as hb

GRADES = ["poor", "fair", "unseen", "good", "great", "best"]


def frame_of(codes, rng):
    grade = pd.Categorical.from_codes(codes, GRADES, ordered=True)
    return pd.DataFrame(
        {"grade": grade, "shop": pd.Categorical(rng.choice([*"abcde"], len(codes)))}
    )


def as_numbers(frame):
    return frame.assign(grade=frame.grade.cat.codes.where(frame.grade.notna()))


@pytest.fixture(scope="module")
def table():
    """Rows lack two of the grades, and some have none."""
    rng = np.random.default_rng(0)
    codes = rng.choice([-1, 0, 1, 3, 4], 2000)
    frame = frame_of(codes, rng)
    return frame, np.array([0, 2, 0, 1, 3, 9])[codes] + frame.shop.cat.codes % 2


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("params", [{}, {"extra_trees": True}, {"min_samples_leaf": 5}])
def test_predictions_follow_the_order_of_all_categories(table, sign, params):
    frame, label = table
    params = params | {"monotone_constraints": {"grade": sign}}
    model = hb.train(params, hb.DMatrix(frame, sign * label), 30)
    grades = frame_of(np.array([*range(6), -1]), np.random.default_rng(0))
    grades["shop"] = pd.Categorical(["a"] * 7, [*"abcde"])
    found = sign * model.inplace_predict(grades)
    assert (np.diff(found[:6]) >= 0).all()
    np.testing.assert_allclose(found[:2], [0, 1.5], atol=0.2)
    on_numbers = hb.train(params, hb.DMatrix(as_numbers(frame), sign * label), 30)
    np.testing.assert_array_equal(found, sign * on_numbers.inplace_predict(as_numbers(grades)))


def test_the_saved_model_predicts_the_same_here_and_in_xgboost(table):
    frame, label = table
    matrix = hb.QuantileDMatrix(frame, label)
    model = hb.train({"monotone_constraints": {"grade": 1}}, matrix, 5)
    expected, saved = model.predict(matrix), model.save_raw()
    np.testing.assert_array_equal(hb.Booster(model_file=saved).inplace_predict(frame), expected)
    theirs = xgboost.Booster(model_file=saved)
    np.testing.assert_allclose(theirs.inplace_predict(frame), expected, atol=1e-5)


def test_categories_without_an_order_are_refused(table):
    with pytest.raises(ValueError, match=r"'shop'.*no order.*ordered Categorical"):
        hb.train({"monotone_constraints": {"shop": 1}}, hb.DMatrix(*table), 1)
