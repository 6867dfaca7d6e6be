"""Categories are matched by value, whatever their codes, here and across XGBoost's files."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost

import hornbeam
from hornbeam.core import XGBoostError
from tests.models import assert_close, load

EXACT = {"eta": 1, "lambda": 0, "min_child_weight": 0}
TEXT = pd.Index(["oak", "Ash", "elm", "fir", "yew", ""])
CATEGORIES = {
    "text": TEXT,
    "accents": pd.Index(["été", "ete", "北区", "北町", "🌳", "z"]),
    "int64": pd.Index([7, -3, 2**40, 0, 5, 1]),
    "int8": pd.Index([7, -3, 127, 0, 5, -128], dtype="int8"),
    "uint8": pd.Index([7, 3, 255, 0, 5, 128], dtype="uint8"),
    "uint16": pd.Index([7, 3, 2**16 - 1, 0, 5, 2**15], dtype="uint16"),
    "uint32": pd.Index([7, 3, 2**32 - 1, 0, 5, 2**31], dtype="uint32"),
    "uint64": pd.Index([7, 3, 2**63 - 1, 0, 5, 2**40], dtype="uint64"),
}
OURS_ALONE = {
    "hashes": pd.Index([7, 3, 2**64 - 1, 0, 2**63 + 1, 2**63], dtype="uint64"),
    "fractions": pd.Index([0.5, 1, 1.5, 2, 2.5, 3]),
    "intervals": pd.interval_range(0, 6),
    "days": pd.date_range("2020-01-01", periods=6),
}
CODES = np.resize([0, 1, 2, 3, 4, 5, -1], 70)
LABELS = np.array([3.0, 50, 10, 40, 20, 30, 70])[CODES]


def frame_of(categories, codes=CODES):
    return pd.DataFrame(
        {"x": np.ones(len(codes)), "c": pd.Categorical.from_codes(codes, categories)}
    )


def reordered(frame):
    return frame.assign(c=frame.c.cat.reorder_categories(frame.c.cat.categories[::-1]))


def fitted(frame, library=hornbeam):
    return library.train(EXACT, library.DMatrix(frame, LABELS), 1)


@pytest.mark.parametrize("kind", ["json", "ubj"])
@pytest.mark.parametrize("name", [*CATEGORIES, *OURS_ALONE])
def test_a_saved_model_matches_categories_by_value(name, kind):
    frame = frame_of((CATEGORIES | OURS_ALONE)[name])
    model = load(hornbeam, fitted(frame), kind)
    assert_close(model.predict(hornbeam.DMatrix(reordered(frame))), LABELS)
    for row in range(7):
        alone = frame[row : row + 1].assign(c=lambda each: each.c.cat.remove_unused_categories())
        assert_close(model.inplace_predict(alone), LABELS[row : row + 1])


@pytest.mark.parametrize("kind", ["json", "ubj"])
@pytest.mark.parametrize(("writer", "reader"), [(hornbeam, xgboost), (xgboost, hornbeam)])
@pytest.mark.parametrize("name", CATEGORIES)
def test_categories_carry_over_to_the_other_library(name, writer, reader, kind):
    frame = frame_of(CATEGORIES[name])
    model = load(reader, fitted(frame, writer), kind)
    assert_close(model.predict(reader.DMatrix(reordered(frame))), LABELS)
    types = model.get_categories() if reader is xgboost else None  # It recodes only when asked.
    moved = reader.DMatrix(reordered(frame), 100 - LABELS, feature_types=types)
    model = load(writer, reader.train(EXACT, moved, 1, xgb_model=model), kind)
    assert_close(model.predict(writer.DMatrix(frame)), 100 - LABELS)


def _other_frames():
    cells = [None if code < 0 else TEXT[code] for code in CODES]
    arrow = pa.array(cells).dictionary_encode()
    halves = [pa.array(part).dictionary_encode() for part in (cells[:3], cells[3:])]
    columns = {
        "polars": (pl.DataFrame, pl.Series(cells, dtype=pl.Categorical)),
        "polars enum": (pl.DataFrame, pl.Series(cells, dtype=pl.Enum(sorted(TEXT)))),
        "arrow": (pa.table, arrow),
        "arrow chunks": (pa.table, pa.chunked_array(halves)),
        "arrow with a null level": (pa.table, pa.array(cells).dictionary_encode("encode")),
        "pandas arrow": (pd.DataFrame, pd.Series(arrow, dtype=pd.ArrowDtype(arrow.type))),
    }
    return {name: make({"x": np.ones(70), "c": each}) for name, (make, each) in columns.items()}


OTHER_FRAMES = _other_frames()


@pytest.mark.parametrize("name", OTHER_FRAMES)
def test_categories_match_across_kinds_of_frame(name):
    assert_close(fitted(frame_of(TEXT)).inplace_predict(OTHER_FRAMES[name]), LABELS)
    assert_close(fitted(OTHER_FRAMES[name]).inplace_predict(frame_of(TEXT)), LABELS)


def test_whole_numbers_match_whatever_their_type():
    model = fitted(frame_of(pd.Index(range(6), dtype="uint8")))
    for dtype in ("int64", "float64", "Int32", "object"):
        assert_close(model.inplace_predict(reordered(frame_of(pd.Index(range(6), dtype)))), LABELS)


@pytest.mark.parametrize("trained", [hornbeam.DMatrix, hornbeam.QuantileDMatrix])
@pytest.mark.parametrize("scored", ["values", "bins", "bins with ref"])
def test_evaluation_and_continued_training_match_by_value(trained, scored):
    frame = frame_of(TEXT)
    training = trained(frame, LABELS)
    options = {"ref": training} if scored == "bins with ref" else {}
    kind = hornbeam.DMatrix if scored == "values" else hornbeam.QuantileDMatrix
    other = kind(reordered(frame), LABELS, **options)
    model = hornbeam.train({}, training, 2)
    assert model.eval(other) == model.eval(training)
    np.testing.assert_array_equal(model.predict(other), model.predict(training))
    continued = hornbeam.train({}, other, 2, xgb_model=model)
    assert continued.save_raw("json") == hornbeam.train({}, training, 4).save_raw("json")


def test_a_category_that_only_the_evaluation_rows_hold_keeps_its_code_under_ref():
    frame = frame_of(TEXT)
    some = CODES != 2
    training = hornbeam.QuantileDMatrix(frame[some], LABELS[some])
    model = hornbeam.train({}, training, 3)
    binned = hornbeam.QuantileDMatrix(frame, ref=training)
    np.testing.assert_array_equal(model.predict(binned), model.inplace_predict(frame))


def test_one_matrix_serves_models_with_different_codes():
    frame = frame_of(TEXT)
    models, matrix = (fitted(frame), fitted(reordered(frame))), hornbeam.DMatrix(frame)
    for model in models * 2:
        assert_close(model.predict(matrix), LABELS)


def test_an_unseen_category_is_missing_with_one_warning():
    model, frame = fitted(frame_of(TEXT)), frame_of(["alder", "elm", "unused"], [0, 1])
    with pytest.warns(
        UserWarning, match="'c' has categories that training did not see.*: 'alder'\\."
    ):
        assert_close(model.inplace_predict(frame), [70, 10])
    assert_close(model.predict(hornbeam.DMatrix(frame)), [70, 10])
    with pytest.warns(UserWarning, match="its reference lacks.*'alder'"):
        binned = hornbeam.QuantileDMatrix(frame, ref=hornbeam.QuantileDMatrix(frame_of(TEXT)))
    assert_close(model.predict(binned), [70, 10])


def test_a_column_that_was_empty_learns_its_categories_later():
    empty, frame = frame_of(TEXT[:0], np.full(70, -1)), frame_of(TEXT)
    with pytest.warns(UserWarning, match="learned nothing"):
        first = fitted(empty)
    other = hornbeam.DMatrix(reordered(frame))
    for model in (first, load(hornbeam, first)):
        model.set_param(EXACT)
        model.predict(other)
        model.update(hornbeam.DMatrix(frame, LABELS), 1)
        assert_close(model.predict(other), LABELS)


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (np.arange(70), "'c' is categorical in the model"),
        (pd.Categorical(np.arange(70)), "categories of column 'c' have changed type"),
        (pd.Categorical([1, "1"] * 35), "read alike"),
    ],
)
def test_a_column_whose_type_changed_is_named(column, cause):
    with pytest.raises(XGBoostError, match=cause):
        fitted(frame_of(TEXT)).inplace_predict(frame_of(TEXT).assign(c=column))


def test_the_missing_value_is_not_taken_for_a_code():
    matrix = hornbeam.DMatrix(frame_of(TEXT), LABELS, missing=0)
    assert_close(hornbeam.train(EXACT, matrix, 1).predict(matrix), LABELS)


def test_an_array_holds_the_models_codes():
    codes = np.stack([np.ones(70), np.where(CODES < 0, np.nan, CODES)], axis=1)
    assert_close(fitted(frame_of(TEXT)).inplace_predict(codes), LABELS)
    matrix = hornbeam.DMatrix(codes, LABELS, feature_types=["q", "c"])
    model = hornbeam.train(EXACT, matrix, 1)
    assert model.get_dump() == [
        each.replace("[c", "[f1") for each in fitted(frame_of(TEXT)).get_dump()
    ]


@pytest.mark.parametrize("name", ["text", "int8"])
def test_get_categories_gives_what_xgboosts_does_and_codes_other_data(name):
    frame = frame_of(CATEGORIES[name])
    expected = xgboost.DMatrix(frame).get_categories(export_to_arrow=True).to_arrow()
    for holder in (hornbeam.DMatrix(frame), hornbeam.QuantileDMatrix(frame), fitted(frame)):
        assert holder.get_categories(export_to_arrow=True).to_arrow() == expected
    coded = hornbeam.DMatrix(reordered(frame), feature_types=fitted(frame).get_categories())
    assert (coded.get_data() != hornbeam.DMatrix(frame).get_data()).nnz == 0
    assert hornbeam.DMatrix(frame[["x"]]).get_categories().empty()


@pytest.mark.parametrize(
    "rows",
    [
        {"tree": "oak"},
        pd.DataFrame({"tree": ["oak"]}),
        pd.DataFrame({"tree": pd.Categorical([2])}),
    ],
    ids=["record", "text", "integers"],
)
def test_a_model_with_only_codes_warns_of_categories_that_it_cannot_match(rows):
    codes = pd.DataFrame({"tree": [0, 1, 2]})
    model = hornbeam.train(EXACT, hornbeam.DMatrix(codes, [5, 6, 7], feature_types=["c"]), 1)
    for same_codes in (codes, codes.astype("category")):
        assert_close(model.inplace_predict(same_codes), [5, 6, 7], 1e-6)
    with pytest.warns(UserWarning, match="only codes for column 'tree'"):
        model.inplace_predict(rows)
