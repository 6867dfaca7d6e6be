import html
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import xgboost
from matplotlib.figure import Figure

import hornbeam


@pytest.fixture
def page(run, monkeypatch):
    """The text of a command's page. Other tests draw the charts, which takes most of the time."""
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)

    def page(arguments):
        assert run(f"report {arguments} --out r.html").out == "Saved the report to r.html\n"
        source = Path("r.html").read_text(encoding="utf-8").partition("<body>")[2]
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", source)).split())

    return page


def trained(run, flags):
    """The score that `train` prints, as a page would put it."""
    name, value = run(f"train {flags} --model m.json --rounds 2").out.splitlines()[0].split(": ")
    return f"{name.removeprefix('train-')} {float(value):.4g} "


def test_a_model_remembers_its_columns(run, page, frame):
    frame["day"] = np.datetime64("2024-01-01") + (frame["y"] == "s").to_numpy() * 40
    frame["w"], frame.loc[:4, "y"] = np.arange(200) % 3, None
    frame.to_csv("t.csv", index=False)
    score = trained(run, "t.csv --target y --weight w")
    frame.iloc[:, ::-1].to_csv("other.csv", index=False, sep=";")
    text = page("m.json other.csv")
    assert score in text
    assert "195 rows of other.csv, weighted" in text
    assert "left out 5 row(s) whose target is missing" in text
    assert "day is before 2024-02-10 " in text
    frame.drop(columns="w").to_csv("other.csv", index=False)
    assert "no column 'w', so its rows are not weighted" in page("m.json other.csv")


def test_it_works_without_labels_and_without_data(run, page, frame):
    trained(run, "t.csv --target y")
    frame.drop(columns="y").to_csv("absent.csv", index=False)
    frame.assign(y="").to_csv("empty.csv", index=False)
    assert "Scores need labelled rows, but the data has no column 'y'" in page("m.json absent.csv")
    assert "but the column 'y' is empty" in page("m.json empty.csv")
    assert "Scores need data" in page("m.json")


@pytest.mark.parametrize("flag", ["group", "event"])
def test_queries_and_events_are_read_or_missed(run, page, frame, flag):
    frame = frame.assign(y=1 + (frame["a"] > 0), more=np.arange(200) % 2)
    frame.to_csv("t.csv", index=False)
    assert trained(run, f"t.csv --target y --{flag} more") in page("m.json t.csv")
    frame.drop(columns="more").to_csv("t.csv", index=False)
    assert f"no column 'more'. If it has another name, pass --{flag}" in page("m.json t.csv")


def test_a_nameless_model_of_xgboosts_takes_its_targets_from_flags(page, frame):
    frame = frame.assign(y=frame["a"] * 2, z=frame["b"] * 3)
    matrix = xgboost.DMatrix(frame[["a", "b"]].to_numpy(), frame[["y", "z"]].to_numpy())
    (theirs := xgboost.train({}, matrix, 2)).save_model("m.ubj")
    frame.to_csv("t.csv", index=False)
    expected = float(theirs.eval(matrix).rpartition(":")[2])
    assert f"rmse {expected:.4g} " in page("m.ubj t.csv --target y --target z")
    assert "Name it with --target" in page("m.ubj t.csv --ignore y --ignore z")


def test_an_offset_stays_with_its_row(page, frame):
    X, y = frame[["a", "b"]], frame["a"] + frame["b"]
    model = hornbeam.XGBRegressor(n_estimators=2, offset="b").fit(X, y)
    model.save_model("m.json")
    X.assign(y=y[9:]).to_csv("t.csv", index=False)
    assert f"R² {model.score(X[9:], y[9:]):.4g} " in page("m.json t.csv --target y")


def test_an_auto_model_gets_the_score_that_training_printed(run, page, frame):
    frame.assign(text=[*"pqrs"] * 50, y=frame["y"][3:]).to_csv("t.csv", index=False)
    printed = run("train t.csv --target y --auto --valid t.csv --model m.json").out
    score = float(re.search(r"valid-logloss: (\S+)", printed)[1])
    assert f"logloss {score:.4g} " in page("m.json t.csv")


def test_a_libsvm_file_brings_its_labels(run, page):
    Path("t.svm").write_text(
        "".join(f"{row % 2 * 2 - 1} {row % 2}:{row}\n" for row in range(1, 40))
    )
    assert trained(run, "t.svm") in page("m.json t.svm")


def test_mistakes_are_named_and_nothing_is_written(run, refusal, frame, monkeypatch):
    trained(run, "t.csv --target y")
    assert "no column 'z'" in refusal("report m.json t.csv --target z")
    assert "--target is for reading DATA" in refusal("report m.json --target y")
    assert "--event is for survival" in refusal("report m.json t.csv --event a")
    assert "would overwrite an input" in refusal("report m.json t.csv --out t.csv")
    assert "no model file" in refusal("report none.json")
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert "hornbeam[plot]" in refusal("report m.json")
    assert not Path("report.html").exists()
