"""The challenge's `DER_` columns, from its `PRI_` columns."""

from collections.abc import Mapping

import numpy as np

from hornbeam.higgs import _kinematics as kinematics
from hornbeam.higgs._kinematics import Particle
from hornbeam.higgs._layout import Floats


def derived_columns(measured: Mapping[str, Floats]) -> dict[str, Floats]:
    """The `DER_` columns, but for `DER_mass_MMC`, whose fit needs more than the file holds."""
    tau, lep, jet1, jet2, met = particles = kinematics.particles_of(measured).values()
    px, py = (np.nansum([getattr(each, axis) for each in particles], 0) for axis in ("px", "py"))
    delta_phi = np.arccos(np.cos(tau.phi - lep.phi))
    return {
        "DER_mass_transverse_met_lep": kinematics.transverse_mass([lep, met]),
        "DER_mass_vis": kinematics.mass([tau, lep]),
        "DER_pt_h": kinematics.pt([tau, lep, met]),
        "DER_deltaeta_jet_jet": abs(jet1.eta - jet2.eta),
        "DER_mass_jet_jet": kinematics.mass([jet1, jet2]),
        "DER_prodeta_jet_jet": jet1.eta * jet2.eta,
        "DER_deltar_tau_lep": np.hypot(tau.eta - lep.eta, delta_phi),
        "DER_pt_tot": np.hypot(px, py),
        "DER_sum_pt": tau.pt + lep.pt + measured["PRI_jet_all_pt"],
        "DER_pt_ratio_lep_tau": lep.pt / tau.pt,
        "DER_met_phi_centrality": _phi_centrality(met, tau, lep),
        "DER_lep_eta_centrality": _eta_centrality(lep, jet1, jet2),
    }


def _phi_centrality(met: Particle, tau: Particle, lep: Particle) -> Floats:
    """The root of 2 midway between the tau and the lepton, 1 along either, and less outside."""
    turn = np.copysign(1, np.sin(tau.phi - lep.phi))
    a, b = turn * np.sin(met.phi - lep.phi), turn * np.sin(tau.phi - met.phi)
    size = np.hypot(a, b)
    return np.asarray(np.divide(a + b, size, out=np.ones_like(size), where=size > 0))


def _eta_centrality(lep: Particle, jet1: Particle, jet2: Particle) -> Floats:
    """1 midway between the jets, and 1/e along either."""
    gap = np.maximum(abs(jet1.eta - jet2.eta), 1e-9)
    return np.asarray(np.exp(-(((2 * lep.eta - jet1.eta - jet2.eta) / gap) ** 2)))
