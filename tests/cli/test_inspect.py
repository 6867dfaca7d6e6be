import numpy as np
import pandas as pd
import xgboost

import hornbeam as hb


def test_a_model_shows_what_it_was_trained_with(run, shared_data):
    table = pd.read_parquet(shared_data / "fremtpl2_freq.parquet")[::300]
    table.to_parquet("t.parquet", index=False)
    flags = "--target ClaimNb --exposure Exposure --ignore IDpol --cut Density>5 --missing -1"
    parameters = "-p max_depth=3 -p monotone_constraints={'BonusMalus':1}"
    run(f"train t.parquet {flags} {parameters} --rounds 4 --model m.ubj")
    about = run("inspect m.ubj --json").json
    assert about["roles"] == {"target": "ClaimNb", "exposure": "Exposure", "cut": "Density>5"}
    assert about["parameters"]["monotone_constraints"] == {"BonusMalus": 1}
    assert (about["parameters"]["max_depth"], about["size"]["depth"]) == (3, 3)
    assert (about["objective"], about["classes"], about["missing"]) == ("count:poisson", None, "-1")
    [fuel] = [each for each in about["columns"] if each["name"] == "VehGas"]
    assert (fuel["kind"], fuel["categories"]) == ("category", sorted(table.VehGas.unique()))
    lines = [line.split() for line in run("inspect m.ubj").out.splitlines()]
    assert ["exposure", "Exposure"] in lines
    assert ["max_depth", "3"] in lines
    assert ["VehGas", "2", "categories"] in [line[:3] for line in lines]


def test_a_model_that_stopped_early_is_described_up_to_its_best_round(run, frame):
    matrix, opposite = (xgboost.DMatrix(frame[["a", "b"]], frame.y == each) for each in "sb")
    booster = xgboost.train({}, matrix, 20, evals=[(opposite, "v")], early_stopping_rounds=3)
    booster.save_model("m.json")
    run("--version")  # It takes what XGBoost has printed.
    size = run("inspect m.json --json").json["size"]
    assert (size["rounds"], size["trees"], size["saved_rounds"]) == (1, 1, 4)


def test_a_wide_model_with_no_names_and_no_trees_is_cut_short(run):
    hb.train({}, hb.DMatrix(np.eye(60), np.arange(60)), 0).save_model("m.json")
    out = run("inspect m.json").out
    assert "60, by position" in out
    assert out.endswith("and 10 more, which --json lists\n")
    assert len(run("inspect m.json --json").json["columns"]) == 60


def test_a_name_cannot_control_the_terminal(run, frame):
    hb.XGBRegressor(n_estimators=1).fit(frame[["a"]].add_prefix("\x1bc"), frame.b).save_model(
        "m.ubj"
    )
    assert "'\\x1bca'" in run("inspect m.ubj").out


def test_a_file_that_is_no_model_is_named(refusal, frame):
    assert "t.csv" in refusal("inspect t.csv --json")
