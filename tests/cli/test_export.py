import runpy
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hornbeam
from hornbeam._export import exporting
from hornbeam._export.databases import PostgreSQLServer

GOLDEN = Path(__file__).parents[1] / "stored" / "golden"


@pytest.fixture
def model(run, frame):
    run("train t.csv --target y --rounds 3 --model m.json")


def difference(result):
    assert result.out.startswith("Exported the model to ")
    return float(result.out.split("rows: ")[1].split()[0])


@pytest.mark.parametrize(
    "flags",
    [
        *("m.onnx", "m.h", "m.py", "m.sql --table shop.sales --keep id --keep zone"),
        "m.sql --dialect sqlite --table shop.sales",
        "m.sql --dialect postgresql --table shop.sales --keep id",
    ],
)
def test_the_check_runs_each_format_on_a_file(flags, run):
    if "postgresql" in flags:
        try:
            PostgreSQLServer.programs()
        except ValueError as error:
            pytest.skip(str(error))
    folder = GOLDEN / "tables-0.1"
    result = run(
        f"export --out {flags} --check", folder / "table.csv", folder / "model-command.ubj"
    )
    assert "Largest difference in 40 rows" in result.out
    assert difference(result) < 1e-5


def test_the_check_takes_an_automatic_model_with_an_exposure(run, frame):
    frame.assign(y=frame["b"].abs().round(), years=frame["a"].abs() + 1).to_csv(
        "t.csv", index=False
    )
    table = hornbeam.read_table("t.csv")
    model = hornbeam.AutoRegressor(objective="count:poisson", exposure="years", time_limit=0.001)
    with hornbeam.config_context(verbosity=0):
        model.fit(table.drop(columns="y"), table["y"]).save_model("m.json")
    assert difference(run("export m.json --out m.py --check t.csv")) < 1e-5


def test_the_check_takes_a_k_fold_model_with_an_offset(run, frame):
    frame.assign(event=range(200), start=frame["a"] / 9).to_csv("t.csv", index=False)
    run("train t.csv --target y --folds 2 --fold-by event --offset start --rounds 3 --model m.json")
    assert difference(run("export m.json --out m.py --check t.csv")) < 1e-5


def test_the_check_applies_the_cut_of_training_or_the_users(run, frame):
    frame = frame.assign(y=frame["b"].abs().round(), kind=np.where(frame["a"] > 0, "in", "out"))
    frame.to_csv("t.csv", index=False)
    run("train t.csv --target y --exposure a --cut a>0 --rounds 3 --model m.json")
    for flags, least in (("", 0), ("--cut a>1", 1)):
        result = run(f"export m.json --out m.py --check t.csv {flags}")
        assert f"in {(frame['a'] > least).sum()} rows" in result.out
        assert "warning" not in result.err
    assert "pass the cut" in run("export m.json --out m.py --check t.csv --cut a>9", status=1).err


def test_event_numbers_that_an_export_rounds_are_named_with_their_file_and_row(run, frame):
    frame = frame.assign(event=np.arange(200) * 7)
    Path("parts").mkdir()
    frame.to_csv("parts/1.csv", index=False)
    run("train parts --target y --folds 2 --fold-by event --cut event>0 --rounds 3 --model m.json")
    frame[:3].assign(event=[0, 2, 2**60 + 1]).to_csv("parts/2.csv", index=False)
    notes = run("export m.json --out m.py --check parts", status=1).err
    assert f"column 'event' holds {2**60 + 1}, but an export takes" in notes
    assert f"most of all in row 3 of '{Path('parts/2.csv')}'" in notes


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_text_that_the_export_would_not_match_is_shown(name, run, frame):
    frame = frame.assign(
        padded=["a", "b ", "b\u00a0", None] * 50, marked=["a", "b", "?", None] * 50
    )
    frame.to_csv("t.csv", index=False)
    frame.to_parquet("t.parquet")
    run(f"train {name} --target y --rounds 3 --model m.json")
    notes = run(f"export m.json --out m.py --check {name}").err
    assert f"column 'padded' holds 'b\\xa0' in row 3 of '{name}', which is read as 'b'. " in notes
    assert "marked" not in notes  # A booster takes an unseen category for a missing one.


