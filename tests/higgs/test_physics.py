import itertools
import pickle

import numpy as np
import pandas as pd
import polars
import pytest
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline

from hornbeam import higgs
from hornbeam.core import HornbeamError
from hornbeam.higgs._derived import derived_columns

PREFIXES = {"tau": "tau", "lep": "lep", "jet1": "jet_leading", "jet2": "jet_subleading"}


def textbook_features(event):
    """Every feature of one event, from four-vectors and by the usual formulas."""
    p = {"met": event.PRI_met * np.array([np.cos(event.PRI_met_phi), np.sin(event.PRI_met_phi), 0])}
    for name, prefix in PREFIXES.items():
        pt, eta, phi = (event[f"PRI_{prefix}_{each}"] for each in ("pt", "eta", "phi"))
        p[name] = pt * np.array([np.cos(phi), np.sin(phi), 1 / np.tan(2 * np.arctan(np.exp(-eta)))])
    norm, found = np.linalg.norm, {}
    for size in range(1, 6):
        for names in itertools.combinations([*PREFIXES, "met"], size):
            vectors = np.array([p[name] for name in names])
            total = vectors.sum(axis=0)
            et, energy = norm(vectors[:, :2], axis=1).sum(), norm(vectors, axis=1).sum()
            flat = {"pt": norm(total[:2]), "et": et, "mt": abs(et**2 - norm(total[:2]) ** 2) ** 0.5}
            full = {"pz": total[2], "energy": energy, "mass": abs(energy**2 - total @ total) ** 0.5}
            if size == 1:
                flat |= {"px": total[0], "py": total[1]}
            if size == 2:
                a, b = vectors
                x, y, z = np.cross(a, b)
                dot = a[:2] @ b[:2]
                flat |= {"dot_t": dot, "cos_t": dot / norm(a[:2]) / norm(b[:2]), "cross_z": z}
                full |= {"dot": a @ b, "cos": a @ b / norm(a) / norm(b), "cross_x": x, "cross_y": y}
            if size == 3:
                full["det"] = np.linalg.det(vectors)
            for quantity, value in (flat if "met" in names else flat | full).items():
                found["_".join([quantity, *names])] = value
    return found


def test_every_feature_follows_its_textbook_formula(toys):
    events = toys[toys.PRI_jet_num >= 2].head(10)
    expected = pd.DataFrame([textbook_features(row) for _, row in events.iterrows()], events.index)
    found = higgs.physics_features(events, "all")
    pd.testing.assert_frame_equal(found, expected, check_like=True, atol=1e-4, rtol=1e-9)


@pytest.mark.parametrize(
    ("families", "count"),
    [("subsets", 138), ("components", 18), ("pairs", 54), ("triples", 4), ("all", 206)],
)
def test_each_family_has_its_size(toys, families, count):
    assert higgs.physics_features(toys, families).shape == (600, count)


def test_a_feature_is_missing_exactly_where_one_of_its_jets_is(toys):
    for name, column in higgs.physics_features(toys, "all").items():
        needed = 2 if "jet2" in name else 1 if "jet1" in name else 0
        assert column.isna().tolist() == (toys.PRI_jet_num < needed).tolist(), name


def test_minus_999_arrays_and_other_frames_give_the_same_features(toys):
    raw = toys[list(higgs.FEATURES)].fillna(-999)
    for events in (raw, raw.to_numpy(), polars.from_pandas(raw), raw.convert_dtypes()):
        pd.testing.assert_frame_equal(higgs.physics_features(events), higgs.physics_features(toys))
    assert raw.notna().all(axis=None)


def test_subset_features_do_not_change_when_the_event_turns_about_the_beam(toys):
    turn = np.random.default_rng(0).uniform(0, 2 * np.pi, len(toys))
    angles = toys.filter(regex="^PRI_.*phi$")
    turned = toys.assign(**(angles.add(turn + np.pi, axis=0) % (2 * np.pi) - np.pi))
    before, after = (higgs.physics_features(each, "all") for each in (toys, turned))
    pd.testing.assert_frame_equal(before.iloc[:, :138], after.iloc[:, :138], rtol=0, atol=1e-8)
    assert not np.allclose(before.px_tau, after.px_tau)
    assert (after.mass_tau == 0).all()


def test_our_kinematics_reproduce_the_real_derived_columns(real):
    ours = higgs.physics_features(real)
    assert (ours.mass_tau_lep - real.DER_mass_vis).abs().max(skipna=False) < 0.3
    assert (ours.mt_lep_met - real.DER_mass_transverse_met_lep).abs().max(skipna=False) < 0.3
    assert (ours.pt_tau_lep_met - real.DER_pt_h).abs().max(skipna=False) < 0.3
    assert (ours.mass_jet1_jet2 / real.DER_mass_jet_jet - 1).abs().median() < 0.01


def test_the_simulation_derives_its_columns_as_the_real_file_does(real):
    derived = derived_columns({name: real[name].to_numpy() for name in higgs.FEATURES})
    assert len(derived) == 12
    for name, ours in derived.items():
        assert np.isnan(ours).tolist() == real[name].isna().tolist(), name
        if name != "DER_mass_jet_jet":  # The file's jets have masses that it does not list.
            # The inputs have three decimals, which a few near-degenerate events amplify.
            assert (ours - real[name]).abs().quantile(0.99) < 0.01 * real[name].std(), name


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda toys: higgs.physics_features(toys.drop(columns="PRI_met")), "no column 'PRI_met'"),
        (lambda toys: higgs.physics_features(toys.assign(PRI_met="x")), "'PRI_met' must hold"),
        (lambda toys: higgs.physics_features(np.zeros((2, 31))), r"\(2, 31\)"),
        (lambda toys: higgs.PhysicsFeatures(["pairs", "quads"]).fit(toys), "quads"),
    ],
)
def test_bad_input_is_named(toys, call, cause):
    with pytest.raises(HornbeamError, match=cause):
        call(toys)


@pytest.mark.parametrize(("keep", "width"), [(True, 34), (False, 4)])
def test_the_transformer_names_its_columns_and_never_passes_the_answer_on(toys, keep, width):
    step = clone(higgs.PhysicsFeatures("triples", keep_original=keep))
    found = step.set_output(transform="pandas").fit_transform(toys[::2].fillna(-999))
    assert list(found) == step.get_feature_names_out().tolist()
    assert found.shape == (300, width)
    assert found.index.equals(toys.index[::2])
    assert not (found == -999).any(axis=None)


def test_the_transformer_works_in_a_pipeline_that_pickles(toys):
    trees = HistGradientBoostingClassifier(max_iter=5, max_depth=3, learning_rate=0.5)
    saved = pickle.dumps(make_pipeline(higgs.PhysicsFeatures(), trees).fit(toys, toys.Label))
    assert b"_transformer" not in saved
    assert pickle.loads(saved).score(toys, toys.Label) > 0.8
