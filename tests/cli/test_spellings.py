"""A file and a frame spell one value differently, and a model of either scores the other."""

import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hornbeam as hb

CODES = np.arange(90) % 3
Y = CODES**2 * 10.5
TRAIN = "--target y --model m.json --rounds 5"


def table_of(values):
    return pd.DataFrame({"x": pd.Series(values).iloc[CODES].reset_index(drop=True), "n": 1.5})


def assert_scores_alike(run, table, *files):
    """The frame and its records give what each file gives, and the three values differ."""
    model = hb.load("m.json")
    expected = model.predict(table)
    assert len(set(expected.round(6))) == table["x"].nunique(dropna=False)
    assert_allclose([model.predict(row)[0] for row in table[:6].to_dict("records")], expected[:6])
    for name in files:
        scored = run(f"predict m.json {name}")
        assert "did not see" not in scored.err
        assert_allclose(scored.table["prediction"], expected, rtol=1e-6)


PADDED = [["Snack ", " Meal", "a\u00a0b"], [unicodedata.normalize("NFD", x) for x in "éüå"]]


@pytest.mark.parametrize("auto", [False, True])
@pytest.mark.parametrize("texts", [*PADDED, ["a", "b", "?"]])
def test_a_model_of_a_file_scores_the_frame_that_it_was_saved_from(run, texts, auto):
    table = table_of(texts)
    table.assign(y=Y).to_parquet("t.parquet")
    run(f"train t.parquet {'--target y --model m.json --auto --cv 2' if auto else TRAIN}")
    assert_scores_alike(run, table, "t.parquet")


@pytest.mark.parametrize("texts", PADDED)
def test_a_model_of_a_frame_scores_the_trimmed_cells(run, texts):
    table = table_of(texts)
    table.to_csv("t.csv", index=False)
    model = hb.XGBRegressor(n_estimators=5).fit(table, Y)
    for rows in (hb.read_table("t.csv"), hb.read_table("t.csv").to_dict("records")):
        assert (model.predict(rows) == model.predict(table)).all()
    assert (
        model.get_booster().predict(hb.DMatrix(hb.read_table("t.csv"))) == model.predict(table)
    ).all()


def test_categories_that_differ_only_in_padding_stay_apart():
    model = hb.XGBRegressor(n_estimators=5).fit(table_of(["a ", " a", "b"]), Y)
    assert len(set(model.predict(table_of(["a ", " a", "b"])))) == 3
    with pytest.warns(UserWarning, match="did not see, which count as missing: 'a'"):
        model.predict(table_of(["a", "a ", "b"]))


@pytest.mark.parametrize(
    "values",
    [
        [True, False, True],
        [10**17 + 1, 10**17 + 2, 10**17 + 3],
        pd.to_datetime(["2024-01-31", "2024-02-01", "2024-02-02"]),
        pd.to_datetime(["10:00", "11:30", "12:00"], format="%H:%M").time,
    ],
    ids=["booleans", "long ids", "dates", "times"],
)
def test_a_column_named_as_a_category_is_scored_in_its_own_type(run, values):
    table = table_of(values)
    table.assign(y=Y).to_csv("t.csv", index=False)
    table.to_parquet("t.parquet")
    run(f"train t.csv {TRAIN} --category x")
    assert_scores_alike(run, table, "t.csv", "t.parquet")


@pytest.mark.parametrize(
    ("categories", "cells"),
    [
        (["007", "8", "9"], ["7", "8.0", "9"]),
        ([10**17 + 1, 10**17 + 2, 10**17 + 3], None),
        (
            pd.to_datetime(["2024-01-31", "2024-02-01", "2024-02-02"]),
            ["2024-01-31", "2024-02-01", "2024-02-02"],
        ),
    ],
    ids=["numbers", "long ids", "dates"],
)
def test_a_files_cells_find_the_categories_that_they_spell(run, categories, cells):
    table = table_of(categories).astype({"x": "category"})
    hb.XGBRegressor(n_estimators=5).fit(table, Y).save_model("m.json")
    table_of(cells or categories).to_csv("t.csv", index=False)
    scored = run("predict m.json t.csv")
    assert "did not see" not in scored.err
    assert_allclose(scored.table["prediction"], hb.load("m.json").predict(table), rtol=1e-6)


