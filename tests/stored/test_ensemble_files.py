import numpy as np
import pytest
from numpy.testing import assert_allclose

import hornbeam
from tests.stored.make_ensemble_files import FOLDER, outputs_of


@pytest.mark.parametrize("name", ["counts.json", "classes.ubj", "folds.ubj"])
def test_an_ensemble_predicts_what_it_did(name):
    with np.load(FOLDER / "expected.npz") as expected:
        assert_allclose(outputs_of(hornbeam.load(FOLDER / name)), expected[name], rtol=1e-6)
