import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

import hornbeam as hb
from hornbeam.core import XGBoostError

SMALL = {"n_estimators": 60, "max_depth": 3, "learning_rate": 0.2}


def events(rows, seed):
    """The signal peaks in the mass, which `proxy` follows. `shape` tells it apart at any mass."""
    random = np.random.default_rng(seed)
    y = np.arange(rows) % 2
    mass = np.where(y, random.normal(125, 8, rows), random.uniform(60, 200, rows))
    proxy, shape = mass + random.normal(0, 5, rows), random.normal(1.5 * y)
    return pd.DataFrame({"proxy": proxy, "mass": mass, "shape": shape}), y


def unevenness(model):
    """The range of the background's efficiency over five bins of mass, at a cut that keeps half."""
    frame, y = events(20_000, 1)
    scores = model.predict_proba(frame.drop(columns="mass"))[:, 1]
    passes = pd.Series(scores[y == 0] > np.median(scores[y == 0]))
    efficiencies = passes.groupby(pd.qcut(frame["mass"][y == 0].to_numpy(), 5)).mean()
    return np.ptp(efficiencies), roc_auc_score(y, scores)


@pytest.fixture(scope="module")
def flat():
    return hb.XGBClassifier(flat_in="mass", **SMALL).fit(*events(6000, 0))


def test_the_backgrounds_efficiency_stays_level_and_more_so_with_more_flatness(flat):
    spread, auc = unevenness(flat)
    assert spread < 0.25
    assert auc > 0.85  # What `shape` alone gives.
    weak = hb.XGBClassifier(flat_in="mass", flatness=1, **SMALL).fit(*events(6000, 0))
    assert unevenness(weak)[0] > 2 * spread


@pytest.mark.parametrize("more", [{}, {"scale_pos_weight": 2, "base_score": 0.3}], ids=str)
def test_no_flatness_gives_the_plain_model(more):
    frame, y = events(1000, 0)
    weights, options = 1 + np.arange(1000) % 3, SMALL | {"n_estimators": 5} | more
    model = hb.XGBClassifier(flat_in="mass", flatness=0, **options).fit(
        frame, y, sample_weight=weights
    )
    plain = hb.XGBClassifier(**options).fit(frame.drop(columns="mass"), y, sample_weight=weights)
    assert_allclose(model.predict_proba(frame), plain.predict_proba(frame), atol=1e-4)


def test_the_mass_is_no_feature_and_the_model_loads_in_xgboost(flat, tmp_path):
    frame = events(100, 1)[0].drop(columns="mass")
    assert flat.feature_names_in_.tolist() == ["proxy", "shape"]
    flat.save_model(tmp_path / "m.json")
    theirs = xgboost.XGBClassifier()
    theirs.load_model(tmp_path / "m.json")
    assert_allclose(theirs.predict_proba(frame), flat.predict_proba(frame), atol=1e-6)


def test_any_frame_and_any_threads_give_one_model(flat):
    frame, y = events(6000, 0)
    other = hb.XGBClassifier(flat_in="mass", n_jobs=1, **SMALL).fit(pl.from_pandas(frame), y)
    assert_array_equal(other.predict_proba(frame), flat.predict_proba(frame))


def test_it_goes_with_missing_masses_negative_weights_and_held_out_rows():
    frame, y = events(6000, 0)
    frame.loc[::7, "mass"] = -999
    options = {
        "negative_weights": "reweight",
        "validation_fraction": 0.1,
        "early_stopping_rounds": 99,
    }
    model = hb.XGBClassifier(flat_in="mass", missing=-999, **SMALL, **options)
    weights = np.where(np.arange(6000) % 11, 1, -1)
    model.fit(frame, y, sample_weight=weights, eval_set=[(frame, y)], verbose=False)
    assert unevenness(model)[0] < 0.4


@pytest.mark.parametrize(
    ("options", "change", "named"),
    [
        ({"flatness": 2}, lambda x, y: (x, y), "flatness needs flat_in"),
        ({"flat_in": "m"}, lambda x, y: (x, y), "a table with the column 'm'"),
        ({"flat_in": "mass"}, lambda x, y: (x.to_numpy(), y), "a table with the column"),
        ({"flat_in": np.ones(400)}, lambda x, y: (x, y), "the name of a column"),
        ({"flat_in": "mass", "flatness": -1}, lambda x, y: (x, y), "flatness"),
        ({"flat_in": "mass"}, lambda x, y: (x.assign(mass="a"), y), "must hold numbers"),
        ({"flat_in": "mass"}, lambda x, y: (x.assign(mass=1), y), "values that differ"),
        ({"flat_in": "mass"}, lambda x, y: (x, np.arange(400) % 3), "two classes"),
        ({"flat_in": "mass", "objective": lambda y, m: (m, m)}, lambda x, y: (x, y), "custom"),
    ],
)
def test_what_cannot_be_flattened_is_named(options, change, named):
    with pytest.raises(XGBoostError, match=named):
        hb.XGBClassifier(**options).fit(*change(*events(400, 0)))
