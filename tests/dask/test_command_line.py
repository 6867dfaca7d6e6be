"""`train` and `predict` on folders, in little memory and on a cluster, as on one file in memory."""

import gzip
import socket
import tempfile
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file

from hornbeam import dask as dxgb
from tests.dask.clusters import collection
from tests.samples import generated

pytestmark = pytest.mark.slow

SMALL = "--memory-limit 300kB"  # About a hundred rows at a time.
ROLES = "--target y --weight w --category shop --rounds 3 -p subsample=0.7"


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Also saved whole, and in files whose names sort otherwise as text. Scratch is `scratch`."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    random, rows = np.random.default_rng(0), 500
    table = pd.DataFrame(
        {
            "a": random.normal(size=rows).round(3),
            "town": np.sort(random.choice(["Oslo", "Bern", "Rome", "Pisa"], rows))[::-1],
            "shop": random.integers(5, size=rows),
            "day": pd.date_range("2020-01-01", periods=rows).strftime("%Y-%m-%d"),
            "w": random.uniform(0.5, 2, rows).round(2),
            "query": np.arange(rows) // 30,
        }
    )
    table["y"] = np.where(table.a + (table.town == "Rome") > 0.4, "yes", "no")
    table.loc[450:, "y"] = "rare"
    table.loc[:150, ["town", "day"]] = None
    table.loc[200:329, "y"] = None
    for folder in ("scratch", "parts"):
        (tmp_path / folder).mkdir()
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_parquet(tmp_path / "t.parquet", row_group_size=70)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress((tmp_path / "t.csv").read_bytes()))
    for number, rows in ((2, slice(130)), (9, slice(130, 205)), (10, slice(205, None))):
        table[rows].to_csv(tmp_path / "parts" / f"part.{number}.csv", index=False)
    (tmp_path / "parts" / "_SUCCESS").touch()
    yield table
    assert not list((tmp_path / "scratch").iterdir())


def assert_same_training(run, whole, pieces, flags):
    expected = run(f"train {whole} --model whole.json {flags}")
    found = run(f"train {pieces} --model pieces.json {flags}")
    assert Path("pieces.json").read_bytes() == Path("whole.json").read_bytes()
    assert found.out == expected.out.replace("whole", "pieces")
    return found


@pytest.mark.parametrize(
    "data", [f"t.csv {SMALL}", f"t.parquet {SMALL}", f"t.csv.gz {SMALL}", "parts", "parts/*.csv"]
)
def test_pieces_train_and_score_as_the_whole_file_does(data, table, run):
    err = assert_same_training(run, "t.csv", data, ROLES).err
    assert err.count("Categories: 'town', 'shop'") <= 1
    assert err.count("warning:") == err.count("left out 130 row(s)") == 1
    assert run(f"predict whole.json {data}").out == run("predict whole.json t.csv").out


STOPPING = "--valid t.parquet --rounds 20 -p early_stopping_rounds=2 -p eta=1"
FLAGS = [
    f"{ROLES} -p class_weight=balanced -p max_bin=16 {STOPPING}",
    "--target shop --group query --ignore y --rounds 2",
    "--target w --offset a --rounds 2 -p zero_as_missing=true",
    "--target shop --exposure w --ignore y --rounds 2",
]


@pytest.mark.parametrize("flags", FLAGS)
def test_the_flags_work_in_little_memory(flags, table, run):
    assert_same_training(run, "t.csv", f"parts {SMALL}", flags)


@pytest.mark.parametrize("flags", [*FLAGS, f"{ROLES} -p tree_method=approx"])
def test_the_flags_work_on_a_cluster(flags, table, run, client):
    assert_same_training(run, "t.csv", f"parts --scheduler {client.scheduler.address}", flags)


def test_a_cluster_passes_over_a_part_with_no_rows(table, run, client):
    table[:0].to_csv("parts/part.0.csv", index=False)
    parts = f"parts --scheduler {client.scheduler.address}"
    assert "no rows: 'parts/part.0.csv'" in assert_same_training(run, "t.csv", parts, ROLES).err


def test_a_folder_in_memory_takes_every_method(table, run):
    flags = "--target a --ignore y --ignore town -p tree_method=exact -p validation_fraction=0.2"
    assert_same_training(run, "t.csv", "parts", f"{flags} --rounds 2")


