"""Negative weights, flatness and folds give the models that the estimators give."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

import hornbeam as hb
from hornbeam import hep


@pytest.fixture
def events(tmp_path):
    random = np.random.default_rng(0)
    y, mass = np.arange(1200) // 600, random.uniform(50, 150, 1200)
    frame = pd.DataFrame({"pt": random.normal(y + mass / 50), "mass": mass})
    frame["event"] = 2**40 + random.permutation(1200)
    weights = np.where(random.random(1200) < 0.15, -1e-4, 1e-4)
    frame.assign(y=y, w=weights).to_csv(tmp_path / "t.csv", index=False)
    return frame, y, weights


def scores(run):
    return pd.read_csv(io.StringIO(run("predict m.ubj t.csv").out)).iloc[:, -1]


def test_negative_weights_are_refused_with_the_remedy(refusal, events):
    assert "-p negative_weights=reweight" in refusal(
        "train t.csv --target y --weight w --model m.ubj"
    )


@pytest.mark.parametrize(
    "more", [{}, {"validation_fraction": 0.2, "early_stopping_rounds": 9}], ids=str
)
def test_a_flat_model_of_signed_weights_is_the_estimators(run, events, more):
    frame, y, weights = events
    options = {"negative_weights": "reweight", "normalize_weights": True, "flat_in": "mass"} | more
    pairs = " ".join(f"-p {name}={value}" for name, value in options.items())
    out = run(
        f"train t.csv --target y --weight w --ignore event --rounds 5 --model m.ubj {pairs}"
    ).out
    model = hb.XGBClassifier(n_estimators=5, **options)
    chances = model.fit(frame[["pt", "mass"]], y, sample_weight=weights).predict_proba(frame)[:, 1]
    assert_allclose(scores(run), chances, atol=1e-6)
    assert hb.load("m.ubj").feature_names_in_.tolist() == ["pt"]
    if not more:
        signed = np.average(-np.log(np.where(y, chances, 1 - chances)), weights=weights)
        assert float(out.split()[1]) == pytest.approx(signed, rel=1e-4)


def test_folds_give_the_kfold_classifier_and_its_loss_out_of_fold(run, events):
    frame, y, _ = events
    options = "--target y --feature pt --folds 3 --fold-by event -p flat_in=mass --rounds 5"
    out = run(f"train t.csv --model m.ubj {options}").out
    single = hb.XGBClassifier(n_estimators=5, flat_in="mass")
    chances = (
        hep.KFoldClassifier(single, folds=3, by="event").fit(frame, y).predict_proba(frame)[:, 1]
    )
    assert_allclose(scores(run), chances, atol=1e-6)
    assert_allclose(hb.load("m.ubj").predict_proba(frame)[:, 1], chances, atol=1e-6)
    assert out.split()[0] == "folds-logloss:"
    assert float(out.split()[1]) == pytest.approx(log_loss(y, chances), rel=1e-4)
    run("export m.ubj --out m.py --check t.csv")


@pytest.mark.parametrize(
    ("more", "named"),
    [
        ("--folds 3", "--folds and --fold-by go together"),
        ("--fold-by event", "--folds and --fold-by go together"),
        ("--folds 3 --fold-by run", "'run'"),
        ("--folds 3 --fold-by event --auto", "does not go with --auto"),
        ("--folds 3 --fold-by event --memory-limit 1GB", "--folds needs the data in memory"),
        ("--folds 3 --fold-by event -p objective=reg:squarederror", "--folds needs classes"),
        ("-p flat_in=mass --memory-limit 1GB", "flat_in needs the data in memory"),
        ("-p flat_in=m", "the column 'm'"),
        ("-p negative_weights=keep", "one of reweight, absolute, drop"),
        ("-p flatness=2", "flatness needs flat_in"),
    ],
)
def test_what_cannot_be_done_is_refused(refusal, events, more, named):
    assert named in refusal(f"train t.csv --target y --ignore w --model m.ubj {more}")


def test_folds_that_learn_nothing_say_so_once(run, frame):
    frame.assign(event=range(200), w=frame["a"].abs() / 1e4).to_csv("t.csv", index=False)
    result = run("train t.csv --target y --weight w --folds 3 --fold-by event --model m.json")
    assert result.err.count("learned nothing") == 1
