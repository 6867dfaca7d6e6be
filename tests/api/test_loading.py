"""`hornbeam.load` gives the right estimator for any model file."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam as hb

X = np.random.default_rng(0).normal(size=(60, 3)).astype(np.float32)
CLASSES = np.digitize(X[:, 0], [-0.5, 0.5])
FITS = {
    "XGBRegressor": {"y": X[:, 0]},
    "XGBClassifier": {"y": CLASSES},
    "XGBRanker": {"y": CLASSES, "qid": np.arange(60) // 10},
    "XGBRFRegressor": {"y": X[:, 0]},
    "XGBRFClassifier": {"y": CLASSES},
}


@pytest.mark.filterwarnings("ignore:.*XGBRF.*deprecated")
@pytest.mark.parametrize("library", [hb, xgboost])
@pytest.mark.parametrize("suffix", ["json", "ubj"])
@pytest.mark.parametrize("name", FITS)
def test_an_estimators_file_gives_its_class(name, suffix, library, tmp_path):
    saved = getattr(library, name)(n_estimators=3).fit(X, **FITS[name])
    saved.save_model(tmp_path / f"m.{suffix}")
    for source in (tmp_path / f"m.{suffix}", saved.get_booster().save_raw(suffix)):
        loaded = hb.load(source)
        assert type(loaded) is getattr(hb, name)
        assert_allclose(loaded.predict(X), saved.predict(X), atol=1e-6)


@pytest.mark.parametrize(
    ("params", "label", "kind"),
    [
        ({"objective": "binary:hinge", "base_score": 0.5}, CLASSES > 0, hb.XGBClassifier),
        ({"objective": "multi:softmax", "num_class": 3}, CLASSES, hb.XGBClassifier),
        ({"objective": "reg:logistic"}, CLASSES / 2, hb.XGBRegressor),
        ({"objective": "survival:cox"}, CLASSES + 1, hb.XGBRegressor),
        ({"booster": "gblinear"}, CLASSES, hb.XGBRegressor),
    ],
)
def test_a_boosters_file_goes_by_its_objective(params, label, kind):
    booster = hb.train(params, hb.DMatrix(X, label), 1)
    loaded = hb.load(booster.save_raw())
    assert type(loaded) is kind
    assert_array_equal(loaded.predict(X), booster.inplace_predict(X))


def test_the_estimator_that_saved_a_file_counts_before_its_objective(tmp_path):
    saved = hb.XGBRegressor(n_estimators=2, objective="binary:logistic").fit(X, CLASSES / 2)
    saved.save_model(tmp_path / "m.json")
    assert_array_equal(hb.load(tmp_path / "m.json").predict(X), saved.predict(X))


@pytest.mark.parametrize(
    "params", [{}, {"base_score": 0.5}, {"feature_types": ["c", "q"]}], ids=str
)
def test_a_loaded_estimator_fits_other_data_as_the_saved_one_does(params):
    table = pd.DataFrame({"shop": CLASSES, "week": np.arange(60) % 7})
    if "feature_types" not in params:
        table = table.astype({"shop": "category"})
    saved = hb.XGBRegressor(n_estimators=2, **params).fit(table, X[:, 0])
    loaded, other = hb.load(saved.get_booster().save_raw()), table[["week", "shop"]]
    for model in (saved, loaded):
        model.fit(other, X[:, 1] + 1)
    assert loaded.get_booster().save_raw() == saved.get_booster().save_raw()


def test_a_column_named_like_the_automatic_formats_key_is_only_a_column():
    matrix = hb.DMatrix(X, CLASSES, feature_names=["hornbeam_auto", "b", "c"])
    assert type(hb.load(hb.train({}, matrix, 1).save_raw())) is hb.XGBRegressor


class Trap:
    def __reduce__(self):
        return pytest.fail, ("The pickle was opened.",)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pickle.dumps(Trap()), "is a pickle"),
        (pickle.dumps(Trap(), protocol=0), "not a valid JSON or UBJSON model"),
        (b"", "it is empty"),
        (b"a,b\n1,2\n", "not a valid JSON or UBJSON model"),
        (json.dumps({"name": "x"}).encode(), "no entry 'learner'"),
        (json.dumps({"hornbeam_auto": 1}).encode(), "not a valid model of AutoClassifier"),
        (json.dumps({"hornbeam_auto": 99}).encode(), "from a newer hornbeam"),
    ],
)
def test_any_other_file_is_refused_by_name(content, cause, tmp_path):
    (tmp_path / "odd").write_bytes(content)
    with pytest.raises(hb.core.XGBoostError, match=f"odd' .*{cause}"):
        hb.load(tmp_path / "odd")


def test_an_absent_file_raises_what_a_booster_does(tmp_path):
    with pytest.raises(hb.core.XGBoostError, match=r"absent\.json") as caught:
        hb.load(tmp_path / "absent.json")
    assert isinstance(caught.value, FileNotFoundError)


def test_an_object_in_place_of_a_file_is_named():
    theirs = xgboost.XGBRegressor(n_estimators=1).fit(X, CLASSES)
    with pytest.raises(TypeError, match=r"not from a xgboost\.sklearn\.XGBRegressor"):
        hb.XGBRegressor().fit(X, CLASSES, xgb_model=theirs)
