from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.metrics import log_loss, mean_poisson_deviance

import hornbeam as hb

TRAIN = "train t.csv --target y --model m.json --rounds 5"


def test_the_table_is_pythons_with_the_remembered_target_weight_and_cut(run, shared_data):
    events = pd.read_parquet(shared_data / "higgs_atlas.parquet")[:3000]
    events[:2000].to_parquet("t.parquet")
    events[2000:].to_parquet("new.parquet")
    flags = "--target Label --weight Weight --ignore EventId --missing -999 --cut PRI_tau_pt>25"
    run(f"train t.parquet {flags} --model m.ubj --rounds 5")
    new = events[2000:].query("PRI_tau_pt > 25")
    expected = hb.evaluate(hb.load("m.ubj"), new, new.Label, sample_weight=new.Weight)
    result = run("evaluate m.ubj new.parquet --json")
    found = result.json["scores"]
    assert result.json["rows"] == len(new) < 1000
    assert "of new.parquet, where PRI_tau_pt>25" in result.err
    pd.testing.assert_frame_equal(
        pd.DataFrame.from_dict(found, "index"), expected.rename_axis(None)
    )
    header, *lines = (line.split() for line in run("evaluate m.ubj new.parquet").out.splitlines())
    assert header == ["metric", "model", "constant", "better", "meaning"]
    assert [line[:2] for line in lines] == [[k, f"{x:.6g}"] for k, x in expected.model.items()]


def test_a_score_that_has_no_value_is_null(run, frame):
    run(TRAIN)
    frame[frame.y == "s"].to_csv("one.csv", index=False)
    assert run("evaluate m.json one.csv --json").json["scores"]["auc"]["model"] is None
    assert "n/a" in run("evaluate m.json one.csv").out


def test_metrics_and_samples_may_be_named(run, frame):
    frame[frame.y == "s"].drop(columns="y").to_csv("s.csv", index=False)
    frame[frame.y == "b"].drop(columns="y").to_csv("b.csv", index=False)
    run(f"train {(samples := '--signal s.csv --background b.csv')} --model m.json --rounds 5")
    scores = run(f"evaluate m.json {samples} --metric error --metric logloss --json").json["scores"]
    chances = hb.load("m.json").predict_proba(frame)[:, 1]
    assert list(scores) == ["error", "logloss"]
    assert scores["logloss"]["model"] == pytest.approx(log_loss(frame.y == "s", chances), rel=1e-5)


@pytest.mark.parametrize("flag", ["--offset log_years", "--exposure years"])
def test_another_librarys_model_is_told_its_offset_or_exposure(run, frame, flag):
    X, years = frame[["a", "b"]], np.linspace(0.1, 2, 200)
    counts = np.random.default_rng(0).poisson(years * np.exp(frame.a))
    X.assign(n=counts, years=years, log_years=np.log(years)).to_csv("t.csv", index=False)
    model = xgboost.XGBRegressor(objective="count:poisson", n_estimators=3, base_score=1, n_jobs=1)
    model.fit(X, counts, base_margin=np.log(years)).save_model("m.json")
    scores = run(f"evaluate m.json t.csv --target n {flag} --json").json["scores"]
    expected = mean_poisson_deviance(counts, model.predict(X, base_margin=np.log(years)))
    assert scores["poisson-deviance"]["model"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("m.json bare.csv", "no column 'y'"),
        ("m.json t.csv --target z", "no column 'z'."),
        ("m.json t.csv --metric acuracy", "acuracy"),
        ("m.json other.csv", "has the label 'x'"),
        ("none.json t.csv", "no model file"),
    ],
)
def test_a_mistake_is_one_message_and_no_json(run, refusal, frame, line, cause):
    run(TRAIN)
    frame.drop(columns="y").to_csv("bare.csv", index=False)
    Path("other.csv").write_text("a,b,y\n1,2,x\n")
    assert cause in refusal(f"evaluate {line} --json")


def test_another_librarys_classes_are_numbers(refusal, frame):
    frame.to_csv("t.csv", index=False)
    model = xgboost.XGBClassifier(n_estimators=1, n_jobs=1)
    model.fit(frame[["a", "b"]], frame.y == "s").save_model("m.json")
    assert "counts them from 0" in refusal("evaluate m.json t.csv --target y")


def test_data_is_needed(run):
    assert "name a file" in run("evaluate m.json", status=2).err
