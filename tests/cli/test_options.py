"""The options beyond XGBoost's give, from the command line, what they give an estimator."""

import numpy as np
import pytest

import hornbeam
from tests.models import trees

TRAIN = "train t.csv --target y --model m.json --rounds 6"


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("-p class_weight=balanced", {"class_weight": "balanced"}),
        ("-p class_weight=s:5,b:0.5", {"class_weight": {"s": 5, "b": 0.5}}),
        ("-p time_limit=1e-9", {"n_estimators": 1}),
        (
            "-p extra_trees=true -p min_samples_leaf=9 -p zero_as_missing=true",
            {"extra_trees": True, "min_samples_leaf": 9, "zero_as_missing": True},
        ),
        (
            "-p validation_fraction=0.3 -p early_stopping_rounds=2 -p seed=4",
            {"validation_fraction": 0.3, "early_stopping_rounds": 2, "random_state": 4},
        ),
    ],
)
def test_the_trees_are_the_estimators(run, frame, flags, options):
    run(f"{TRAIN} {flags}")
    model = hornbeam.XGBClassifier(**{"n_estimators": 6} | options).fit(frame[["a", "b"]], frame.y)
    assert trees(hornbeam.Booster(model_file="m.json")) == trees(model.get_booster())


def test_an_offset_is_remembered_by_predict_and_by_estimators(run, refusal, frame):
    run(f"{TRAIN} --offset b")
    X = frame[["a", "b"]]
    model, loaded = hornbeam.XGBClassifier(n_estimators=6, offset="b"), hornbeam.XGBClassifier()
    expected = model.fit(X, frame.y).predict_proba(X)[:, 1]
    np.testing.assert_array_equal(run("predict m.json t.csv").last_column.astype("f4"), expected)
    loaded.load_model("m.json")
    np.testing.assert_array_equal(loaded.predict_proba(X)[:, 1], expected)

    frame.drop(columns="b").to_csv("without.csv", index=False)
    assert "'b'" in refusal("predict m.json without.csv")
    frame.assign(b=frame.b.where(frame.index != 4)).to_csv("gap.csv", index=False)
    assert "offset 'b' in row 5 of 'gap.csv' is missing" in refusal("predict m.json gap.csv")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("-p class_weight=5", "such as yes:5,no:1"),
        ("-p class_weight=S:5", "names 'S', but the classes are 'b', 's'"),
        ("-p class_weight=s:many", "class_weight['s'] must be a number"),
        ("--target a -p class_weight=balanced", "class_weight needs classes"),
        ("-p validation_fraction=2", "validation_fraction must be"),
        ("-p validation_fraction=0.2 --valid t.csv", "not both"),
        ("-p offset=b", "Use --offset b"),
    ],
)
def test_a_mistake_is_named(refusal, frame, flags, words):
    assert words in refusal(f"{TRAIN} {flags}")
