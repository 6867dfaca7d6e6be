"""Each format's interface, as its user meets it."""

import datetime
import runpy
import sqlite3
import subprocess
import sys
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

import hornbeam
from hornbeam._export.writers.python_runtime import _Row
from hornbeam._export.writers.sql_dialects import SQLite
from hornbeam._export.writers.sql_steps import _with_cast_spellings
from hornbeam._tabular.columns import days_of
from hornbeam._tabular.formats.dates import parse_dates
from tests.export.routes import COMPILERS, DIALECTS, STRICT, assert_agrees, export, mixed_table

pytestmark = pytest.mark.slow

FRAME, Y = mixed_table()
LABELS = np.array(["low", "mid", "top"])[np.digitize(Y, np.quantile(Y, [0.3, 0.6]))]
HOSTILE = [
    *("it's", 'say "hi"', "back\\slash\\", "*/ /* -- #", "two\nlines", "cr\r", "??/", "{0} %s"),
    *(
        "'; DROP TABLE data; --",
        '"""',
        "\\x41",
        "naïve 東京 🌳",
        ":name $1 ?",
        "\\q",
        " ",
        "\u2028",
    ),
    *(
        "v0",
        "t0",
        "k0",
        "position",
        "hornbeam_0",
        "class",
        "NAN",
        "MODEL",
        "a b",
        "a_b",
        "NULL",
        "{a,b}",
    ),
]


@pytest.fixture(scope="module")
def classifier():
    return hornbeam.XGBClassifier(n_estimators=4).fit(FRAME, LABELS)


@pytest.fixture(scope="module")
def regressor():
    return hornbeam.XGBRegressor(n_estimators=6).fit(FRAME, Y)


@pytest.fixture(scope="module")
def hostile():
    """A model whose names, categories and classes are all awkward, and its table."""
    codes = np.random.default_rng(0).integers(len(HOSTILE), size=(400, len(HOSTILE)))
    frame = pd.DataFrame(np.array(HOSTILE, object)[codes], columns=HOSTILE)
    labels = np.array(HOSTILE[:5])[codes[:, 0] % 5]
    model = hornbeam.XGBClassifier(n_estimators=3, colsample_bynode=0.1).fit(frame, labels)
    assert len(model.get_booster().get_score()) == len(HOSTILE)
    return model, frame[:60]


def module_of(model, folder):
    return runpy.run_path(export(model, folder, "py"))


def run_sqlite(query, *setup):
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(";".join(setup))
        return database.execute(query).fetchall()


def test_awkward_names_and_categories_stay_text(hostile, route, tmp_path):
    assert_agrees(*hostile, tmp_path, route)


@pytest.mark.parametrize("known", [["a", " a  b", "a b ", "c\u00a0d"], ["a", "a ", " a", "c d"]])
def test_outer_spaces_count_only_where_they_part_categories(known, route, tmp_path):
    model = hornbeam.XGBRegressor(n_estimators=3)
    model.fit(pd.DataFrame({"x": [*known, None] * 8}), [0, 9, 3, 6, 20] * 8)
    cells = [*known, "c d", "a  b", None]
    if "a " not in known:
        cells += ["  a ", " a b", "c d ", "ab "]
    assert_agrees(model, pd.DataFrame({"x": cells}), tmp_path, route)
    if route == "onnx":  # There, a batch of blanks has another shape.
        assert_agrees(model, pd.DataFrame({"x": [" ", None]}), tmp_path, route)


@pytest.mark.filterwarnings("ignore:Column .word. has the category .None.")
def test_empty_text_is_not_a_null(route, tmp_path):
    frame = pd.DataFrame({"word": ["", None, "None", "x"] * 20})
    model = hornbeam.XGBRegressor(n_estimators=4).fit(frame, np.arange(80) % 4)
    assert_agrees(model, frame, tmp_path, route)


@pytest.mark.parametrize("route", ["h", "sqlite"])
def test_a_nul_character_is_refused_where_it_cannot_be_spelled(route, tmp_path):
    frame = pd.DataFrame({"word": pd.Categorical.from_codes([0, 1] * 9, ["a\0b", "c"])})
    with pytest.raises(ValueError, match="NUL character"):
        export(hornbeam.XGBRegressor(n_estimators=1).fit(frame, [0, 1] * 9), tmp_path, route)
    assert list(tmp_path.iterdir()) == []


