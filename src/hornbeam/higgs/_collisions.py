"""A toy collider: a boson recoils against jets and decays to two taus, whose neutrinos escape.

Momentum is conserved and the masses are the real ones. The other numbers only make the toy
resemble the challenge's events, and are no basis for physics.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from hornbeam.higgs._kinematics import COLUMNS
from hornbeam.higgs._layout import Floats

_JET_THRESHOLD = 30.0  # GeV, as all momenta here.
_MOST_JETS = 3
_MET_RESOLUTION = 9.0


class Process(NamedTuple):
    """A physical process that produces events."""

    is_signal: bool
    share: float  # Of the events in a file.
    weight: float  # Relative to the other processes of its class.
    mass: float
    mass_width: float  # The standard deviation of its logarithm.
    jet_counts: tuple[float, float, float, float]  # The probabilities of 0 to 3 jets.
    jet_gap: float  # In eta, between the two leading jets.
    prompt_neutrino: float  # The mean pT of a neutrino that comes from no tau.


PROCESSES = {
    "Higgs by gluon fusion": Process(True, 0.17, 12, 125.0, 0.001, (0.5, 0.33, 0.12, 0.05), 0, 0),
    "Higgs by boson fusion": Process(True, 0.17, 1, 125.0, 0.001, (0.06, 0.3, 0.52, 0.12), 3.6, 0),
    "Z to two taus": Process(False, 0.30, 2, 91.19, 0.06, (0.45, 0.34, 0.15, 0.06), 0, 0),
    "W with a fake tau": Process(False, 0.24, 4, 120.0, 0.4, (0.6, 0.26, 0.1, 0.04), 0, 32),
    "top pairs": Process(False, 0.12, 0.7, 140.0, 0.45, (0.03, 0.2, 0.37, 0.4), 0, 45),
}


def collide(process: Process, count: int, random: np.random.Generator) -> pd.DataFrame:
    """The `PRI_` columns and `DER_mass_MMC` of `count` events that the detector accepts."""
    batches: list[pd.DataFrame] = []
    found = 0
    while not batches or found < count:
        events = _generate(process, min(8 * count + 8, 100_000), random)
        central = (events["PRI_tau_eta"].abs() < 2.5) & (events["PRI_lep_eta"].abs() < 2.5)
        batches.append(events[central & (events["PRI_tau_pt"] > 20) & (events["PRI_lep_pt"] > 26)])
        found += len(batches[-1])
    return pd.concat(batches).iloc[:count]


def _generate(process: Process, count: int, random: np.random.Generator) -> pd.DataFrame:
    """Generate events before any selection. Transverse vectors are complex numbers, px + i py."""

    def at_random_angle(size: Floats) -> np.ndarray:
        return np.asarray(size * np.exp(1j * random.uniform(-np.pi, np.pi, size.shape)))

    jet_pt, jet_eta = _jets(process, count, random)
    jets = at_random_angle(jet_pt)
    prompt = at_random_angle(random.gamma(4, process.prompt_neutrino / 4, count))
    soft = at_random_angle(random.rayleigh(9, count))
    mass = process.mass * random.lognormal(0, process.mass_width, count)
    taus, taus_pz = _decay(mass, -(np.nansum(jets, axis=0) + prompt + soft), random)

    # A fast tau's products keep its direction. The lepton shares with two neutrinos, not one.
    visible = taus * np.array([random.beta(2.2, 1.1, count), random.beta(1.2, 1.8, count)])
    met = (
        (taus - visible).sum(axis=0)
        + prompt
        + at_random_angle(random.rayleigh(_MET_RESOLUTION, count))
    )
    eta = np.arcsinh(taus_pz / abs(taus))

    columns: dict[str, Floats | None] = {}
    vectors, etas = [*visible, *jets[:2], met], [*eta, *jet_eta[:2], None]
    for names, vector, along in zip(COLUMNS.values(), vectors, etas, strict=True):
        columns |= dict(zip(names, (abs(vector), np.angle(vector), along), strict=False))
    jet_sum = np.nansum(jet_pt, axis=0)
    # The real fit fails where the missing energy does not come from the taus.
    fit_fails = random.random(count) < 0.03 + 0.6 * np.tanh(abs(prompt) / 60)
    return pd.DataFrame(
        columns
        | {
            "PRI_met_sumet": abs(visible).sum(axis=0) + jet_sum + random.gamma(3, 18, count),
            "PRI_jet_num": np.isfinite(jet_pt).sum(axis=0),
            "PRI_jet_all_pt": jet_sum,
            "DER_mass_MMC": np.where(fit_fails, np.nan, mass * random.lognormal(0, 0.16, count)),
        }
    )


def _jets(process: Process, count: int, random: np.random.Generator) -> tuple[Floats, Floats]:
    """The pT and eta of each event's jets, a row for each, hardest first and NaN where absent."""
    shape = (_MOST_JETS, count)
    present = np.arange(_MOST_JETS)[:, None] < random.choice(4, count, p=process.jet_counts)
    pt = -np.sort(-np.where(present, _JET_THRESHOLD + random.exponential(35, shape), np.nan), 0)
    sides = np.array([[0.5], [-0.5], [0]]) * random.choice([-1, 1], count)
    eta = 4.5 * np.tanh((random.normal(0, 1.6, shape) + process.jet_gap * sides) / 4.5)
    return pt, np.where(present, eta, np.nan)


def _decay(
    mass: Floats, transverse: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, Floats]:
    """The transverse and beam momenta of a boson's two massless products, a row for each."""
    count = len(mass)
    rapidity, transverse_mass = random.normal(0, 1.1, count), np.hypot(mass, abs(transverse))
    boson = np.array([transverse.real, transverse.imag, transverse_mass * np.sinh(rapidity)])
    energy = transverse_mass * np.cosh(rapidity)
    direction = random.normal(size=(3, count))
    at_rest = direction / np.linalg.norm(direction, axis=0) * mass / 2
    first = at_rest + boson * ((boson * at_rest).sum(axis=0) / (mass * (energy + mass)) + 0.5)
    px, py, pz = np.stack([first, boson - first], axis=1)
    return px + 1j * py, pz
