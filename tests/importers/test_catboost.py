"""CatBoost's JSON models predict as they do in CatBoost, which stored the expected values."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam as hb
from tests.stored.make_catboost_files import FOLDER, NAMES

with np.load(FOLDER / "1.2.npz") as archive:
    STORED = dict(archive)
CLASSIFIERS = [key.removesuffix(".proba") for key in STORED if key.endswith(".proba")]
REFUSED = {
    "uncertainty": "loss 'RMSEWithUncertainty'",
    "categories": r"feature\(s\) 'rooms'",
    "quantiles": r"quantiles \[0.55, 0.5\].* ascending",
}
OTHERS = sorted({key.partition(".")[0] for key in STORED} - {*CLASSIFIERS, *REFUSED, "cox"})


def load(name):
    return hb.load(STORED[f"{name}.json"].tobytes())


def rows(name):
    return pd.DataFrame(STORED[f"{name}.rows"], columns=NAMES)


@pytest.mark.parametrize("name", OTHERS)
def test_a_regressor_or_a_ranker_predicts_the_same(name):
    model = load(name)
    assert type(model) is (hb.XGBRanker if name == "ranker" else hb.XGBRegressor)
    assert hasattr(model, "feature_names_in_") == (name != "unnamed")
    assert_allclose(model.predict(rows(name)), STORED[f"{name}.predict"], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_classifier_has_the_same_probabilities_and_labels(name):
    model = load(name)
    assert_allclose(model.predict_proba(rows(name)), STORED[f"{name}.proba"], atol=1e-6)
    assert_array_equal(model.predict(rows(name)), STORED[f"{name}.predict"].squeeze())


def test_shap_values_are_catboosts():
    values, bias = hb.interpret.shap_values(load("rmse"), rows("rmse"))
    assert_allclose(np.column_stack([values, bias]), STORED["rmse.shap"], atol=1e-4)


def test_it_has_importances_and_saves_in_our_format(tmp_path):
    model = load("classes")
    assert model.feature_importances_.min() > 0
    model.save_model(tmp_path / "m.json")
    again = hb.load(tmp_path / "m.json")
    assert_array_equal(again.predict(rows("classes")), model.predict(rows("classes")))


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_held_is_refused_by_name(name):
    with pytest.raises(hb.core.XGBoostError, match=f"is a CatBoost model with .*{REFUSED[name]}"):
        load(name)


def test_the_binary_format_is_recognised():
    with pytest.raises(hb.core.XGBoostError, match=r"CatBoost model in its binary.*format='json'"):
        hb.load(STORED["rmse.cbm"].tobytes())


def edited(name, change):
    document = json.loads(STORED[f"{name}.json"].tobytes())
    change(document)
    return json.dumps(document).encode()


def with_loss(name, loss, **params):
    """A stored model under another loss, which leaves CatBoost's raw predictions as they are."""

    def change(document):
        document["model_info"]["params"]["loss_function"] = {"type": loss, "params": params}

    with pytest.warns(UserWarning, match=f"has the loss {loss}, so it predicts"):
        return hb.load(edited(name, change))


def objective_of(model):
    return json.loads(model.get_booster().save_config())["learner"]["objective"]


@pytest.mark.parametrize(
    ("loss", "objective", "link"),
    [
        ("Cox", "survival:cox", np.exp),
        ("SurvivalAft", "survival:aft", np.exp),
        ("LogLinQuantile", "reg:quantileerror", np.array),
    ],
)
def test_a_loss_on_logarithms_keeps_its_task_and_its_margins(loss, objective, link):
    model, margins = with_loss("cox", loss), STORED["cox.predict"]
    assert model.objective == objective
    assert_allclose(model.predict(rows("cox"), output_margin=True), margins, atol=1e-6)
    assert_allclose(model.predict(rows("cox")), link(margins), atol=1e-5)


def test_a_model_of_times_keeps_its_distribution():
    noise = objective_of(with_loss("cox", "SurvivalAft", dist="Extreme", scale="2"))
    assert list(noise["aft_loss_param"].values()) == ["extreme", "2"]


def test_several_quantiles_keep_their_levels_and_never_cross():
    model, X = with_loss("quantiles", "MultiQuantile", alpha="0.25,0.5"), rows("quantiles")
    crossing = STORED["quantiles.predict"]
    assert json.loads(objective_of(model)["quantile_loss_param"]["quantile_alpha"]) == [0.25, 0.5]
    assert_allclose(model.predict(X, output_margin=True), crossing, atol=1e-6)
    assert_allclose(model.predict(X), np.sort(crossing), atol=1e-6)


def test_one_model_for_each_class_has_the_likeliest_as_its_argmax():
    chances = with_loss("classes", "MultiClassOneVsAll").predict_proba(rows("classes"))
    assert_array_equal(chances.argmax(axis=1), STORED["classes.proba"].argmax(axis=1))


def test_another_threshold_between_the_classes_is_warned_of():
    def change(document):
        document["model_info"]["binclass_probability_threshold"] = "0.3"

    with pytest.warns(UserWarning, match="parts its classes at 0.3"):
        hb.load(edited("binary", change))


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model["oblivious_trees"][1]["leaf_values"].pop(),
        lambda model: model["oblivious_trees"][1]["splits"][0].update(float_feature_index=3),
        lambda model: model["oblivious_trees"][1]["splits"][0].update(float_feature_index=-1),
        lambda model: model["oblivious_trees"][1]["splits"][0].update(border=None),
        lambda model: model["model_info"]["class_params"].update(class_names=[3, 3, 3]),
        lambda model: model.update(scale_and_bias=[1e300, [0, 0, 0]]),
        lambda model: model.pop("scale_and_bias"),
    ],
)
def test_a_damaged_model_is_refused(change):
    with pytest.raises(hb.core.XGBoostError, match="is not a valid CatBoost model"):
        hb.load(edited("classes", change))