def test_an_unknown_suffix_and_unused_options_are_refused(regressor, tmp_path):
    with pytest.raises(ValueError, match=r"must end in \.onnx, \.h, \.py, \.sql or \.xml"):
        hornbeam.export(regressor, tmp_path / "model.json")
    with pytest.raises(ValueError, match="option table is for SQL"):
        hornbeam.export(regressor, tmp_path / "model.py", table="sales")
    with pytest.raises(ValueError, match="'postgresql', not 'mysql'"):
        hornbeam.export(regressor, tmp_path / "model.sql", dialect="mysql")
    with pytest.raises(TypeError, match="must be a hornbeam Booster or estimator"):
        hornbeam.export(object(), tmp_path / "model.py")
    with pytest.raises(ValueError, match="fit"):
        hornbeam.export(hornbeam.XGBRegressor(), tmp_path / "model.py")


class TestPython:
    def test_it_scores_a_frames_own_records(self, classifier, tmp_path):
        module, records = module_of(classifier, tmp_path), FRAME.to_dict("records")
        assert list(map(module["predict"], records)) == classifier.predict(FRAME).tolist()
        found = list(map(module["predict_proba"], records))
        np.testing.assert_allclose(found, classifier.predict_proba(FRAME), atol=1e-6)

    def test_it_adds_leaves_as_hornbeam_does(self, regressor, tmp_path):
        module = module_of(regressor, tmp_path)
        found = list(map(module["predict"], FRAME.to_dict("records")))
        assert found == regressor.predict(FRAME).tolist()
        assert "predict_proba" not in module

    def test_it_needs_only_the_standard_library(self, hostile, tmp_path):
        export(hostile[0], tmp_path, "py")
        script = "import model; print(ascii(model.predict(dict.fromkeys(model.COLUMNS))))"
        printed = subprocess.check_output([sys.executable, "-ESc", script], cwd=tmp_path, text=True)
        [label] = hostile[0].predict(hostile[1][:1].map(lambda _: None)).tolist()
        assert printed.strip() == ascii(label)

    def test_other_spellings_of_a_cell_give_the_same_prediction(self, regressor, tmp_path):
        predict, record = module_of(regressor, tmp_path)["predict"], FRAME.dropna(axis=1).iloc[0]
        record = dict.fromkeys(FRAME) | record.to_dict()
        for name, cells in {
            "x": [1.5, "1.5", np.float32(1.5)],
            "zone": [10, 10.0, "10"],
            "sold": [datetime.date(1970, 3, 1), "1970-03-01", "1970-03-01T02:00+02:00"],
            "opened": [datetime.time(23, 5), "23:05", datetime.timedelta(hours=23, minutes=5)],
            "wait": [None, np.nan, pd.NaT, pd.NA, ""],
        }.items():
            assert len({predict(record | {name: cell}) for cell in cells}) == 1

    def test_a_misspelt_key_is_an_error(self, regressor, tmp_path):
        record = dict.fromkeys(FRAME.columns.drop("town")) | {"twon": "a"}
        with pytest.raises(ValueError, match=r"lacks the column\(s\) 'town'"):
            module_of(regressor, tmp_path)["predict"](record)

    @pytest.mark.parametrize(
        ("name", "cell"),
        [
            *(("x", "many"), ("x", np.inf), ("x", 1e39), ("x", [1]), ("town", 7), ("town", b"a")),
            *(("sold", "soon"), ("sold", 19700301), ("opened", 0.5), ("wait", 3), ("zone", 0.5)),
        ],
    )
    def test_a_wrong_cell_is_an_error(self, name, cell, regressor, tmp_path):
        with pytest.raises(ValueError, match=f"Column '{name}' must hold"):
            module_of(regressor, tmp_path)["predict"](dict.fromkeys(FRAME) | {name: cell})

    def test_a_number_finds_the_category_that_spells_it(self, tmp_path):
        frame = pd.DataFrame({"agent": ["007", "1.0", "x"] * 9})
        model = hornbeam.XGBRegressor(n_estimators=3).fit(frame, [0, 1, 2] * 9)
        found = [module_of(model, tmp_path)["predict"]({"agent": each}) for each in (7, 1)]
        assert found == model.predict(frame[:2]).tolist()

    @pytest.mark.parametrize("classes", [[False, True], [-1, 7], [2.0, 5.0], ["a", "b"]])
    def test_labels_keep_their_type(self, classes, tmp_path):
        model = hornbeam.XGBClassifier(n_estimators=3).fit([[0], [1]] * 20, classes * 20)
        [label], found = (
            model.predict([[1]]).tolist(),
            module_of(model, tmp_path)["predict"]({"f0": 1}),
        )
        assert (found, type(found)) == (label, type(label))

    def test_a_regressor_with_a_logistic_loss_stays_a_regressor(self, tmp_path):
        model = hornbeam.XGBRegressor(objective="binary:logistic").fit([[0], [1]] * 9, [0, 1] * 9)
        model.save_model(tmp_path / "model.json")
        for source in (model, tmp_path / "model.json"):
            found = module_of(source, tmp_path)["predict"]({"f0": 1})
            assert found == pytest.approx(model.predict([[1]])[0])


