"""XGBoost's JSON and UBJSON, written by either library and read by the other."""

import json

import numpy as np
import pytest
import xgboost

import hornbeam
from tests.models import assert_close, document, load, trees
from tests.samples import Table, generated, params_for

both_ways = pytest.mark.parametrize(
    ("writer", "reader"), [(hornbeam, xgboost), (xgboost, hornbeam)], ids=["ours", "theirs"]
)
both_formats = pytest.mark.parametrize("suffix", ["json", "ubj"])


@both_ways
@both_formats
@pytest.mark.parametrize(
    "params",
    [
        {"objective": "reg:squarederror"},
        {"objective": "reg:squarederror", "tree_method": "exact", "gamma": 3},
        {"objective": "reg:logistic", "grow_policy": "lossguide", "max_leaves": 9},
        {"objective": "binary:logistic", "scale_pos_weight": 3},
        {"objective": "binary:logitraw", "base_score": 0.2},
        params_for("multi:softmax"),
        params_for("multi:softprob"),
    ],
    ids=str,
)
def test_the_other_library_predicts_the_same_from_a_file(writer, reader, suffix, params, tmp_path):
    model = generated(params["objective"], missing=0.2, weighted=True).train(writer, params)
    model.save_model(tmp_path / f"m.{suffix}")
    loaded = reader.Booster({"nthread": 1}, model_file=tmp_path / f"m.{suffix}")
    fresh = Table(1.5 * generated(missing=0.2, seed=1).values)
    for options in ({}, {"output_margin": True}, {"iteration_range": (1, 3)}):
        expected = model.predict(fresh.matrix(writer), **options)
        assert_close(loaded.predict(fresh.matrix(reader), **options), expected, 1e-6)


@both_ways
@both_formats
def test_names_types_and_attributes_carry_over(writer, reader, suffix):
    names = ["größe", "名前", 'a "b"', "back\\slash", "tab\there", "plain"]
    table = generated().changed(feature_names=names, feature_types=["float", "int"] * 3)
    model = table.train(writer)
    model.set_attr(note="naïve\nlines", best_iteration="3")
    loaded = load(reader, model, suffix)
    assert loaded.feature_names == names
    assert loaded.feature_types == ["float", "int"] * 3
    assert (loaded.attr("note"), loaded.best_iteration) == ("naïve\nlines", 3)


@both_ways
@pytest.mark.parametrize("objective", ["binary:logistic", "multi:softprob"])
def test_the_other_library_continues_the_training(writer, reader, objective):
    table = generated(objective, levels=40, weighted=True)
    params = params_for(objective) | {"max_depth": 3}
    started = table.train(writer, params, 2).save_raw()
    assert_close(table.fitted(reader, params, 3, xgb_model=started), table.fitted(writer, params))


@both_ways
@both_formats
@pytest.mark.parametrize("method", ["exact", "hist"])
def test_thresholds_between_neighbouring_floats_survive(writer, reader, suffix, method):
    column = np.float32(1e-3) + np.arange(8, dtype=np.float32) * np.spacing(np.float32(1e-3))
    table = Table(column[:, None], label=np.arange(8) ** 2)
    model = table.train(writer, {"tree_method": method, "lambda": 0, "eta": 1}, 1)
    loaded = load(reader, model, suffix)
    assert_close(loaded.predict(table.matrix(reader)), model.predict(table.matrix(writer)), 1e-6)


@both_ways
@both_formats
def test_a_model_without_trees_carries_over(writer, reader, suffix):
    table = generated()
    loaded = load(reader, table.train(writer, {"base_score": 3}, 0), suffix)
    assert loaded.predict(table.matrix(reader)).tolist() == [3] * 600


@both_formats
def test_saving_a_loaded_model_gives_the_same_bytes(suffix):
    model = generated("multi:softprob", missing=0.2).train(hornbeam, params_for("multi:softprob"))
    assert load(hornbeam, model, suffix).save_raw() == model.save_raw()


@both_formats
def test_a_pruned_model_comes_back_to_xgboost_unchanged(suffix):
    model = generated().train(xgboost, {"tree_method": "exact", "gamma": 3})
    assert any(tree["tree_param"]["num_deleted"] != "0" for tree in trees(model))
    returned = load(xgboost, load(hornbeam, model, suffix), suffix)
    assert returned.get_dump(with_stats=True) == model.get_dump(with_stats=True)


def keys_of(value, above=()):
    if isinstance(value, list):
        return set().union(*(keys_of(item, above) for item in value))
    if isinstance(value, dict):
        return {above}.union(*(keys_of(item, (*above, key)) for key, item in value.items()))
    return {above}


def test_the_file_adds_only_a_versioned_attribute_to_xgboosts():
    ours, theirs = (document(generated().train(library)) for library in (hornbeam, xgboost))
    assert keys_of(ours) ^ keys_of(theirs) == {("learner", "attributes", "hornbeam")}
    notes = json.loads(ours["learner"]["attributes"]["hornbeam"])
    assert notes == {"format": 1, "parameters": {}, "zeros": "values"}


def test_the_file_holds_nothing_on_threads_device_or_time():
    params = {"nthread": 3, "device": "cpu", "verbosity": 0}
    saved = generated().train(hornbeam, params).save_raw("json")
    assert saved == generated().train(hornbeam).save_raw("json")
    assert [
        word for word in (b"thread", b"device", b"cpu", b"time", b"date") if word in saved
    ] == []


def test_the_added_attribute_is_hidden_and_reserved():
    model = generated().train(hornbeam)
    model.set_attr(mine="kept")
    for each in (model, load(hornbeam, model), load(hornbeam, load(xgboost, model))):
        assert each.attributes() == {"mine": "kept"}
        assert each.attr("hornbeam") is None
    with pytest.raises(ValueError, match="reserved"):
        model.set_attr(hornbeam="overwritten")


def test_a_newer_format_asks_for_an_upgrade():
    saved = document(generated().train(hornbeam))
    saved["learner"]["attributes"]["hornbeam"] = json.dumps({"format": 1000})
    with pytest.raises(ValueError, match="Upgrade hornbeam"):
        hornbeam.Booster(model_file=bytearray(json.dumps(saved).encode()))


@both_formats
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.999])
def test_a_truncated_file_is_named_and_the_booster_keeps_its_model(suffix, share, tmp_path):
    model, path = generated().train(hornbeam), tmp_path / f"cut.{suffix}"
    saved = model.save_raw(suffix)
    path.write_bytes(saved[: int(share * len(saved))])
    with pytest.raises(ValueError, match=rf"cut\.{suffix}"):
        model.load_model(path)
    assert model.save_raw(suffix) == saved
