import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost

import hornbeam

TRAIN = "train t.csv --target y --model m.json --rounds 10"
BINARY = {"objective": "binary:logistic"}


def test_columns_are_matched_by_name_and_others_ignored(run, frame):
    run(TRAIN)
    expected = run("predict m.json t.csv")
    assert ((expected.last_column.astype(float) > 0.5) == (frame.y == "s")).mean() > 0.95
    pd.DataFrame({"note": "text", "B": frame.b, "a": frame.a}).to_parquet("other.parquet")
    assert run("predict m.json other.parquet").out == expected.out


def test_out_gets_what_standard_output_would(run, frame):
    run(TRAIN)
    assert run("predict m.json t.csv --out p.csv").out == ""
    assert Path("p.csv").read_text() == run("predict m.json t.csv").out


@pytest.mark.parametrize("objective", ["multi:softprob", "multi:softmax"])
def test_many_classes_give_probabilities_and_then_the_name(run, frame, objective):
    names = np.array(["low, very", "mid", "tall"])[np.digitize(frame.a, [-0.5, 0.5])]
    frame.assign(y=names).to_csv("t.csv", index=False)
    run(f"{TRAIN} -p objective={objective}")
    table = pd.read_csv(io.StringIO(run("predict m.json t.csv").out))
    assert list(table) == [
        "probability_low, very",
        "probability_mid",
        "probability_tall",
        "prediction",
    ]
    np.testing.assert_allclose(table.iloc[:, :3].sum(axis=1), 1, atol=1e-5)
    assert table.prediction.tolist() == names.tolist()


def test_a_class_name_is_never_a_formula(run, frame):
    names = np.array(["=1+1", "@sum", "-1", "+"])[np.digitize(frame.a, [-0.5, 0, 0.5])]
    frame.assign(y=names).to_csv("t.csv", index=False)
    run(TRAIN)
    assert set(run("predict m.json t.csv").last_column) == {"'=1+1", "'@sum", "-1", "+"}


@pytest.mark.parametrize("library", [hornbeam, xgboost])
@pytest.mark.parametrize(("names", "flags"), [(["a", "b"], ""), (None, "--ignore y")])
def test_a_model_saved_from_python_is_scored(run, frame, library, names, flags):
    frame.loc[frame.a > 1, "a"] = -999
    frame.to_csv("t.csv", index=False)
    values = frame[["a", "b"]].to_numpy()
    matrix = library.DMatrix(values, frame.y == "s", missing=-999, feature_names=names)
    booster = library.train(BINARY, matrix, 5)
    booster.save_model("m.json")
    predicted = run(f"predict m.json t.csv --missing -999 {flags}").last_column.astype(float)
    np.testing.assert_allclose(predicted, booster.predict(matrix), atol=1e-6)


def test_a_model_that_stopped_early_is_scored_at_its_best_round(run, frame):
    matrix = xgboost.DMatrix(frame[["a", "b"]], frame.y == "s")
    opposite = xgboost.DMatrix(frame[["a", "b"]], frame.y != "s")
    booster = xgboost.train(BINARY, matrix, 20, evals=[(opposite, "v")], early_stopping_rounds=3)
    booster.save_model("m.json")
    result = run("predict m.json t.csv --out p.csv")
    assert "first 1 of 4 rounds" in result.err
    expected = booster.predict(matrix, iteration_range=(0, 1))
    np.testing.assert_allclose(pd.read_csv("p.csv").iloc[:, -1], expected, atol=1e-6)


