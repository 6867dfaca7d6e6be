import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import hornbeam
from benchmarks import reweighting
from benchmarks.reweighting import distance, sample
from hornbeam import hep, higgs
from hornbeam.core import HornbeamError


def gaussians(count, seed=0):
    original, target = np.random.default_rng(seed).normal(size=(2, count, 2))
    target[:, 1] = 0.4 * target[:, 0] + 0.7 * target[:, 1]
    return original, 0.9 * target + 0.3


def frames(count=2000):
    return [pd.DataFrame(each, columns=["pt", "eta"]) for each in gaussians(count)]


def test_new_events_take_the_targets_shape_and_correlation_and_keep_their_yield():
    model = hep.Reweighter().fit(*gaussians(30_000))
    original, target = gaussians(30_000, seed=1)
    weights = model.predict_weights(original)
    assert distance(sample(original), sample(target)) > 0.12
    assert distance(sample(original, weights), sample(target)) < 0.02
    covariance = np.cov(original.T, aweights=weights)[0, 1]
    assert covariance == pytest.approx(np.cov(target.T)[0, 1], abs=0.06)
    assert weights.mean() == pytest.approx(1, abs=0.03)


def test_the_weights_are_the_ratio_of_the_densities():
    random = np.random.default_rng(0)
    original, target = random.choice(3, 9000), random.choice(3, 4000, p=[0.1, 0.3, 0.6])
    model = hep.Reweighter().fit(original, target)
    expected = (np.bincount(target) / 4000) / (np.bincount(original) / 9000)
    np.testing.assert_allclose(model.predict_weights([0, 1, 2]), expected, rtol=1e-3)
    assert model.yield_ratio_ == pytest.approx(4 / 9)


def test_both_samples_signed_weights_count_at_any_scale():
    random = np.random.default_rng(0)
    original, target = random.normal(size=(2, 20_000, 1))
    # The same values, which only the signs make differ.
    weights = np.where((original[:, 0] > 0) & (random.random(20_000) < 0.25), -1.0, 1.0)
    wanted = np.where((target[:, 0] < -0.5) & (random.random(20_000) < 0.25), -1.0, 1.0)
    found = (
        hep.Reweighter().fit(original, target, weights, wanted).predict_weights(original, weights)
    )
    assert distance(sample(original, weights), sample(target, wanted)) > 0.15
    assert distance(sample(original, found), sample(target, wanted)) < 0.015
    np.testing.assert_array_equal(np.sign(found), weights)
    assert found.sum() == pytest.approx(weights.sum())
    scaled = hep.Reweighter().fit(original, target, weights * 2.0**-60, wanted * 2.0**60)
    np.testing.assert_allclose(scaled.predict_weights(original, weights), found)


def test_columns_go_by_name_and_may_be_text_or_missing():
    original, target = frames()
    original["channel"] = np.resize(["mu", "e", "tau", "mu"], 2000)
    target["channel"] = np.resize(["tau", "e", "e", "mu"], 2000)
    original.loc[:199, "pt"] = target.loc[:599, "pt"] = np.nan
    model = hep.Reweighter().fit(original, pl.from_pandas(target.iloc[:, ::-1]))
    weights = model.predict_weights(original)
    assert np.average(original.channel == "e", weights=weights) == pytest.approx(0.5, abs=0.02)
    assert np.average(original.pt.isna(), weights=weights) == pytest.approx(0.3, abs=0.02)
    shuffled = original.iloc[:, ::-1].assign(event=1)
    np.testing.assert_array_equal(model.predict_weights(shuffled), weights)


def test_no_new_event_gets_more_than_any_fitted_one():
    original, target = gaussians(2000)
    model = hep.Reweighter().fit(original, target)
    grid = np.random.default_rng(0).uniform(-5, 5, (20_000, 2))
    assert model.predict_weights(grid).max() <= model.max_factor_
    assert model.predict_weights(original).max() == pytest.approx(model.max_factor_)


def test_a_target_that_the_original_does_not_cover_draws_a_warning():
    original, target = np.random.default_rng(0).normal(size=(2, 4000))
    with pytest.warns(UserWarning, match=r"[45]\d% of the target lies where the original has no"):
        hep.Reweighter().fit(original[original < 0], target)


