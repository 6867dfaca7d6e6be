"""One battery over every loss."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

from hornbeam._auto.losses import AbsoluteError, Logistic, Pinball, Softmax, SquaredError, Tweedie
from hornbeam._auto.targets import WeightedTarget

ORACLES = {
    SquaredError(): metrics.root_mean_squared_error,
    AbsoluteError(): metrics.mean_absolute_error,
    Pinball((0.8,)): lambda *both, **more: metrics.mean_pinball_loss(*both, alpha=0.8, **more),
    Tweedie(1): metrics.mean_poisson_deviance,
    Tweedie(1.4): lambda *both, **more: metrics.mean_tweedie_deviance(*both, power=1.4, **more),
    Tweedie(2): metrics.mean_gamma_deviance,
    Logistic(): metrics.log_loss,
    Softmax(3): metrics.log_loss,
}


@pytest.fixture(params=ORACLES, ids=repr)
def target(request):
    loss, random = request.param, np.random.default_rng(0)
    weights, offsets = random.uniform(0.5, 1.5, 200), random.normal(size=(200, 1))
    if loss.is_regression:
        return WeightedTarget(loss, random.gamma(2, size=(200, 1)), weights, offsets)
    classes = max(loss.outputs, 2)
    return WeightedTarget.of_classes(random.integers(classes, size=200), classes, weights, offsets)


@pytest.fixture
def margins(target):
    return np.random.default_rng(1).normal(size=(200, target.outputs))


def test_the_reported_loss_is_scikit_learns(target, margins):
    loss = target.loss
    expected = ORACLES[loss](target.labels, loss.means(margins), sample_weight=target.weights)
    assert loss.reported(target.score(margins), 1) == pytest.approx(expected)


def test_residuals_are_minus_the_gradient(target, margins):
    for output, step in enumerate(1e-6 * np.eye(target.outputs)):
        low, high = (target.loss.losses(target.outcomes, margins + each) for each in (-step, step))
        assert_allclose(target.residuals(margins)[:, output], (low - high) / 2e-6, atol=1e-5)


def test_no_other_intercept_is_better(target):
    best = target.offsets + target.intercept
    for step in np.vstack([np.eye(target.outputs), -np.eye(target.outputs)]):
        assert target.score(best + 0.02 * step) > target.score(best)


@pytest.mark.parametrize("loss", [each for each in ORACLES if each.is_regression], ids=repr)
def test_standardising_the_target_leaves_the_reported_loss(loss):
    random = np.random.default_rng(0)
    y, weights, offsets = 70 * random.gamma(2, size=50), np.ones(50), random.normal(size=(50, 1))
    target, scale = WeightedTarget.of_numbers(loss, y, weights, offsets)
    margins = random.normal(size=(50, 1))
    found = loss.reported(target.score(margins + target.offsets), scale.divisor(loss))
    assert found == pytest.approx(ORACLES[loss](y, loss.means(scale.unscaled(margins) + offsets)))
