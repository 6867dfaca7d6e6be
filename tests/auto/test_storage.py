import copy
import json
import os
import pickle
import pickletools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hornbeam
from hornbeam import AutoClassifier, AutoRegressor
from hornbeam.core import XGBoostError


@pytest.mark.parametrize("name", ["m.json", "m.ubj"])
def test_a_saved_model_is_the_same_model(model, fresh, outputs, tmp_path, name):
    model.save_model(tmp_path / name)
    loaded = type(model)().load_model(tmp_path / name)
    assert_array_equal(outputs(loaded, fresh[0]), outputs(model, fresh[0]))
    assert_array_equal(loaded.predict(fresh[0]), model.predict(fresh[0]), strict=True)
    loaded.save_model(tmp_path / f"again-{name}")
    assert (tmp_path / f"again-{name}").read_bytes() == (tmp_path / name).read_bytes()


def test_a_pickle_names_only_the_public_class(regressor, fresh):
    content = pickle.dumps(regressor, protocol=3)
    named = [text for step, text, _ in pickletools.genops(content) if step.name == "GLOBAL"]
    assert named == ["hornbeam.auto AutoRegressor"]
    loaded = pickle.loads(content)
    assert loaded.get_params() == regressor.get_params()
    assert_array_equal(loaded.predict_interval(fresh[0]), regressor.predict_interval(fresh[0]))


def test_a_failed_save_leaves_the_old_file(regressor, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "m.ubj").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        regressor.save_model(tmp_path / "m.ubj")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


def test_the_wrong_class_says_which_is_right(regressor, tmp_path):
    regressor.save_model(tmp_path / "auto.ubj")
    hornbeam.XGBRegressor(n_estimators=1).fit([[0], [1]], [0, 1]).save_model(tmp_path / "one.ubj")
    with pytest.raises(XGBoostError, match="is a model of AutoRegressor"):
        AutoClassifier().load_model(tmp_path / "auto.ubj")
    with pytest.raises(XGBoostError, match="load it with AutoClassifier or AutoRegressor"):
        hornbeam.Booster(model_file=tmp_path / "auto.ubj")
    with pytest.raises(XGBoostError, match="a single booster"):
        AutoRegressor().load_model(tmp_path / "one.ubj")


@pytest.fixture
def document(regressor, tmp_path):
    """With one fold of one tree for each member, so that it loads quickly."""
    regressor.save_model(tmp_path / "m.json")
    document = json.loads((tmp_path / "m.json").read_text())
    for member in (*document["members"], document["spread"]):
        booster = hornbeam.Booster(model_file=member["boosters"][0].encode())
        member["boosters"] = [booster[:1].save_raw("json").decode()]
    for each in document["statistics"]:
        each["tables"] = each["tables"][: len(each["tables"]) // each["shape"][0]]
        each["shape"][0] = 1
    return document | {"description": json.loads(document["description"])}


def load(document, path):
    path.write_text(json.dumps(document | {"description": json.dumps(document["description"])}))
    return AutoRegressor().load_model(path)


def test_a_newer_format_says_so(document, tmp_path):
    with pytest.raises(XGBoostError, match=r"format 3, from a newer hornbeam.*Upgrade"):
        load(document | {"hornbeam_auto": 3}, tmp_path / "m.json")


def places(item, path=()):
    """The path of every part, but only of the first item of each list."""
    parts = item.items() if isinstance(item, dict) else ()
    for key, part in [(0, item[0])] if item and isinstance(item, list) else parts:
        yield (*path, key)
        yield from places(part, (*path, key))


@pytest.mark.filterwarnings("ignore:Column .* has categories")
def test_any_damaged_part_is_refused_or_does_no_harm(document, fresh, tmp_path):
    refused, paths = 0, list(places(document))
    for *path, last in paths:
        for damage in (None, -1, 10**9, float("nan"), "x", []):
            holder = damaged = copy.deepcopy(document)
            for key in path:
                holder = holder[key]
            holder[last] = damage
            try:
                predictions = load(damaged, tmp_path / "m.json").predict(fresh[0][:20])
            except XGBoostError:
                refused += 1
            else:
                assert np.isfinite(predictions).all(), (path, last, damage)
    assert refused > 4 * len(paths)


def test_a_cut_file_is_refused_and_leaves_the_model(regressor, fresh, tmp_path):
    regressor.save_model(path := tmp_path / "m.ubj")
    model = AutoRegressor().load_model(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(XGBoostError, match=r"m\.ubj' is not a valid model of Auto"):
        model.load_model(path)
    assert_array_equal(model.predict(fresh[0]), regressor.predict(fresh[0]))
