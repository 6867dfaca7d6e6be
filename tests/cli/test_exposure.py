"""`--exposure`, and the choice of objective that it and `--offset` make."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import mean_poisson_deviance

import hornbeam as hb
from tests.models import trees

pytestmark = pytest.mark.slow

TRAIN = "train t.csv --target n --model m.json --rounds 5"


@pytest.fixture
def claims(frame, tmp_path):
    years = np.linspace(0.1, 2, 200).round(3)
    counts = np.random.default_rng(0).poisson(years * np.exp(frame.a / 2)).clip(0, 3)
    claims = frame[["a", "b"]].assign(years=years, n=counts)
    claims.to_csv(tmp_path / "t.csv", index=False)
    return claims


def test_claim_frequencies_are_proportional_to_the_years_insured(run, shared_data):
    policies = pd.read_parquet(shared_data / "fremtpl2_freq.parquet")[::50]
    policies.to_parquet("t.parquet", index=False)
    policies.assign(Exposure=policies.Exposure * 2).to_parquet("twice.parquet", index=False)
    flags = "--target ClaimNb --exposure Exposure --ignore IDpol --rounds 10 -p max_depth=3"
    assert run(f"train t.parquet {flags} --model m.ubj --json").json["objective"] == "count:poisson"
    found = run("predict m.ubj t.parquet").table.prediction
    assert found.sum() == pytest.approx(policies.ClaimNb.sum(), rel=0.03)
    assert_allclose(run("predict m.ubj twice.parquet").table.prediction, 2 * found, rtol=1e-5)
    deviance = run("evaluate m.ubj t.parquet --json").json["scores"]["poisson-deviance"]
    flat = policies.Exposure * policies.ClaimNb.sum() / policies.Exposure.sum()
    expected = [mean_poisson_deviance(policies.ClaimNb, each) for each in (found, flat)]
    assert_allclose([deviance["model"], deviance["constant"]], expected, rtol=1e-4)


def test_python_and_xgboost_score_the_model_alike(run, claims):
    run(f"{TRAIN} --exposure YEARS")
    expected, booster = (
        run("predict m.json t.csv").table.prediction,
        hb.Booster(model_file="m.json"),
    )
    X, margins = claims[["a", "b"]], np.log(claims.years)
    for found in [
        hb.load("m.json").predict(claims),
        pickle.loads(pickle.dumps(hb.load("m.json"))).predict(claims),
        hb.load("m.json").predict(claims.to_dict("records")),
        hb.load("m.json").predict(X, base_margin=margins),
        booster.inplace_predict(claims),
        booster.predict(hb.DMatrix(claims)),
        xgboost.Booster(model_file="m.json").predict(xgboost.DMatrix(X, base_margin=margins)),
    ]:
        assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize("suffix", ["py", "sql", "onnx", "h"])
def test_an_export_takes_the_raw_exposure(run, claims, suffix):
    run(f"{TRAIN} --exposure years")
    assert (
        "Largest difference in 200 rows" in run(f"export m.json --out m.{suffix} --check t.csv").out
    )


def test_disk_and_a_refitted_estimator_give_the_same_trees(run, claims):
    run(f"{TRAIN} --exposure years --valid t.csv")
    model = hb.load("m.json")
    assert (model.exposure, model.offset) == ("years", None)
    refitted = clone(model).fit(claims.drop(columns="n"), claims.n)
    assert trees(refitted.get_booster()) == trees(model.get_booster())
    assert_array_equal(refitted.predict(claims), model.predict(claims))
    run(f"{TRAIN} --exposure years --memory-limit 1MB")
    assert trees(hb.Booster(model_file="m.json")) == trees(model.get_booster())


@pytest.mark.parametrize(
    ("target", "offset", "objective"),
    [
        (lambda n: n, np.log, "count:poisson"),
        (lambda n: n * 7, np.log, "count:poisson"),
        (lambda n: n - 1, np.log, "reg:squarederror"),
        (lambda n: n + 0.5, np.log, "reg:squarederror"),
        (lambda n: n, lambda years: 1000 * years, "reg:squarederror"),
        (lambda n: n.clip(0, 1), np.log, "binary:logistic"),
    ],
)
def test_whole_numbers_with_an_offset_are_not_classes(run, claims, target, offset, objective):
    claims.assign(n=target(claims.n), years=offset(claims.years)).to_csv("t.csv", index=False)
    result = run(f"{TRAIN} --offset years --json")
    assert result.json["objective"] == objective
    assert ("If the target is counts" in result.err) == (objective == "binary:logistic")


def test_an_offset_for_each_class_and_an_exposure_for_0_and_1_say_what_they_are(run, claims):
    claims.assign(n=claims.n.clip(0, 2), c=0).to_csv("t.csv", index=False)
    offsets = "--offset b --offset c --offset years"
    assert run(f"{TRAIN} {offsets} --json").json["objective"] == "multi:softprob"
    claims.assign(n=claims.n.clip(0, 1)).to_csv("t.csv", index=False)
    assert run(f"{TRAIN} --exposure years --json").json["objective"] == "count:poisson"


@pytest.mark.parametrize("value", [0, -1])
def test_an_exposure_that_is_not_above_0_is_named_with_its_row(run, refusal, claims, value):
    run(f"{TRAIN} --exposure years")
    claims.loc[4, "years"] = value
    claims.to_csv("bad.csv", index=False)
    train = "train bad.csv --target n --exposure years --model new.json"
    for line in (train, f"{train} --auto", "predict m.json bad.csv", "evaluate m.json bad.csv"):
        assert "the exposure 'years' in row 5 of 'bad.csv' is not above 0" in refusal(line)
    assert not Path("new.json").exists()
    assert "left out 1 more row" in run(f"{train} --rounds 1 --cut years>0").err
    with pytest.raises(ValueError, match="The exposure 'years' must be above 0, but row 4"):
        hb.load("m.json").predict(claims)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--exposure years --offset b", "one --offset or --exposure"),
        ("--exposure years -p objective=reg:squarederror", "--exposure needs the objective"),
        ("--exposure yeras", "Did you mean 'years'?"),
        ("-p exposure=years", "Use --exposure years"),
    ],
)
def test_a_mistake_is_named(refusal, claims, flags, cause):
    assert cause in refusal(f"{TRAIN} {flags}")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"objective": "reg:squarederror"}, "exposure needs the objective count:poisson"),
        ({"offset": "b"}, "not both"),
        ({"exposure": "yeras"}, "exposure needs X to be a frame with the column 'yeras'"),
        ({"exposure": np.ones(200)}, "the name of a column"),
    ],
)
def test_an_estimator_names_a_mistake_too(claims, options, cause):
    model = hb.XGBRegressor(**{"objective": "count:poisson", "exposure": "years"} | options)
    with pytest.raises(ValueError, match=cause):
        model.fit(claims.drop(columns="n"), claims.n)