def test_an_automatic_export_takes_a_files_markers_for_missing_values(run, frame):
    marked = np.where(frame["y"] == "s", ["?", "NA", "null", ""] * 50, [*"abcd"] * 50)
    frame.assign(marked=marked).to_csv("t.csv", index=False)
    run("train t.csv --target y --auto -p time_limit=0.001 --model m.json")
    assert "warning" not in run("export m.json --out m.py --check t.csv").err
    score = runpy.run_path("m.py")["predict_proba"]
    found = [score(row)[1] for row in frame.assign(marked=marked).to_dict("records")]
    assert found == pytest.approx(run("predict m.json t.csv").table.iloc[:, 0].tolist(), abs=1e-5)
    frame.assign(marked=["a", "nULL"] * 100).to_csv("t.csv", index=False)
    notes = run("export m.json --out m.py --check t.csv").err
    assert "'marked' holds 'nULL' in row 2 of 't.csv', which is read as a missing value" in notes


def test_padding_that_the_model_knows_gets_no_warning(run, frame):
    features = pd.DataFrame({"padded": ["a", "b "] * 100, "flag": ["True", "False"] * 100})
    hornbeam.XGBClassifier(n_estimators=2).fit(features, [0, 1] * 100).save_model("m.json")
    features.to_csv("t.csv", index=False)
    assert not run("export m.json --out m.py --check t.csv").err


def test_the_check_takes_a_libsvm_file(run):
    Path("t.svm").write_text("1 0:1 2:0\n0 1:3\n0 2:4\n" * 20)
    run("train t.svm --rounds 3 --model m.json")
    assert difference(run("export m.json --out m.py --check t.svm")) < 1e-5


@pytest.mark.parametrize(
    "flags",
    [
        *("--target y", "--target c", "--target b", "--target y -p objective=binary:logitraw"),
        "--target y -p objective=binary:hinge",
        "--target b -p objective=reg:quantileerror -p quantile_alpha=[0.1,0.9]",
    ],
)
def test_the_query_has_the_columns_of_predict(flags, run, frame):
    frame = frame.assign(c=np.array([*"pqr"])[np.digitize(frame["a"], [-0.5, 0.5])])
    frame.to_csv("t.csv", index=False)
    run(f"train t.csv --rounds 3 --model m.json {flags}")
    run("export m.json --out m.sql --dialect sqlite")
    expected = run("predict m.json t.csv")
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("data", database)
        cursor = database.execute(Path("m.sql").read_text())
        last = np.array([row[-1] for row in cursor])
    assert [each[0] for each in cursor.description] == expected.header
    assert last.tolist() == pytest.approx(
        expected.last_column.astype(last.dtype).tolist(), abs=1e-6
    )


def test_an_export_that_disagrees_fails(model, run, monkeypatch):
    real = exporting.booster_margins
    monkeypatch.setattr(
        exporting, "booster_margins", lambda graph, x: [graph.apply("abs", *real(graph, x))]
    )
    result = run("export m.json --out m.py --check t.csv", status=1)
    assert difference(result) > 0.1
    assert "does not agree with the model" in result.err


def test_a_check_that_cannot_run_fails_and_keeps_the_file(model, run, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    assert "needs a C compiler" in run("export m.json --out m.h --check t.csv", status=1).err
    assert Path("m.h").exists()


def test_mistakes_are_refused_before_any_file_is_written(model, refusal):
    assert "must end in .onnx" in refusal("export m.json --out m.txt")
    assert "dialect is for SQL" in refusal("export m.json --out m.py --dialect sqlite")
    assert "--missing is for reading" in refusal("export m.json --out m.py --missing 0")
    assert "no model file" in refusal("export other.json --out m.py")
    assert sorted(path.name for path in Path().iterdir()) == ["m.json", "t.csv"]


def test_the_module_does_not_take_a_point_between_thousands_for_a_decimal(run):
    Path("t.csv").write_text("x;y\n" + "1.250;9,5\n2.500,75;4\n3,5;1\n" * 9)
    run("train t.csv --target y --rounds 5 --model m.json")
    run("export m.json --out m.py")
    predict, expected = runpy.run_path("m.py")["predict"], run("predict m.json t.csv").table
    assert predict({"x": 1250}) == predict({"x": "1250"}) == pytest.approx(expected.iloc[0, 0])
    with pytest.raises(ValueError, match="may group the thousands"):
        predict({"x": "1.250"})
