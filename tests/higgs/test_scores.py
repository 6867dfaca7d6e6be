import math

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from hornbeam import higgs
from hornbeam.core import HornbeamError
from hornbeam.higgs import _layout
from hornbeam.higgs._scores import auc_gain


def sample(count, seed=0):
    random = np.random.default_rng(seed)
    signal = random.random(count) < 0.3
    weights = random.exponential(size=count) * np.where(signal, 0.01, 2)
    events = pd.DataFrame({"Label": np.where(signal, "s", "b"), "Weight": weights})
    return events.assign(EventId=7 * np.arange(count)), random.normal(size=count) + 1.2 * signal


def challenge_ams(events, selected):
    s, b = (
        total
        * events.Weight[selected & (events.Label == name)].sum()
        / events.Weight[events.Label == name].sum()
        for name, total in (("s", 691.9886), ("b", 410_999.8473))
    )
    return math.sqrt(2 * ((s + b + 10) * math.log(1 + s / (b + 10)) - s))


def test_ams_is_the_challenges_formula():
    assert higgs.ams(10, 0) == pytest.approx(math.sqrt(2 * (20 * math.log(2) - 10)))
    np.testing.assert_allclose(higgs.ams([0, 1], 9990), [0, 0.01], rtol=1e-4)


def test_the_full_sums_are_those_of_the_real_training_set(shared):
    full = pd.read_parquet(shared / "higgs_atlas_weights_250k.parquet")
    sums = full.groupby("Label", observed=True).Weight.sum()
    expected = [_layout.SIGNAL_SUM, _layout.BACKGROUND_SUM]
    np.testing.assert_allclose(sums[["s", "b"]], expected, rtol=1e-7)


def test_the_curve_has_each_distinct_threshold_with_the_weights_rescaled():
    events, scores = sample(300)
    scores = scores.round(1)
    curve = higgs.ams_curve(events, scores)
    assert curve.threshold.tolist() == sorted(set(scores), reverse=True)
    assert curve.share.tolist() == [(scores >= cut).mean() for cut in curve.threshold]
    expected = [challenge_ams(events, scores >= cut) for cut in curve.threshold]
    np.testing.assert_allclose(curve.ams, expected, rtol=1e-6)


def test_the_score_is_the_weighted_auc_and_the_ams_of_the_submission():
    events, scores = sample(1000)
    scores = scores.round()
    found = higgs.score(events, scores)
    expected = roc_auc_score(events.Label == "s", scores, sample_weight=events.Weight)
    assert found.auc == pytest.approx(expected)
    selected = higgs.submission(events, scores).Class == "s"
    assert found.ams == pytest.approx(challenge_ams(events, selected))
    assert found.ams == pytest.approx(higgs.ams(found.signal, found.background))


def test_the_errors_match_the_spread_over_independent_samples():
    rows = []
    for seed in range(300):
        events, scores = sample(2000, seed)
        found = higgs.score(events, scores, share=(scores > 1.5).mean())
        blurred = scores + np.random.default_rng([seed, 1]).normal(0, 0.3, 2000)
        gain = auc_gain(events, blurred, scores)
        rows.append([(found.auc, found.auc_error), (found.ams, found.ams_error), gain])
    values, errors = np.transpose(rows)
    np.testing.assert_allclose(errors.mean(axis=1), values.std(axis=1), rtol=0.12)
    assert values[2].mean() > 0


def test_ties_give_a_file_sorted_by_label_no_advantage():
    events = sample(4000)[0].sort_values("Label")
    for ordered in (events, events[::-1]):
        found = higgs.score(ordered, np.zeros(4000))
        assert found.signal / 691.9886 == pytest.approx(0.15, abs=0.04)