def test_a_model_with_no_names_never_guesses_its_columns(refusal, frame):
    hornbeam.train({}, hornbeam.DMatrix(np.eye(2), [0, 1]), 1).save_model("m.json")
    assert "--ignore" in refusal("predict m.json t.csv")
    Path("bare.csv").write_text("1.5,2\n3,4\n")
    assert "no header" in refusal("predict m.json bare.csv")
    Path("wide.svm").write_text("0 1:1 2:1\n")
    assert "indices up to 2" in refusal("predict m.json wide.svm")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("predict m.json short.csv --out p.csv", "no column 'b'"),
        ("predict none.json t.csv", "no model file"),
        ("predict t.csv m.json", "t.csv"),
        ("predict m.json t.csv --ignore a", "needs that column"),
        ("predict m.json t.csv --out t.csv", "overwrite an input"),
        ("predict m.json t.csv --out p.parquet", "plain CSV"),
        ("predict m.json t.csv --out p.feather", "not .feather"),
        ("predict m.json none.csv --out p.csv.gz", "not .gz"),
        ("train none.csv --target y --model m.onnx", "not .onnx"),
        ("report m.json --out r.pdf", "not .pdf"),
    ],
)
def test_a_mistake_is_one_message_and_keeps_the_old_output(run, refusal, frame, line, cause):
    run(TRAIN)
    frame[["a"]].to_csv("short.csv", index=False)
    Path("p.csv").write_text("old")
    assert cause in refusal(line)
    assert Path("p.csv").read_text() == "old"


def save_with_record(frame, **changes):
    booster = hornbeam.train(BINARY, hornbeam.DMatrix(frame[["a", "b"]], frame.y == "s"), 1)
    first_format = {"version": 1, "classes": ["b", "s"], "class_type": "object", "missing": "-999"}
    booster._notes["data"] = first_format | changes
    booster.save_model("m.json")


def test_the_first_format_of_the_record_opens_even_with_new_keys(run, frame):
    save_with_record(frame, added_later=1)
    assert run("predict m.json t.csv").header == ["probability_s"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 3}, "newer hornbeam"),
        ({"version": 2, "exposure": True}, "damaged"),
        ({"classes": "bs"}, "damaged"),
        ({"classes": ["b", ["s"]]}, "damaged"),
        ({"classes": ["a", "b", "c"]}, "damaged"),
        ({"missing_word": 3}, "damaged"),
    ],
)
def test_a_record_that_cannot_be_trusted_is_refused(refusal, frame, change, cause):
    save_with_record(frame, **change)
    assert cause in refusal("predict m.json t.csv")


@pytest.mark.parametrize("classes", [[2, 5, 9], ["high", "low", "mid"], [-1, 1]])
def test_estimators_and_commands_share_labels_and_the_missing_value(run, frame, classes):
    frame["y"] = np.array(classes)[np.digitize(frame.a, [-0.5, 0.5]) % len(classes)]
    frame.loc[frame.a > 1, "a"] = -999
    frame.to_csv("t.csv", index=False)
    X, kind = frame[["a", "b"]], "multi:softprob" if len(classes) > 2 else "binary:logistic"
    fitted = hornbeam.XGBClassifier(n_estimators=10, missing=-999).fit(X, frame.y)
    fitted.save_model("fitted.json")
    run(f"{TRAIN} --missing -999 -p objective={kind}")
    result = run("predict fitted.json t.csv")
    assert result.out == run("predict m.json t.csv").out
    assert f"probability_{classes[-1]}" in result.header
    loaded = hornbeam.XGBClassifier()
    loaded.load_model("m.json")
    assert loaded.missing == -999
    assert repr(loaded.classes_.tolist()) == repr(classes)
    assert loaded.predict(X).tolist() == fitted.predict(X).tolist()


def test_a_closed_pipe_is_quiet(run, frame):
    run(TRAIN)
    run("predict m.json t.csv")  # So that the next run has nothing to compile, and to announce.
    command = [sys.executable, "-m", "hornbeam", "predict", "m.json", "t.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_cut_reads_dates_in_the_format_that_is_given_or_remembered(run):
    Path("t.csv").write_text("day,y\n01/02/2024,1.5\n01/03/2024,2.5\n01/04/2024,3.5\n")
    cut = "day>'2024-02-15'"
    trained = run(f"train t.csv --target y --model m.json --date-format %d/%m/%Y --cut {cut}")
    assert "Read 2 rows" in trained.err
    assert run(f"predict m.json t.csv --cut {cut}").last_column.tolist()[0] == ""
    assert run("evaluate m.json t.csv --json").json["rows"] == 2
