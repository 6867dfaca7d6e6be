"""Columns of text, which are taken as categories."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost

import hornbeam as hb
from tests.models import assert_close, load

TOWNS = ["York", "Ely", None, "Évry", "", "Bath"] * 10
LABELS = [0, 1, 2, 3, 4, 5] * 10
FRAMES = {
    "object": pd.DataFrame({"town": TOWNS}, dtype=object),
    "string": pd.DataFrame({"town": TOWNS}, dtype="string"),
    "pandas arrow": pd.DataFrame({"town": TOWNS}, dtype=pd.ArrowDtype(pa.string())),
    "polars": pl.DataFrame({"town": TOWNS}),
    "arrow": pa.table({"town": TOWNS}),
}


def trained(frame, labels=LABELS):
    return hb.train({}, hb.DMatrix(frame, labels), 3)


@pytest.mark.parametrize("kind", FRAMES)
def test_text_gives_the_model_that_categories_do(kind):
    assert (
        trained(FRAMES[kind]).save_raw() == trained(FRAMES["object"].astype("category")).save_raw()
    )


def test_xgboost_predicts_the_same_from_categories():
    frame = FRAMES["object"].replace({"Évry": "Evry", "": "Rye"})
    model = trained(frame)
    theirs = load(xgboost, model).inplace_predict(frame.astype("category"))
    assert_close(model.inplace_predict(frame), theirs)


def test_a_few_rows_are_coded_as_the_whole_table_was():
    model = trained(FRAMES["polars"])
    alone = [model.inplace_predict(pd.DataFrame({"town": [town]}))[0] for town in TOWNS[:6]]
    assert alone == model.inplace_predict(FRAMES["polars"])[:6].tolist()


def test_text_is_refused_where_categories_are_off():
    with pytest.raises(ValueError, match="'town' is categorical or text"):
        hb.DMatrix(FRAMES["object"], enable_categorical=False)


def test_text_is_refused_where_the_model_has_numbers():
    model = trained(pd.DataFrame({"town": np.arange(60)}))
    with pytest.raises(ValueError, match=r"'town' is numeric in the model.* or text"):
        model.inplace_predict(FRAMES["object"])


def test_a_late_number_among_text_is_refused():
    with pytest.raises(ValueError, match="'town' mixes text with other values, such as 7"):
        hb.DMatrix(pd.DataFrame({"town": ["Ely"] * 500 + [7]}))


def test_numbers_that_a_stray_word_has_made_text_get_a_warning():
    with pytest.warns(UserWarning, match=r"'age' is text.* numbers, unlike '\?'"):
        hb.DMatrix(pd.DataFrame({"age": [*map(str, range(40)), "?"]}))
