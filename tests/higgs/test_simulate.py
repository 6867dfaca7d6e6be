import numpy as np
import pandas as pd
import pytest

from hornbeam import higgs
from hornbeam.core import HornbeamError
from hornbeam.higgs._collisions import _decay

KAGGLE = ["EventId", *higgs.FEATURES]


@pytest.mark.parametrize("count", [1, 50])
@pytest.mark.parametrize(
    ("layout", "more"),
    [
        ("test", []),
        ("training", ["Weight", "Label"]),
        ("cern", ["Weight", "Label", "KaggleSet", "KaggleWeight"]),
    ],
)
def test_toys_have_the_layout_and_are_marked(layout, more, count):
    events = higgs.simulate(count, layout=layout)
    assert list(events) == [*KAGGLE, *more, "Toy"]
    assert events.Toy.tolist() == [1] * count


def test_the_seed_and_the_layout_set_the_events(toys):
    pd.testing.assert_frame_equal(higgs.simulate(600), toys)
    for other in (higgs.simulate(600, seed=1), higgs.simulate(600, layout="test")):
        assert other.merge(toys, on=["PRI_tau_pt", "PRI_met"]).empty


def test_the_kinematics_are_consistent(toys):
    ours = higgs.physics_features(toys)
    np.testing.assert_allclose(ours.mass_tau_lep, toys.DER_mass_vis, atol=1e-3)
    np.testing.assert_allclose(ours.mass_jet1_jet2, toys.DER_mass_jet_jet, atol=1e-3)
    assert not (toys.PRI_jet_subleading_pt > toys.PRI_jet_leading_pt).any()
    listed = toys[toys.PRI_jet_num <= 2]
    jets = listed[["PRI_jet_leading_pt", "PRI_jet_subleading_pt"]].sum(axis=1)
    np.testing.assert_allclose(jets, listed.PRI_jet_all_pt, atol=2e-3)
    # Momentum balances, but for soft activity and the detector's resolution.
    assert listed[listed.PRI_jet_num == 2].DER_pt_tot.median() < 25


def test_a_decay_keeps_its_bosons_mass_and_momentum():
    recoil = np.array([0, 30j, 200 - 50j])
    transverse, pz = _decay(np.full(3, 125.0), recoil, np.random.default_rng(0))
    energy = np.hypot(abs(transverse), pz).sum(axis=0)
    np.testing.assert_allclose(transverse.sum(axis=0), recoil, atol=1e-9)
    np.testing.assert_allclose(energy**2 - abs(recoil) ** 2 - pz.sum(axis=0) ** 2, 125**2)


def test_the_cern_sets_have_the_real_proportions_and_each_the_full_weight():
    events = higgs.simulate(8182, layout="cern")
    sizes = events.KaggleSet.value_counts(sort=False)
    np.testing.assert_allclose(sizes[["t", "b", "v", "u"]], [2500, 1000, 4500, 182], atol=1)
    signal = events[events.Label == "s"]
    assert signal.Weight.sum() == pytest.approx(691.9886)
    sums = signal.groupby("KaggleSet", observed=True).KaggleWeight.sum()
    np.testing.assert_allclose(sums, [691.9886] * 4)


@pytest.mark.parametrize("wrong", [{"count": 0}, {"layout": "kaggle"}, {"seed": -1}])
def test_a_bad_argument_is_named(wrong):
    with pytest.raises(HornbeamError, match=next(iter(wrong))):
        higgs.simulate(**wrong)