class TestOnnx:
    def test_it_is_valid_and_has_an_input_for_each_column(self, classifier, tmp_path):
        path = export(classifier, tmp_path, "onnx")
        onnx.checker.check_model(path, full_check=True)
        session = onnxruntime.InferenceSession(path)
        inputs = [(each.name, each.shape) for each in session.get_inputs()]
        assert inputs == [(name, ["N", 1]) for name in FRAME]
        assert [each.name for each in session.get_outputs()] == ["label", "probabilities"]
        day = pd.Timedelta(days=1)
        days = FRAME.assign(
            sold=(FRAME["sold"] - pd.Timestamp(0)) / day,
            opened=pd.to_timedelta(FRAME["opened"].map(str, na_action="ignore")) / day,
            wait=FRAME["wait"] / day,
        )
        feed = {name: days[[name]].to_numpy(object if name == "town" else float) for name in FRAME}
        labels, probabilities = session.run(None, feed)
        assert labels.tolist() == classifier.predict(FRAME).tolist()
        np.testing.assert_allclose(probabilities, classifier.predict_proba(FRAME), atol=1e-6)

    def test_an_output_gives_way_to_a_column_of_its_name(self, tmp_path):
        frame = pd.DataFrame({"prediction": Y})
        with pytest.warns(UserWarning, match="output is named 'prediction_'"):
            assert_agrees(
                hornbeam.XGBRegressor(n_estimators=2).fit(frame, Y), frame, tmp_path, "onnx"
            )


class TestC:
    @pytest.mark.parametrize("compiler", COMPILERS)
    def test_two_headers_compile_cleanly_and_link_to_nothing(
        self, compiler, hostile, regressor, tmp_path
    ):
        model, frame = hostile
        hornbeam.export(model, tmp_path / "odd names.h")
        hornbeam.export(regressor, tmp_path / "2.h")
        cells = (
            f"row[{at}].text = odd_names_name({HOSTILE.index(x)});"
            for at, x in enumerate(frame.iloc[0])
        )
        (tmp_path / "main").write_text(f"""
            #include <stdio.h>
            #include "odd names.h"
            #include "2.h"
            int main(void) {{
                odd_names_cell row[odd_names_COLUMNS];
                double out[odd_names_PREDICTIONS];
                {" ".join(cells)}
                odd_names_predict(row, out);
                printf("%d %s", (int)model_2_column_town, odd_names_class((int)out[0]));
                return odd_names_class(-1) != NULL;
            }}\n""")
        subprocess.run([*compiler.split(), *STRICT, "main", "-o", "run"], cwd=tmp_path, check=True)
        printed = subprocess.check_output(tmp_path / "run").decode()
        assert printed == f"2 {model.predict(frame[:1])[0]}"

    def test_fast_math_is_refused(self, regressor, tmp_path):
        command = ["gcc", "-ffast-math", "-fsyntax-only", export(regressor, tmp_path, "h")]
        assert (
            "without -ffast-math" in subprocess.run(command, capture_output=True, text=True).stderr
        )


