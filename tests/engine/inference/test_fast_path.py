"""A few rows take a short cut, which must not show in any result, error or warning."""

import numpy as np
import pytest

import hornbeam
from tests.samples import OBJECTIVES, generated, params_for, with_categories


@pytest.fixture
def table():
    return generated("binary:logistic", rows=200, missing=0.1)


@pytest.fixture
def model(table):
    return table.train(hornbeam, {"objective": "binary:logistic"})


def assert_same_as_in_a_batch(model, values, **options):
    batch = model.inplace_predict(values, **options)
    for own in (slice(0, 1), slice(7, 8), slice(3, 40, 2), slice(0, 0)):
        np.testing.assert_array_equal(
            model.inplace_predict(values[own], **options), batch[own], strict=True
        )


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_every_objective_gives_a_batchs_bits(objective):
    table = generated(objective, rows=200, missing=0.1)
    model = table.train(hornbeam, params_for(objective), rounds=3)
    for options in ({}, {"predict_type": "margin"}, {"strict_shape": True}):
        assert_same_as_in_a_batch(model, table.values, **options)


@pytest.mark.parametrize("dtype", ["f4", "f8", ">f4", "f2"])
@pytest.mark.parametrize("order", "CF")
def test_any_array_is_read_by_value(table, model, dtype, order):
    values = np.array(table.values, dtype, order=order)
    values[0, :3], values[7, :3] = np.finfo(dtype).max, -np.inf
    values.flags.writeable = False
    assert_same_as_in_a_batch(model, values)


def test_masks_markers_and_ranges_take_effect(table, model):
    assert_same_as_in_a_batch(model, np.ma.masked_greater(table.values, 0))
    assert_same_as_in_a_batch(model, np.where(table.values > 0, 0.1, table.values), missing=0.1)
    for rounds in ((1, 3), (2, 0), (0, 0)):
        assert_same_as_in_a_batch(model, table.values, iteration_range=rounds)


def test_codes_of_categories_are_followed():
    table = with_categories(rows=300, missing=0.1)
    codes = table.values.apply(lambda each: each.cat.codes if each.dtype == "category" else each)
    assert_same_as_in_a_batch(table.train(hornbeam), codes.to_numpy("f4"), missing=-1.0)


@pytest.mark.parametrize(
    "params", [{}, {"booster": "dart", "rate_drop": 0.5}, {"booster": "gblinear"}], ids=str
)
def test_each_change_to_the_model_is_seen(table, params):
    model = table.train(hornbeam, {"objective": "binary:logistic"} | params)
    other = table.train(hornbeam, params, rounds=6).save_raw()
    changes = (
        lambda: None,
        lambda: model.update(table.matrix(hornbeam), 5),
        lambda: model.set_param("base_score", 0.2),
        lambda: model.set_param("objective", "binary:logitraw"),
        lambda: model.load_model(other),
    )
    for change in changes:
        change()
        assert_same_as_in_a_batch(model, table.values)


def test_the_checks_are_kept(table, model):
    row = table.values[:1]
    model.inplace_predict(row)
    for wrong in (row[:, :-1], np.tile(row, 2)):
        with pytest.raises(ValueError, match="Feature shape mismatch"):
            model.inplace_predict(wrong)
    for wrong in (row[0], row[None], np.array(1.0)):
        with pytest.raises(ValueError, match="2 dimensions"):
            model.inplace_predict(wrong)
    with pytest.raises(ValueError, match="not within the model's 5 rounds"):
        model.inplace_predict(row, iteration_range=(0, 6))
    with pytest.raises(ValueError, match="not fitted"):
        hornbeam.Booster().inplace_predict(row)


def test_a_model_of_sparse_data_still_warns_of_zeros(table):
    model = table.sparse().train(hornbeam)
    with pytest.warns(UserWarning, match="trained on sparse data"):
        model.inplace_predict(np.zeros((1, 6), "f4"))
