"""Stored reweighters and pickles still open. If one fails, mend the reader, never the file."""

import pickle
import pickletools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hornbeam
from hornbeam import hep
from tests.stored import make_report_files
from tests.stored.make_object_files import FOLDER, OUTPUTS


def assert_as_stored(name, opened):
    with np.load(FOLDER / "expected.npz") as expected:
        assert_allclose(OUTPUTS[name](opened), expected[name], rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_a_reweighter_gives_the_weights_that_it_did(suffix):
    assert_as_stored("reweighter", hep.Reweighter().load_model(FOLDER / f"reweighter.{suffix}"))


def test_a_kfold_model_in_json_predicts_what_it_did():
    assert_as_stored("folds", hornbeam.load(FOLDER / "folds.json"))


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_pickle_gives_what_it_did_and_names_no_private_module(name):
    opened = pickle.loads((FOLDER / f"{name}.pkl").read_bytes())
    assert_as_stored(name, opened)
    steps = pickletools.genops(pickle.dumps(opened, protocol=3))
    modules = [argument.split()[0] for step, argument, _ in steps if step.name == "GLOBAL"]
    assert not [each for each in modules if each.startswith("hornbeam") and "._" in each]


@pytest.mark.parametrize("release", ["0.1", "0.2"])
def test_a_pickled_report_shows_all_of_its_parts(release):
    report = pickle.loads((make_report_files.FOLDER / f"{release}.pkl").read_bytes())
    assert [text for text in make_report_files.TEXTS if text not in report.html] == []
