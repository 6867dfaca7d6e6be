import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.stats import ks_2samp

from hornbeam._report.statistics import (
    WeightedSample,
    chance_divergence,
    jensen_shannon,
    kolmogorov_smirnov,
)


def test_equal_weights_of_any_size_give_the_plain_test():
    random = np.random.default_rng(0)
    one, other = random.normal(size=400).round(1), random.normal(0.1, size=900).round(1)
    found = kolmogorov_smirnov(
        WeightedSample(one, np.full(400, 1e-5)), WeightedSample(other, np.full(900, 30.0))
    )
    assert found == pytest.approx(tuple(ks_2samp(one, other, method="asymp")))


@pytest.mark.parametrize("negative", [0, 0.15])
def test_samples_of_one_distribution_raise_false_alarms_at_the_stated_rate(negative):
    random = np.random.default_rng(0)

    def sample(count):
        signs = np.where(random.random(count) < negative, -1, 1)
        return WeightedSample(random.random(count), signs * random.exponential(size=count))

    p_values = np.array([kolmogorov_smirnov(sample(1500), sample(900))[1] for _ in range(400)])
    assert (p_values < 0.1).mean() == pytest.approx(0.1, abs=0.045)
    assert p_values.mean() == pytest.approx(0.5, abs=0.05)


def test_a_negative_row_cancels_a_positive_one():
    plain = WeightedSample(np.array([1, 3]), np.ones(2))
    signed = WeightedSample(np.array([1, 2, 2, 3]), np.array([1.0, 5, -5, 1]))
    assert kolmogorov_smirnov(plain, signed)[0] == 0
    assert signed.quantiles(np.array([0.4, 0.6])).tolist() == [1, 3]


def test_the_divergence_is_in_bits_and_chance_gives_what_is_stated():
    assert jensen_shannon(np.array([3.0, -1]), np.array([0.0, 8])) == pytest.approx(1)
    random, found = np.random.default_rng(0), []
    for _ in range(300):
        one, other = (
            WeightedSample(random.choice(10, n), random.exponential(size=n)) for n in (600, 3000)
        )
        shapes = np.bincount(*one), np.bincount(*other)
        assert jensen_shannon(*shapes) == pytest.approx(jensenshannon(*shapes, 2) ** 2)
        found.append(jensen_shannon(*shapes) / chance_divergence(one, other, 10))
    assert np.mean(found) == pytest.approx(1, abs=0.1)
