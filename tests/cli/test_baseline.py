"""`train` says when a constant would score better than its model."""

import re

import numpy as np
import pandas as pd
import pytest

from tests.auto.conftest import _few_rounds  # noqa: F401

TRAIN = "train t.csv --target y --model m.json"
WARNING = (
    r"warning: the model scores worse than a constant prediction: (\S+) is \S+ against ([\d.]+\d)"
)
TASKS = {
    "regression": (lambda a: a * 50 + 1000, ""),
    "binary": (lambda a: a > 0, "-p eval_metric=auc"),
    "classes": (lambda a: np.digitize(a, [-0.5, 0.5]), ""),
    "counts": (lambda a: np.exp(a).round(), "-p objective=count:poisson --offset b"),
    "survival": (lambda a: np.exp(a + 6), "-p objective=survival:aft"),
    "ranking": (lambda a: np.digitize(a, [-0.5, 0.5]), "--group query"),
    "linear": (lambda a: a, "-p booster=gblinear -p learning_rate=0.5"),
    "auto": (lambda a: a, "--auto"),
    "auto classes": (lambda a: a > 0, "--auto"),
}


def save(frame, target):
    """A training file, and a validation file in which the target is reversed."""
    frame = frame.assign(b=frame.b / 10, query=np.arange(200) // 20)
    frame.assign(y=target(frame.a)).to_csv("t.csv", index=False)
    frame.assign(y=target(-frame.a)).to_csv("v.csv", index=False)


@pytest.mark.parametrize("task", TASKS)
def test_only_a_model_that_a_constant_beats_gets_the_warning(run, frame, task):
    target, flags = TASKS[task]
    save(frame, target)
    if "--auto" not in flags:
        flags += " --rounds 20"
    assert "constant" not in run(f"{TRAIN} {flags} --valid t.csv").err
    [(name, _)] = re.findall(WARNING, run(f"{TRAIN} {flags} --valid v.csv").err)
    assert name.startswith("valid-")


@pytest.mark.parametrize("flags", ["--rounds 5 -p base_score=0", "--auto"])
def test_the_constant_is_the_best_one_for_the_training_rows(run, frame, flags):
    save(frame, lambda a: a + 3)
    [(_, constant)] = re.findall(WARNING, run(f"{TRAIN} {flags} --valid v.csv").err)
    errors = pd.read_csv("v.csv").y - pd.read_csv("t.csv").y.mean()
    assert float(constant) == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-4)


def test_overfitting_shows_on_held_out_rows_and_comes_with_advice(run, frame):
    save(frame, lambda a: np.random.default_rng(1).normal(size=200))
    assert "early_stopping_rounds" in run(f"{TRAIN} -p validation_fraction=0.3").err
