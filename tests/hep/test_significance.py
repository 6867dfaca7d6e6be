import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import xlogy

from hornbeam import hep
from hornbeam.core import HornbeamError


@pytest.mark.parametrize(("s", "b"), [(5, 2), (50, 400), (230, 5000), (-20, 300)])
@pytest.mark.parametrize("uncertainty", [0.01, 0.05, 0.5])
def test_it_is_the_profile_likelihood_of_a_count_and_its_control_count(s, b, uncertainty):
    counts = np.array([s + b, uncertainty**-2])

    def deviance(scale):
        expected = scale * np.array([b, counts[1]])
        return 2 * (expected - counts + xlogy(counts, counts / expected)).sum()

    best = minimize_scalar(deviance, bounds=(0.1, 10), options={"xatol": 1e-10}).fun
    found = hep.asimov_significance(s, b, uncertainty)
    assert found == pytest.approx(np.sign(s) * np.sqrt(best), rel=1e-6)


@pytest.mark.parametrize("uncertainty", [0, 1e-12, 1e-7])
def test_a_vanishing_uncertainty_gives_the_plain_formula(uncertainty):
    s, b = np.array([0, 3, 200]), 40
    expected = np.sqrt(2 * ((s + b) * np.log(1 + s / b) - s))
    np.testing.assert_allclose(hep.asimov_significance(s, b, uncertainty), expected, rtol=1e-9)


def test_a_small_signal_is_measured_against_both_errors():
    assert hep.asimov_significance(1, 1e6, 0.001) == pytest.approx(1 / np.sqrt(2e6), rel=1e-4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((1, 0), "background 0"),
        (([1, 1], [3, -2]), "at index 1"),
        ((np.nan, 1), "finite"),
        (([1, 2], [1, 2, 3]), "shape"),
        (("many", 1), "signal must hold numbers"),
        ((1, 1, 5), "such as 0.05"),
        ((1, 1, "5%"), "such as 0.05"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(HornbeamError, match=cause):
        hep.asimov_significance(*arguments)