def test_a_libsvm_file_whose_last_feature_comes_late(run, client):
    table = generated("binary:logistic", missing=0.3)
    table.values[:500, -1] = np.nan
    dump_svmlight_file(table.sparse().values, table.label, "t.svm")
    for flag in ("--memory-limit 100kB", f"--scheduler {client.scheduler.address}"):
        assert_same_training(run, "t.svm", f"t.svm {flag}", "--rounds 3")
    scores = [run(f"predict whole.json t.svm {flag}").out for flag in ("", "--memory-limit 100kB")]
    assert scores[0] == scores[1]


def test_a_column_is_empty_only_if_every_piece_lacks_it(table, run):
    run(f"train t.csv --model m.json {ROLES}")
    table.assign(a=None).to_csv("lost.csv", index=False)
    for line in (f"train lost.csv --model n.json {ROLES}", "predict m.json lost.csv"):
        assert "'lost.csv' has no values in column 'a'." in run(f"{line} {SMALL}").err


def test_rows_that_alone_pass_the_limit_get_a_warning(table, run):
    table[["a", "w"]].to_parquet("two.parquet")
    err = run("train two.parquet --target w --model m.json --rounds 1 --memory-limit 13kB").err
    assert "500 rows stay in memory" in err


def test_a_mistake_in_a_later_piece_says_where_and_writes_nothing(table, run, refusal):
    run(f"train t.csv --model m.json {ROLES}")
    table.astype({"a": object}).replace({table.a[400]: "1,2,3"}).to_csv("bad.csv", index=False)
    for line in (f"train bad.csv --model new {ROLES}", "predict m.json bad.csv --out new"):
        error = refusal(f"{line} {SMALL}")
        assert "row 80" in error
        assert error.endswith("(In the rows from 322 on.)")
        assert not Path("new").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"extra": 1}, "part.99.csv' has other columns than the files before it"),
        ({"a": "word"}, "column 'a' is numbers in some rows and text in others"),
        ({"y": 3}, "the target is numbers in some rows and text in others"),
    ],
)
def test_files_that_disagree_are_refused(change, cause, table, refusal):
    table[-20:].assign(**change).to_csv("parts/part.99.csv", index=False)
    assert cause in refusal(f"train parts --model m.json {ROLES}")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("scratch", "there are no files in 'scratch'"),
        ("none*.csv", "there are no files in 'none*.csv'"),
        (".", "holds the folder"),
        ("parts --model parts/part.2.csv", "would overwrite an input"),
        (f"t.csv {SMALL} --scheduler x", "either --memory-limit or --scheduler"),
        ("t.csv --scheduler=", "--scheduler needs an address"),
        (f"t.csv {SMALL} --auto", "--memory-limit does not go with --auto"),
        (f"t.csv {SMALL} -p tree_method=approx", "tree_method=approx needs the data in memory"),
        ("t.csv --scheduler x -p objective=survival:cox", "survival:cox needs the data in memory"),
        (f"t.csv {SMALL} -p validation_fraction=0.1", "Use --valid DATA"),
    ],
)
def test_what_cannot_be_done_is_named(line, cause, table, refusal):
    assert cause in refusal(f"train --model m.json --target y {line}")


@pytest.mark.parametrize("size", ["2", "0GB", "much"])
def test_a_size_needs_its_unit(size, table, run):
    assert "such as 2GB" in run(f"predict m.json t.csv --memory-limit {size}", status=2).err


def test_a_scheduler_that_is_not_there(table, refusal):
    with socket.socket() as unused, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        error = refusal(f"train t.csv --model m.json --target y --scheduler {address}")
    assert f"cannot reach the Dask scheduler at '{address}'" in error


def test_dasks_estimator_scores_and_refits_a_model_with_an_exposure(table, run, client):
    run("train t.csv --target shop --exposure w --feature a --rounds 2 --model m.json")
    expected, model = run("predict m.json t.csv").table.prediction, dxgb.DaskXGBRegressor()
    model.client, rows = client, collection([table[:200], table[200:]])
    model.load_model("m.json")
    assert_allclose(client.compute(model.predict(rows[["a", "w"]])).result(), expected, rtol=1e-6)
    model.fit(rows[["a", "w"]], rows["shop"])
    assert_allclose(client.compute(model.predict(rows[["a", "w"]])).result(), expected, rtol=1e-6)
