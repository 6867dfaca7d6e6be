import copy
import json
import os
import pickle
import pickletools
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hornbeam
from hornbeam import AutoClassifier, AutoRegressor
from hornbeam._auto import boosting, portfolio, search
from hornbeam._auto.formulas import Formula
from hornbeam._auto.target_encoding import TargetEncoding
from hornbeam.core import XGBoostError
from tests.auto.conftest import sales, with_notes
from tests.stored.make_golden_files import GOLDEN, raw_frame_of
from tests.stored.make_golden_files import table as golden_table

pytestmark = pytest.mark.slow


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


def test_a_loaded_model_has_its_public_module_in_a_fresh_process():
    script = "import hornbeam, sys; assert hornbeam.load(sys.argv[1]).__module__ == 'hornbeam.auto'"
    subprocess.run([sys.executable, "-c", script, GOLDEN / "0.1/auto-classifier.ubj"], check=True)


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


@pytest.fixture(scope="module")
def full_model():
    """A small model with every kind of part, whatever their weights would be."""
    frame, amount = with_notes(*sales(80, 0))
    frame = frame.assign(other=np.arange(80) % 17, day=frame["day"].ffill().bfill())
    amount = amount + 0.05 * (frame["day"] - frame["day"].min()).dt.days
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "blend", lambda *each: np.full(len(each[2]), 1 / len(each[2])))
        patch.setattr(search, "find_formulas", lambda *_: [Formula("/", (0, 2))])
        patch.setattr(search, "find_crosses", lambda *_: [(1, 3)])
        patch.setattr(boosting, "_STEP", 1)
        quick = portfolio.EFFORTS["default"]._replace(most_rounds=1, refits=1)
        patch.setitem(portfolio.EFFORTS, "default", quick)
        model = AutoRegressor(time="day").fit(frame, amount)
    ensemble = model._model.ensemble
    assert all([ensemble.trend, ensemble.kernels, ensemble.additive, ensemble.encoder.word_scores])
    assert {type(each) for each in ensemble.derived} == {Formula, TargetEncoding}
    return model, frame


@pytest.mark.parametrize("name", ["m.json", "m.ubj"])
def test_every_kind_of_part_is_saved(full_model, tmp_path, name):
    model, frame = full_model
    model.save_model(tmp_path / name)
    loaded = hornbeam.load(tmp_path / name)
    assert_array_equal(loaded.predict_interval(frame), model.predict_interval(frame))
    assert_array_equal(loaded.shap_values(frame)[0], model.shap_values(frame)[0])
    assert loaded.summary().equals(model.summary())


def test_a_background_is_refused(full_model):
    model, frame = full_model
    with pytest.raises(ValueError, match="automatic estimator takes no X_background"):
        model.shap_values(frame, X_background=frame)


def test_a_small_table_has_a_small_file(model):
    assert len(pickle.dumps(model)) < 250_000


def document_in(path):
    document = json.loads(path.read_text())
    return document | {"description": json.loads(document["description"])}


@pytest.fixture
def document(full_model, tmp_path):
    full_model[0].save_model(tmp_path / "m.json")
    return document_in(tmp_path / "m.json")


def load(document, path):
    path.write_text(json.dumps(document | {"description": json.dumps(document["description"])}))
    return AutoRegressor().load_model(path)


def test_a_newer_format_says_so(document, tmp_path):
    with pytest.raises(XGBoostError, match=r"format 4, from a newer hornbeam.*Upgrade"):
        load(document | {"hornbeam_auto": 4}, tmp_path / "m.json")


def places(item, path=()):
    """The path of every part, but only of the first item of each list."""
    parts = item.items() if isinstance(item, dict) else ()
    for key, part in [(0, item[0])] if item and isinstance(item, list) else parts:
        yield (*path, key)
        yield from places(part, (*path, key))


def replaced(item, path, new):
    if not path:
        return new
    item = copy.copy(item)
    item[path[0]] = replaced(item[path[0]], path[1:], new)
    return item


@pytest.mark.filterwarnings("ignore:Column .* has (categories|dates)")
@pytest.mark.parametrize("release", ["this", "0.1"])
def test_any_damaged_part_is_refused_or_does_no_harm(release, document, full_model, tmp_path):
    frame = full_model[1][:20]
    if release == "0.1":
        document, frame = (
            document_in(GOLDEN / "0.1/auto-regressor.json"),
            raw_frame_of(golden_table()[0]),
        )
    else:
        document["forests"] = document["forests"][:1]
    refused, paths = 0, list(places(document))
    for *path, last in paths:
        for damage in (None, -1, 10**9, float("nan"), "x", []):
            damaged = replaced(document, [*path, last], damage)
            try:
                predictions = load(damaged, tmp_path / "m.json").predict(frame)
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
