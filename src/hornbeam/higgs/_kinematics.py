"""The kinematics of massless particles, and of sets of them. Momenta are in GeV."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hornbeam.higgs._layout import Floats

# Each particle's pT, phi and eta. The detector cannot see missing energy along the beam.
COLUMNS = {
    "tau": ("PRI_tau_pt", "PRI_tau_phi", "PRI_tau_eta"),
    "lep": ("PRI_lep_pt", "PRI_lep_phi", "PRI_lep_eta"),
    "jet1": ("PRI_jet_leading_pt", "PRI_jet_leading_phi", "PRI_jet_leading_eta"),
    "jet2": ("PRI_jet_subleading_pt", "PRI_jet_subleading_phi", "PRI_jet_subleading_eta"),
    "met": ("PRI_met", "PRI_met_phi"),
}
MEASURED = [name for names in COLUMNS.values() for name in names]


@dataclass(frozen=True)
class Particle:
    """One particle of each event, NaN in those that lack it."""

    pt: Floats
    phi: Floats
    eta: Floats

    @cached_property
    def px(self) -> Floats:
        return self.pt * np.cos(self.phi)

    @cached_property
    def py(self) -> Floats:
        return self.pt * np.sin(self.phi)

    @cached_property
    def pz(self) -> Floats:
        return self.pt * np.sinh(self.eta)

    @cached_property
    def energy(self) -> Floats:
        return self.pt * np.cosh(self.eta)

    @cached_property
    def momentum(self) -> Floats:
        return np.column_stack([self.px, self.py, self.pz])


def particles_of(columns: Mapping[str, Floats]) -> dict[str, Particle]:
    """Each particle of `COLUMNS`, from the measured columns."""
    particles = {}
    for name, names in COLUMNS.items():
        values = np.array([columns[each] for each in names])
        values[:, np.isnan(values).any(axis=0)] = np.nan  # Partly measured counts as absent.
        pt, phi, *eta = values
        particles[name] = Particle(pt, phi, eta[0] if eta else np.full_like(pt, np.nan))
    return particles


def total(parts: Sequence[Floats]) -> Floats:
    return sum(parts[1:], start=parts[0])


def pt(group: Sequence[Particle]) -> Floats:
    if len(group) == 1:
        return group[0].pt  # Free of rounding noise that depends on phi.
    return np.hypot(total([each.px for each in group]), total([each.py for each in group]))


def transverse_energy(group: Sequence[Particle]) -> Floats:
    return total([each.pt for each in group])


def pz(group: Sequence[Particle]) -> Floats:
    return total([each.pz for each in group])


def energy(group: Sequence[Particle]) -> Floats:
    return total([each.energy for each in group])


def transverse_mass(group: Sequence[Particle]) -> Floats:
    return _mass(group, along_beam=False)


def mass(group: Sequence[Particle]) -> Floats:
    return _mass(group, along_beam=True)


def _mass(group: Sequence[Particle], along_beam: bool) -> Floats:
    """The root of E^2 - p^2, written as a sum over pairs of terms that are never negative.

    Subtracting the squares would leave rounding noise, or NaN, where the mass is near zero.
    """
    squared = 0 * group[0].pt
    for a, b in itertools.combinations(group, 2):
        opening = np.sin((a.phi - b.phi) / 2) ** 2
        if along_beam:
            opening += np.sinh((a.eta - b.eta) / 2) ** 2
        squared += 4 * a.pt * b.pt * opening
    return np.sqrt(squared)