def test_threads_do_not_change_the_weights():
    original, target = gaussians(40_000)
    one, two = (hep.Reweighter(5, n_jobs=n).fit(original, target) for n in (1, 2))
    np.testing.assert_array_equal(one.predict_weights(original), two.predict_weights(original))


@pytest.mark.parametrize(
    "change",
    [
        {"n_estimators": 3},
        {"learning_rate": 0.1},
        {"max_depth": 1},
        {"min_samples_leaf": 900},
        {"reg_lambda": 1},
        {"max_bin": 4},
    ],
)
def test_every_parameter_counts(change):
    original, target = gaussians(2000)
    usual, other = (hep.Reweighter(**each).fit(original, target) for each in ({}, change))
    assert not np.allclose(usual.predict_weights(original), other.predict_weights(original))


@pytest.mark.parametrize("name", ["r.json", "r.ubj"])
def test_a_saved_reweighter_gives_the_same_weights(tmp_path, name):
    original, target = frames()
    model = hep.Reweighter(7, max_depth=np.int64(3)).fit(original, target[:1000])
    model.save_model(tmp_path / name)
    for copy in (hep.Reweighter().load_model(tmp_path / name), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_weights(target), model.predict_weights(target))
        assert clone(copy).get_params() == model.get_params()
        assert copy.yield_ratio_ == 0.5
    assert b"hep._" not in pickle.dumps(model)


def test_a_file_that_is_no_reweighter_is_refused_and_changes_nothing(tmp_path):
    original, target = frames()
    model = hep.Reweighter(3).fit(original, target)
    before = model.predict_weights(original)
    model.save_model(tmp_path / "r.json")
    booster = hornbeam.Booster(model_file=tmp_path / "r.json")
    record = json.loads(booster.attr("hornbeam_reweighter"))
    faults = {
        "another kind of model": None,
        "Upgrade": json.dumps(record | {"format": 2}),
        "out of range": json.dumps(record | {"max_factor": -1}),
        "no entry": json.dumps(record | {"parameters": {}}),
    }
    for cause, text in faults.items():
        booster.set_attr(hornbeam_reweighter=text)
        with pytest.raises(HornbeamError, match=cause):
            model.load_model(booster.save_raw())
    with pytest.raises(HornbeamError, match="pickle"):
        model.load_model(pickle.dumps(model))
    np.testing.assert_array_equal(model.predict_weights(original), before)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda r, a, b: r.fit(a, b.rename(columns={"pt": "PT"})), "column 'PT', 'pt'"),
        (lambda r, a, b: r.fit(a, b.to_numpy()), "both as tables"),
        (lambda r, a, b: r.fit(a.to_numpy(), b.to_numpy()[:, :1]), "the same columns"),
        (lambda r, a, b: r.fit(a, b * np.inf), "holds inf.*batch 1 the target"),
        (lambda r, a, b: r.fit(a, b[:0]), "Both need events"),
        (lambda r, a, b: r.fit(a[:50], b[:50]), "two leaves"),
        (lambda r, a, b: r.fit(a, b, np.ones(3)), "original_weight must have one number"),
        (lambda r, a, b: r.fit(a, b, None, -np.ones(2000)), "target_weight sums to -2000"),
        (lambda r, a, b: r.fit(a, b, a.pt * np.nan), "row 1 is missing"),
        (lambda r, a, b: r.set_params(n_estimators=0).fit(a, b), "n_estimators"),
        (lambda r, a, b: r.set_params(reg_lambda=-1).fit(a, b), "lambda"),
        (lambda r, a, b: r.fit(a, b).predict_weights(a[["pt"]]), "eta"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(HornbeamError, match=cause):
        call(hep.Reweighter(2), *frames())


def test_it_must_be_fitted_first():
    with pytest.raises(NotFittedError):
        hep.Reweighter().predict_weights([[1.0]])


@pytest.mark.skipif(not reweighting.EVENTS.exists(), reason="needs ../shared/data")
def test_real_samples_close_out_of_fold():
    for name, original, target in reweighting.real_cases(higgs.load(reweighting.EVENTS)):
        found = reweighting.out_of_fold(hep.Reweighter, original, target)
        assert distance(found, target) < distance(original, target) / 3, name
