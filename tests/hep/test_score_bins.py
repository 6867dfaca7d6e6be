import json

import numpy as np
import pyhf
import pytest

from hornbeam import hep
from hornbeam.core import HornbeamError

# pyhf's own use of jsonschema.
pytestmark = pytest.mark.filterwarnings("ignore:jsonschema.RefResolver:DeprecationWarning")


def events(count=20_000, seed=0, negative=0.15, signal_scale=0.01):
    random = np.random.default_rng(seed)
    labels = random.random(count) < 0.3
    signs = np.where(random.random(count) < negative, -1, 1)
    weights = signs * random.lognormal(0, 0.5, count) * np.where(labels, signal_scale, 1)
    return random.normal(2.0 * labels), labels, weights


def pyhf_significance(specification):
    workspace = pyhf.Workspace(json.loads(json.dumps(specification, allow_nan=False)))
    model = workspace.model()
    config = model.config
    settings = config.suggested_init(), config.suggested_bounds(), config.suggested_fixed()
    return float(pyhf.infer.test_statistics.q0(0, workspace.data(model), model, *settings)) ** 0.5


@pytest.mark.parametrize("negative", [0, 0.3])
@pytest.mark.parametrize("max_error", [0.05, 0.1, 0.3])
@pytest.mark.parametrize("decimals", [0, 8])
def test_every_bin_keeps_its_error_under_the_limit(negative, max_error, decimals):
    for seed in range(5):
        scores, labels, weights = events(seed=seed, negative=negative)
        scores = scores.round(decimals).astype(np.float32)
        bins = hep.score_bins(scores, labels, weights, max_error=max_error)
        signal, background, variance = (
            np.histogram(scores, bins.edges, weights=each)[0]
            for each in (weights * labels, weights * ~labels, weights**2 * ~labels)
        )
        np.testing.assert_allclose(bins.signal, signal)
        np.testing.assert_allclose(bins.background, background)
        np.testing.assert_allclose(bins.background_error**2, variance)
        assert (np.sqrt(variance) <= max_error * background).all()
        assert background.sum() == pytest.approx(weights[~labels].sum())
        assert 2 <= len(signal) <= 10


def test_with_ample_background_the_bins_share_the_signal_equally():
    labels = np.arange(4000) % 2
    bins = hep.score_bins(np.arange(4000), labels, np.where(labels, 0.1, 1), max_bins=8)
    np.testing.assert_allclose(bins.signal, 25)
    assert list(bins.to_frame())[:4] == ["low", "high", "signal", "background"]


def test_the_bins_do_not_depend_on_the_order_of_events_or_the_scale_of_a_class():
    scores, labels, weights = events()
    scaled = weights * np.where(labels, 1e-6, 1e3)
    other = hep.score_bins(scores[::-1], labels[::-1], scaled[::-1])
    np.testing.assert_array_equal(other.edges, hep.score_bins(scores, labels, weights).edges)


def test_one_score_makes_one_bin():
    assert hep.score_bins(np.zeros(400), np.arange(400) % 2).background.tolist() == [200]


def test_a_cut_is_a_counting_experiment():
    scores, labels, weights = events()
    counted = hep.ScoreBins.from_edges([1.5, np.inf], scores, labels, weights)
    s, b = (weights[(scores >= 1.5) & members].sum() for members in (labels, ~labels))
    for uncertainty, tolerance in ((0, 1e-9), (0.05, 0.02)):
        found = counted.significance(uncertainty, simulation_error=False)
        assert found == pytest.approx(hep.asimov_significance(s, b, uncertainty), rel=tolerance)


@pytest.mark.parametrize("signal_scale", [0.003, 0.02, 0.3])
@pytest.mark.parametrize("uncertainty", [0, 0.05, 0.5])
@pytest.mark.parametrize("simulation_error", [True, False])
def test_pyhf_confirms_the_significance(signal_scale, uncertainty, simulation_error):
    bins = hep.score_bins(*events(signal_scale=signal_scale))
    expected = pyhf_significance(bins.workspace(uncertainty, simulation_error=simulation_error))
    found = bins.significance(uncertainty, simulation_error=simulation_error)
    assert found == pytest.approx(expected, rel=0.002)


@pytest.mark.parametrize(("error", "uncertainty"), [(0.001, 0.05), (0.5, 0)])
def test_pyhfs_ranges_do_not_cut_short_the_fit_of_a_large_signal(error, uncertainty):
    bins = hep.ScoreBins([0, 1], [600], [1], [1], [error])
    expected = pyhf_significance(bins.workspace(uncertainty))
    assert bins.significance(uncertainty) == pytest.approx(expected, rel=0.002)


def test_categories_combine_in_pyhf():
    parts = [hep.score_bins(*events(seed=seed), max_bins=3) for seed in (0, 1)]
    first, second = (
        pyhf.Workspace(each.workspace(channel=f"c{i}")) for i, each in enumerate(parts)
    )
    both = pyhf_significance(pyhf.Workspace.combine(first, second, join="outer"))
    assert both == pytest.approx(np.hypot(*(each.significance() for each in parts)), rel=0.002)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda x, y, w: hep.score_bins(x, y, w, max_error=0.01), "whole background"),
        (lambda x, y, w: hep.score_bins(x, y, w, max_error=10), "max_error must be a fraction"),
        (lambda x, y, w: hep.score_bins(x, y, w, max_bins=0), "max_bins"),
        (lambda x, y, w: hep.score_bins(np.c_[x, x], y, w), r"shape is \(900, 2\)"),
        (lambda x, y, w: hep.score_bins(x * np.nan, y, w), "scores in row 1"),
        (lambda x, y, w: hep.score_bins(x, np.where(y, "s", "b"), w), "labels == 's'"),
        (lambda x, y, w: hep.score_bins(y, x, w), "label in row 1"),
        (lambda x, y, w: hep.score_bins([], []), "for each event"),
        (lambda x, y, w: hep.score_bins(x, y & False, w), "signal sum to 0"),
        (lambda x, y, w: hep.score_bins(x, y, w[1:]), "sample_weight"),
        (lambda x, y, w: hep.ScoreBins.from_edges([1, 0], x, y, w), "rising order"),
        (lambda x, y, w: hep.ScoreBins.from_edges([0, 9, 10], x, y, w).workspace(), "index 1"),
        (lambda x, y, w: hep.score_bins(x, y, w).significance(5), "such as 0.05"),
        (lambda x, y, w: hep.ScoreBins([0, 1], [1, 2], [1], [1], [1]), "signal must have"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(HornbeamError, match=cause):
        call(*events(900))
