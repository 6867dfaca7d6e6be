"""`zero_as_missing`."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost

import hornbeam
from tests.models import assert_close, load, trees
from tests.samples import generated, with_categories

ON = {"zero_as_missing": True}


@pytest.fixture(scope="module")
def table():
    return generated(levels=4, missing=0.1)


@pytest.fixture(scope="module")
def blank(table):
    return table.changed(values=np.where(table.values == 0, np.nan, table.values))


@pytest.mark.parametrize("params", [{}, {"tree_method": "exact"}])
def test_the_trees_are_those_for_missing_values(table, blank, params):
    expected = trees(blank.train(hornbeam, params))
    assert trees(table.train(hornbeam, params)) != expected
    for each in (table, table.sparse(), blank.sparse()):
        assert trees(each.train(hornbeam, params | ON)) == expected


def test_the_model_remembers(table, blank):
    model = table.train(hornbeam, ON)
    expected, values = blank.fitted(hornbeam), table.values
    for each in (model, load(hornbeam, model), pickle.loads(pickle.dumps(model)), model[:5]):
        each.load_config(each.save_config())
        for data in (values, values[:1], scipy.sparse.csr_array(values), pd.DataFrame(values)):
            found = each.inplace_predict(data, validate_features=False)
            np.testing.assert_array_equal(found, expected[: len(found)])
        assert_close(each.predict(table.matrix(hornbeam), pred_contribs=True).sum(1), expected)


def test_xgboost_needs_missing_zero(table, blank):
    theirs = load(xgboost, table.train(hornbeam, ON))
    assert_close(theirs.predict(table.changed(missing=0).matrix(xgboost)), blank.fitted(hornbeam))


def test_the_first_category_is_no_zero():
    table = with_categories()
    table.values["number"] += 5
    model = hornbeam.train(ON, hornbeam.QuantileDMatrix(table.values, **table.info), 5)
    assert trees(model) == trees(table.train(hornbeam))
    codes = table.values.apply(lambda each: getattr(each.values, "codes", each)).to_numpy()
    np.testing.assert_array_equal(model.inplace_predict(codes), table.fitted(hornbeam))


def test_bins_must_be_made_without_the_zeros(table, blank):
    with pytest.raises(ValueError, match="built with missing=0"):
        hornbeam.train(ON, hornbeam.QuantileDMatrix(table.values, table.label))
    model = hornbeam.train(ON, hornbeam.QuantileDMatrix(table.values, table.label, missing=0), 5)
    assert trees(model) == trees(blank.train(hornbeam))


def test_a_continued_model_keeps_its_setting(table):
    half = bytes(table.train(hornbeam, ON, 2).save_raw())
    resumed = table.train(hornbeam, rounds=3, xgb_model=half)
    assert resumed.save_raw() == table.train(hornbeam, ON).save_raw()
    with pytest.raises(ValueError, match="zero_as_missing=False, and must keep it"):
        table.train(hornbeam, ON, xgb_model=table.train(hornbeam))
