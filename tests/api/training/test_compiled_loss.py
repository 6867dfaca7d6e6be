"""A loss in plain Python, compiled into the kernel that computes gradients."""

import math
import pickle
import sys
from math import exp

import numpy as np
import pytest
import xgboost
from scipy.special import expit
from sklearn.base import clone

import hornbeam
from hornbeam._engine.maths import portable
from hornbeam.objective import CompiledLoss
from tests.models import assert_close, load
from tests.samples import generated, params_for, with_targets

pytestmark = pytest.mark.slow

BINARY = {"objective": "binary:logistic"}
SLOPE = 1.0


def sigmoid(x):
    return 1 / (1 + exp(-x))


@CompiledLoss
def logistic(margin, label):
    chance = sigmoid(margin)
    return chance - label, chance * (1 - chance)


def focal(margin, label, *, gamma=2):
    sign = 1 if label else -1
    right = expit(sign * margin)
    damping = (1 - right) ** gamma
    return sign * damping * (gamma * right * np.log(right) + right - 1), damping * right


def sloped(margin, label):
    return SLOPE * (margin - label), 1


def test_a_built_in_loss_written_out_gives_its_bytes_on_any_threads():
    table = generated("binary:logistic", rows=20_000, weighted=True)
    built_in = table.train(hornbeam, BINARY | {"base_score": 0.5}).save_raw()
    for threads in (1, 3):
        params = BINARY | {"nthread": threads, "base_score": 0.5}
        assert table.train(hornbeam, params, obj=logistic).save_raw() == built_in


def test_it_trains_as_the_interpreter_would_and_without_it():
    table, loss, calls = generated("binary:logistic", weighted=True), CompiledLoss(focal), []
    interpreted = table.fitted(hornbeam, BINARY, obj=lambda *arguments: loss(0, *arguments))
    sys.setprofile(lambda frame, *_: frame.f_code.co_name == "focal" and calls.append(frame))
    try:
        model = table.train(hornbeam, BINARY, obj=loss)
    finally:
        sys.setprofile(None)
    assert not calls
    assert_close(model.predict(table.matrix(hornbeam), output_margin=True), interpreted)
    assert_close(load(xgboost, model).predict(table.matrix(xgboost)), expit(interpreted))


def test_it_may_define_a_function_of_its_own():
    def nested(margin, label):
        def less_label(value):
            return value - label

        return less_label(margin), 1

    table = generated("binary:logistic")
    one, other = (table.train(hornbeam, {}, obj=CompiledLoss(each)) for each in (nested, sloped))
    assert one.save_raw() == other.save_raw()


def test_settings_reach_the_function():
    table = generated("binary:logistic")
    usual, other = (CompiledLoss(focal, **settings) for settings in ({}, {"gamma": 0.5}))
    compiled = table.fitted(hornbeam, obj=other)
    assert_close(compiled, table.fitted(hornbeam, obj=lambda *arguments: other(0, *arguments)))
    assert not np.allclose(compiled, table.fitted(hornbeam, obj=usual))
    assert repr(other) == "CompiledLoss(focal, gamma=0.5)"


def test_a_changed_global_is_never_served_stale(monkeypatch):
    table, loss, params = with_targets(), CompiledLoss(sloped), {"base_score": 0}
    before = table.fitted(hornbeam, params, 1, obj=loss)
    assert_close(before, table.fitted(hornbeam, params, 1))
    monkeypatch.setitem(globals(), "SLOPE", 2.0)
    assert_close(table.fitted(hornbeam, params, 1, obj=loss), 2 * before)


@pytest.mark.parametrize("loss", [logistic, CompiledLoss(focal, gamma=2)], ids=["decorated", "own"])
def test_an_estimator_keeps_it_through_clone_and_pickle(loss):
    table = generated("binary:logistic")
    model = hornbeam.XGBClassifier(objective=loss, n_estimators=5)
    twin = pickle.loads(pickle.dumps(clone(model)))
    assert twin.objective._loss() is loss._loss()  # It is compiled once.
    chances = twin.fit(table.values, table.label).predict_proba(table.values)[:, 1]
    assert_close(chances, expit(table.fitted(hornbeam, BINARY, obj=loss)))


EDGES = [-math.inf, -3.0, -1.0, -1e-20, 0.0, 5e-324, 1e-310, 0.3, 1.0, 2.0, 77.7, math.nan]


@pytest.mark.parametrize("name", ["exp", "log", "log1p"])
def test_the_portable_functions_agree_with_numpy(name):
    values = EDGES + [1e300, math.inf] * (name != "exp")
    with np.errstate(all="ignore"):
        ours = [getattr(portable, name)(np.float64(each)) for each in values]
        np.testing.assert_allclose(ours, getattr(np, name)(values), rtol=1e-14, atol=1e-300)


@pytest.mark.parametrize("exponent", [-3.0, -0.5, 0.0, 0.5, 1.0, 2.0])
def test_so_does_the_one_for_powers(exponent):
    bases = np.array([-3, -1, 0, 1e-9, 0.3, 1, 77.7, math.nan])
    with np.errstate(all="ignore"):
        ours = [portable.power(each, exponent) for each in bases]
        np.testing.assert_allclose(ours, bases**exponent, rtol=1e-13)


def raises(margin, label):
    raise ValueError


def recurs(margin, label):
    return recurs(margin, label)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda margin, label: margin - label, "must return two numbers"),
        (lambda margin, label: (float.fromhex("0x1"), 1), "cannot be compiled"),
        (lambda margin, label: (EDGES[0], 1), "EDGES has the type list"),
        (lambda margin, label: (math.log(margin - 9), 1), "gave a derivative that is NaN"),
        (lambda margin, label: raises(margin, label) or (0, 1), "<lambda>"),
        (recurs, "recursive"),
    ],
)
def test_a_fault_in_the_function_is_named(function, words):
    with pytest.raises(ValueError, match=words):
        generated().train(hornbeam, obj=CompiledLoss(function))


def test_a_wrong_call_is_refused_at_once():
    with pytest.raises(TypeError, match="focal must take a margin, a label and its settings"):
        CompiledLoss(focal, alpha=1)
    with pytest.raises(TypeError, match="gamma must be a number"):
        CompiledLoss(focal, gamma=[2])


def test_several_classes_are_refused():
    with pytest.raises(ValueError, match="one margin with one label"):
        generated("multi:softprob").train(hornbeam, params_for("multi:softprob"), obj=logistic)
