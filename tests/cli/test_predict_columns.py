"""What `predict` adds to its predictions with `--keep` and `--shap`, and its `--json`."""

import csv
import io
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import uproot
from numpy.testing import assert_allclose
from scipy.special import softmax

import hornbeam as hb

TRAIN = "train t.csv --target y --model m.json --rounds 3"
IDS = {
    "zeros": ["007", "0", "00"],
    "large": [str(2**53 + 1), str(2**63 + 1), "5"],
    "huge": [str(10**30 + 1), "1", "2"],
    "text": ["NA", ' a,"b" ', "two\nlines"],
    "number": ["1.50", "1e3", "-2"],
}


def cells(result):
    header, *rows = csv.reader(io.StringIO(result.out, newline=""))
    return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))


@pytest.fixture
def keep(run, frame):
    run(TRAIN)
    frame[:3].assign(**IDS).to_csv("ids.csv", index=False)
    return "predict m.json ids.csv " + " ".join(f"--keep {name}" for name in IDS)


def test_ids_come_through_unchanged(run, keep):
    assert cells(run(keep)).items() >= IDS.items()
    assert pd.DataFrame(run(f"{keep} --json").json)[list(IDS)].to_dict("list") == IDS


def test_a_tree_gets_numbers_only_where_they_lose_nothing(run, keep):
    run(f"{keep} --out f.root")
    with uproot.open("f.root") as file:
        found = {name: file["Events"][name].array().to_list() for name in IDS}
    assert found == IDS | {"large": list(map(int, IDS["large"])), "number": [1.5, 1000, -2]}


def test_parquets_integers_and_decimals_keep_their_digits(run, frame):
    run(TRAIN)
    ids = {"id": pd.array([2**62 + 1, None], "Int64"), "key": [Decimal(10**25 + 1), Decimal(7)]}
    frame[:2].assign(**ids, note=["a\rb", "007"]).to_parquet("ids.parquet")
    found = cells(run(line := "predict m.json ids.parquet --keep id --keep key --keep note"))
    assert found["note"] == ["a\rb", "007"]
    assert (found["id"], found["key"]) == ([str(2**62 + 1), ""], [str(10**25 + 1), "7"])
    assert [row["id"] for row in run(f"{line} --json").json] == [2**62 + 1, None]


def test_a_kept_column_gives_way_to_a_result_of_its_name(run, frame):
    run("train t.csv --target a --model m.json --rounds 3")
    frame.assign(prediction="old", input_prediction="older").to_csv("t.csv", index=False)
    result = run("predict m.json t.csv --keep prediction --keep input_prediction")
    assert result.header == ["input_input_prediction", "input_prediction", "prediction"]
    assert result.table.iloc[0, :2].tolist() == ["old", "older"]
    assert "'prediction' is written as 'input_input_prediction'" in result.err


def test_each_class_has_shap_values_and_a_bias(run, shared_data):
    table = pd.read_parquet(shared_data / "diamonds.parquet", columns=["cut", "depth", "color"])
    table[::100].to_parquet("t.parquet", index=False)
    run("train t.parquet --target cut --model m.ubj --rounds 3")
    found, classes = run("predict m.ubj t.parquet --shap").table, hb.load("m.ubj").classes_
    assert list(found)[:3] == ["shap_Fair_depth", "shap_Fair_color", "bias_Fair"]
    margins = found.iloc[:, :15].to_numpy().reshape(-1, 5, 3).sum(axis=2)
    chances = found[[f"probability_{name}" for name in classes]]
    assert_allclose(softmax(margins, axis=1), chances, atol=1e-5)


def test_shap_values_include_the_exposure_and_skip_rows_that_fail_the_cut(run, frame):
    frame.assign(y=(frame.a > 0) * 2, years=frame.b + 9).to_csv("t.csv", index=False)
    run(f"{TRAIN} --exposure years")
    result = run("predict m.json t.csv --shap --cut a>0 --memory-limit 2kB")
    assert "add up to its log prediction" in result.err
    found = result.table
    assert found.isna().all(axis=1).tolist() == (frame.a <= 0).tolist()
    assert_allclose(np.exp(found.shap_a + found.shap_b + found.bias), found.prediction, rtol=1e-5)
    assert run("predict m.json t.csv --shap --cut a>99").table.isna().all(axis=None)


def test_json_has_the_rows_of_csv_with_null_for_gaps(run, refusal, frame):
    run(TRAIN)
    line = "predict m.json t.csv --shap --keep y --cut a>0 --memory-limit 2kB"
    found = run(f"{line} --json").json
    pd.testing.assert_frame_equal(pd.DataFrame(found), run(line).table)
    run(f"{line} --json --out p.json")
    assert json.loads(Path("p.json").read_text()) == found
    assert "not .csv" in refusal(f"{line} --json --out p.csv")
    assert "not .root" in refusal(f"{line} --json --out p.root:Scores")
    assert "no column" in refusal("predict m.json t.csv --keep none --json")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_event_numbers_beyond_2_to_the_53_keep_their_folds(run, frame, suffix):
    def scores(first):
        table = frame.assign(event=np.uint64(first) + np.arange(200, dtype=np.uint64))
        getattr(table, f"to_{suffix}")(f"e.{suffix}", index=False)
        run(f"train e.{suffix} --target y --folds 3 --fold-by event --rounds 2 --model m.ubj")
        return run(f"predict m.ubj e.{suffix} --cut a>-1").out

    assert scores(2**63 - 50) == scores((2**63 - 50) % 3)