class TestSql:
    def test_duckdb_scores_a_frame_as_it_is(self, classifier, tmp_path):
        path = export(classifier, tmp_path, "duckdb", table="sales", keep=["id", "position"])
        with closing(duckdb.connect()) as database:
            database.register("sales", FRAME.assign(id=FRAME.index, position=-Y))
            found = database.sql(path.read_text()).df()
        chances = [f"probability_{name}" for name in classifier.classes_]
        assert list(found) == ["id", "position", *chances, "prediction"]
        assert found["id"].tolist() == FRAME.index.tolist()
        assert found["prediction"].tolist() == classifier.predict(FRAME).tolist()
        np.testing.assert_allclose(found[chances], classifier.predict_proba(FRAME), atol=1e-6)

    def test_postgresql_reads_its_own_types(self, regressor, postgresql, tmp_path):
        types = "x real, flag boolean, town varchar, zone smallint, sold timestamptz, opened time"
        postgresql.run(f"CREATE TABLE data (id int, {types}, wait interval, note json)")
        frame = FRAME.assign(
            sold=FRAME["sold"].dt.tz_localize("UTC"), zone=FRAME["zone"].astype("Int64")
        )
        postgresql.run(frame.to_csv(header=False), "--command=COPY data FROM STDIN (FORMAT csv)")
        postgresql.run("UPDATE data SET x = 'NaN' WHERE x IS NULL AND flag")
        query = export(regressor, tmp_path, "postgresql", keep="id").read_text()
        rows = postgresql.rows(
            f"SET timezone = 'Asia/Tokyo'; SELECT * FROM ({query}) q ORDER BY id"
        )
        assert rows[0] == ["id", "prediction"]
        np.testing.assert_allclose(np.array(rows[1:], float)[:, 1], regressor.predict(FRAME), 1e-6)

    def test_labels_stay_text_whatever_postgresql_makes_of_backslashes(
        self, hostile, postgresql, tmp_path
    ):
        assert_agrees(*hostile, tmp_path, "postgresql")
        query = (tmp_path / "model.sql").read_bytes().decode()
        rows = postgresql.rows(f"SET standard_conforming_strings = off;\n{query}")
        assert [row[-1] for row in rows[1:]] == hostile[0].predict(hostile[1]).tolist()

    def test_sqlite_reads_numbers_in_text_and_refuses_other_text(self, tmp_path):
        frame = pd.DataFrame({"x": [1, 20, None] * 9})
        model = hornbeam.XGBRegressor(n_estimators=3).fit(frame, [0, 1, 2] * 9)
        query, create = export(model, tmp_path, "sqlite").read_text(), "CREATE TABLE data (x TEXT)"
        rows = run_sqlite(query, create, "INSERT INTO data VALUES ('1'), ('2e1'), ('')")
        np.testing.assert_allclose(np.ravel(rows), model.predict(frame[:3]), atol=1e-6)
        with pytest.raises(sqlite3.OperationalError, match="column x must hold numbers, not 20 kg"):
            run_sqlite(query, create, "INSERT INTO data VALUES ('20 kg')")
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            run_sqlite(query, "CREATE TABLE data (y)")

    def test_sqlite_matches_categories_exactly_and_takes_booleans(self, tmp_path):
        flags = pd.Categorical([True, False, True] * 9)
        frame = pd.DataFrame({"word": ["a", "a", "A"] * 9, "flag": flags})
        model = hornbeam.XGBRegressor(n_estimators=3).fit(frame, [0, 1, 2] * 9)
        rows = run_sqlite(
            export(model, tmp_path, "sqlite").read_text(),
            "CREATE TABLE data (word TEXT COLLATE NOCASE, flag)",
            "INSERT INTO data VALUES ('a', TRUE), ('a', FALSE), ('A', TRUE)",
        )
        np.testing.assert_allclose(np.ravel(rows), model.predict(frame[:3]), atol=1e-6)

    def test_sqlite_gets_each_constant_to_the_last_bit(self):
        random = np.random.default_rng(0)
        numbers = (random.normal(size=500) * 10.0 ** random.integers(-40, 40, 500)).tolist()
        numbers += [0.0, -3.0, 0.25, 2.0**53 + 2, np.inf]
        assert list(run_sqlite(f"SELECT {', '.join(map(SQLite().number, numbers))}")[0]) == numbers

    @pytest.mark.parametrize("route", DIALECTS[:2])
    def test_names_that_differ_only_in_case_are_refused(self, route, tmp_path):
        model = hornbeam.XGBRegressor(n_estimators=1).fit(pd.DataFrame({"pt": Y, "pT": -Y}), Y)
        with pytest.raises(ValueError, match="cannot tell the columns 'pt', 'pT' apart"):
            export(model, tmp_path, route)

    def test_a_model_too_wide_for_the_database_is_refused(self, tmp_path):
        values = np.random.default_rng(0).normal(size=(20, 1700))
        model = hornbeam.XGBRegressor(booster="gblinear", n_estimators=1).fit(values, Y[:20])
        with pytest.raises(ValueError, match="1,700 columns at once, and PostgreSQL allows 1,600"):
            export(model, tmp_path, "postgresql")
        assert_agrees(model, pd.DataFrame(values[:3]).add_prefix("f"), tmp_path, "sqlite")

    def test_a_missing_offset_gives_no_class(self, tmp_path):
        frame = pd.DataFrame({"x": Y, "start": 0.5})
        model = hornbeam.XGBClassifier(objective="binary:hinge", offset="start").fit(frame, Y > 7)
        setup = "CREATE TABLE data (x, start)", "INSERT INTO data VALUES (9, NULL), (9, 0.5)"
        assert run_sqlite(export(model, tmp_path, "sqlite").read_text(), *setup) == [(None,), (1,)]