@pytest.mark.parametrize(
    "classes",
    [
        ["False", "True"],
        ["01", "1"],
        ["1.0", "2.0"],
        [" <=50K", " >50K"],
        ["NA", "ZA"],
        pd.to_datetime(["2024-01-31", "2024-02-01"]).to_numpy(),
    ],
    ids=str,
)
def test_a_files_target_finds_the_classes_that_it_spells(run, classes):
    table, labels = table_of([1, 2, 3]), np.array(classes)[CODES // 2]
    hb.XGBClassifier(n_estimators=5).fit(table, labels).save_model("m.json")
    table.assign(y=labels).to_csv("t.csv", index=False)
    found = run("evaluate m.json t.csv --target y --metric error --json").json
    assert (found["rows"], found["scores"]["error"]["model"]) == (90, 0)


@pytest.mark.parametrize("classes", [["0", "1"], ["False", "True"], ["no ", "yes "]])
def test_a_frames_labels_find_the_classes_of_its_file(run, classes):
    table, labels = table_of([1, 2, 3]), np.array(classes)[CODES // 2]
    table.assign(y=labels).to_parquet("t.parquet")
    run(f"train t.parquet {TRAIN}")
    assert hb.evaluate(hb.load("m.json"), table, labels, metrics=["error"])["model"]["error"] == 0


@pytest.mark.parametrize("mark", ".,")
def test_a_model_remembers_what_grouped_the_thousands(run, mark):
    amounts = [f"{each:,}".replace(",", mark) for each in (50_001, 900_001, 2_000_001)]
    table_of(amounts).assign(y=Y, n=1).to_csv("t.tsv", sep="\t", index=False)
    run(f"train t.tsv {TRAIN}")
    Path("new.tsv").write_text(f"x\tn\n{amounts[1]}\t1\n")
    model, record = hb.load("m.json"), {"x": amounts[1], "n": 1}
    expected = model.predict({"x": 900_001, "n": 1})
    assert expected != model.predict({"x": 900.001, "n": 1})
    assert_allclose(run("predict m.json new.tsv").table["prediction"], expected)
    if mark == ",":
        assert model.predict(record) == expected
    else:  # Python would write a fraction in the same way.
        with pytest.raises(ValueError, match=r"'x' holds '900\.001' .* the thousands"):
            model.predict(record)


@pytest.mark.parametrize(
    ("categories", "cell"), [(["250", "38", "V45"], "250.0"), (["250", "38", "1"], "038")]
)
def test_a_new_code_is_not_taken_for_one_that_is_the_same_number(run, categories, cell):
    hb.XGBRegressor(n_estimators=5).fit(table_of(categories), Y).save_model("m.json")
    Path("t.csv").write_text(f"x,n\n{cell},1\n")
    assert f"did not see, which count as missing: '{cell}'" in run("predict m.json t.csv").err


def test_names_are_found_with_or_without_their_outer_spaces(run):
    table = table_of([1, 2, 3]).rename(columns={"x": " x"})
    table.assign(y=Y).to_csv("t.csv", index=False)
    run(f"train t.csv {TRAIN}")
    own = hb.XGBRegressor(n_estimators=5).fit(table, Y)
    assert (hb.load("m.json").predict(table) == own.predict(hb.read_table("t.csv"))).all()
    with pytest.raises(ValueError, match="lacks 'x'"):
        hb.load("m.json").predict(table.assign(**{"x ": 0}))


def test_postgresqls_booleans_are_read_only_where_the_model_has_booleans(run, refusal):
    table = table_of([True, False, True])
    hb.XGBRegressor(n_estimators=5).fit(table, CODES % 2).save_model("m.json")
    table_of(["t", "f", "t"]).to_csv("t.csv", index=False)
    assert_scores_alike(run, table, "t.csv")
    hb.XGBRegressor(n_estimators=5).fit(table_of([1, 2, 1]), CODES % 2).save_model("m.json")
    assert "That is not a number" in refusal("predict m.json t.csv")


def test_an_exposure_and_a_missing_code_may_come_as_a_file_has_them(run):
    table = table_of([1, 2, -999]).assign(years=2.5)
    table.assign(y=CODES).to_csv("t.csv", index=False)
    run(f"train t.csv {TRAIN} --exposure years --category x --missing -999")
    assert_scores_alike(run, table, "t.csv")
    model = hb.load("m.json")
    assert (model.predict(table.astype({"years": str})) == model.predict(table)).all()


def test_codes_that_parquet_stores_as_text_are_pointed_out(run):
    table = table_of(["17", "250", "9"]).astype({"x": "category"})
    table.assign(rate=table["x"].astype(str) + ".5", y=Y).to_parquet("t.parquet")
    assert "stores 'x' as text, which is read as numbers" in run(f"train t.parquet {TRAIN}").err
    assert "warning" not in run(f"train t.parquet {TRAIN} --category x").err