@pytest.mark.parametrize(("count", "selected"), [(1, 0), (20, 3), (1001, 150), (550_000, 82_500)])
def test_a_submission_ranks_every_event_once_and_selects_the_top(count, selected):
    events, scores = sample(count)
    scores = scores.round(2)
    ranked = higgs.submission(events[["EventId"]], scores)
    assert list(ranked) == ["EventId", "RankOrder", "Class"]
    assert ranked.EventId.equals(events.EventId)
    ranked = ranked.assign(score=scores).sort_values("RankOrder")
    np.testing.assert_array_equal(ranked.RankOrder, np.arange(1, count + 1))
    assert ranked.score.is_monotonic_increasing
    assert ranked.Class.tolist() == ["b"] * (count - selected) + ["s"] * selected


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda events, scores: higgs.score(events, scores[1:]), "one prediction each"),
        (lambda events, scores: higgs.submission(events, scores * np.nan), "row 1 is NaN"),
        (lambda events, scores: higgs.score(events, scores, 15), "such as 0.15"),
        (lambda events, scores: higgs.score(events.assign(Label="b"), scores), "no signal"),
        (lambda events, scores: higgs.ams_curve(events[["Label"]], scores), "no column 'Weight'"),
        (lambda events, scores: higgs.ams(1, -5), "0 or more"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(HornbeamError, match=cause):
        call(*sample(20))


def test_without_renormalising_the_yields_are_sums_of_the_signed_weights():
    events, scores = sample(2000)
    events.loc[::7, "Weight"] *= -1
    found = higgs.score(events, scores, 0.25, renormalise=False)
    yields = events[scores > np.quantile(scores, 0.75)].groupby("Label").Weight.sum()
    assert (found.signal, found.background) == pytest.approx((yields["s"], yields["b"]))
    assert found.ams == pytest.approx(higgs.ams(yields["s"], yields["b"]))
    is_signal, weights = (events.Label == "s").to_numpy(), events.Weight.to_numpy()
    pairs = np.outer(weights[is_signal], weights[~is_signal])
    ordered = scores[is_signal, None] > scores[~is_signal]
    assert found.auc == pytest.approx(pairs[ordered].sum() / pairs.sum())
    curve = higgs.ams_curve(events, scores, renormalise=False)
    assert curve.ams[499] == pytest.approx(found.ams)


def test_the_error_of_a_selections_own_yields_matches_their_spread():
    found = []
    for seed in range(300):
        events, scores = sample(np.random.default_rng([seed, 2]).poisson(1000), seed)
        found.append(higgs.score(events, scores, (scores > -1).mean(), renormalise=False))
    spread = np.std([each.ams for each in found])
    assert np.mean([each.ams_error for each in found]) == pytest.approx(spread, rel=0.12)


def test_a_negative_yield_has_no_ams():
    events = pd.DataFrame({"Label": list("bsbb"), "Weight": [-1, 1, 30, 5]})
    curve = higgs.ams_curve(events, [4, 3, 2, 1], renormalise=False)
    assert curve.ams.isna().tolist() == curve.ams_error.isna().tolist() == [1, 1, 0, 0]
    with pytest.raises(HornbeamError, match="-1 background"):
        higgs.score(events, [4, 3, 2, 1], 0.5, renormalise=False)
    with pytest.raises(HornbeamError, match="background sum to -1"):
        higgs.score(events[:2], [4, 3], renormalise=False)
    with pytest.raises(HornbeamError, match="True, False or None"):
        higgs.score(events, [4, 3, 2, 1], renormalise="no")


@pytest.mark.parametrize(
    ("cut", "sign"),
    [
        ("PRI_jet_num >= 2", "never 0 or 1"),
        ("PRI_jet_num == 0", "never 1 or 2 or 3"),
        ("100 < DER_mass_MMC < 150", "times the inclusive"),
        ("DER_mass_transverse_met_lep < 40", "times the inclusive"),
    ],
)
def test_preselected_events_draw_a_warning_unless_the_caller_chooses(real, cut, sign):
    events = real.query(cut)
    with pytest.warns(UserWarning, match=f"{sign}.*renormalise=False"):
        rescaled = higgs.score(events, events.DER_pt_h)
    assert higgs.score(events, events.DER_pt_h, renormalise=True) == rescaled
    assert higgs.score(events, events.DER_pt_h, renormalise=False).ams < rescaled.ams


@pytest.mark.parametrize("count", [30, 200, 3000])
def test_a_random_subset_draws_no_warning(real, count, recwarn):
    for events in (real, higgs.simulate(10_000)):
        for seed in range(20):
            subset = events.sample(count, random_state=seed)
            higgs.score(subset, subset.DER_pt_h)
    assert not recwarn