@pytest.mark.parametrize(
    ("spelling", "texts"),
    [
        ("%YQ%q", ["2020Q4", "1969-Q1", "2021 q2"]),
        ("%d%b%Y:%H:%M:%S", ["28DEC2020:23:11:31", "28DEC2020:23:11:31.250"]),
        ("%d/%m/%Y %H:%M:%S.%f", ["28/12/2020 23:11:31", "28/12/2020 23:11:31.5 +0200"]),
        ("%d-%b-%y %I.%M.%S.%f %p", ["28-Dec-20 11.11.31.123456000 PM"]),
        ("%a, %d %b %Y %H:%M:%S", ["Mon, 13 Sept 2021 23:11:31 GMT"]),
        ("ISO8601", ["2020-12", "2021/4/13", "2020.12.28 23:11", "2020-12-28 23:11:31 UTC"]),
    ],
)
def test_the_module_reads_dates_as_the_training_file_spelled_them(spelling, texts):
    expected = days_of(parse_dates(np.array(texts, object), "x", spelling).values)
    found = [_Row({"x": text}, ["x"], []).date("x", spelling) for text in texts]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


def test_the_module_takes_no_span_of_hours_for_a_time():
    with pytest.raises(ValueError, match="must hold a time of day"):
        _Row({"x": "09:00-17:00"}, ["x"], []).time("x", "%H:%M")


def test_a_category_that_onnx_runtime_makes_of_a_null_is_pointed_out(tmp_path):
    frame = pd.DataFrame({"pool": ["None", "small", None] * 8})
    model = hornbeam.XGBRegressor(n_estimators=2).fit(frame, [0, 5, 9] * 8)
    with pytest.warns(UserWarning, match="'pool' has the category 'None'.* Give it '' for"):
        assert_agrees(model, frame, tmp_path, "onnx")


def test_missing_markers_do_not_keep_a_query_from_matching_casts():
    assert _with_cast_spellings({"False": 0.0, "True": 1.0, "NA": np.nan})["true"] == 1
    assert _with_cast_spellings({"1.5": 0.0, "2.0": 1.0, "NA": np.nan})["2"] == 1
