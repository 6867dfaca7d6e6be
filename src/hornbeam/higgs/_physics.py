"""The physics features of section 4 of the paper."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hornbeam._engine import listed
from hornbeam.core import HornbeamError
from hornbeam.higgs import _kinematics as kinematics
from hornbeam.higgs import _layout as layout
from hornbeam.higgs._kinematics import MEASURED, Particle
from hornbeam.higgs._layout import FEATURES, Floats

Particles = dict[str, Particle]
Named = Iterator[tuple[str, Floats]]

_TRANSVERSE = {
    "pt": kinematics.pt,
    "et": kinematics.transverse_energy,
    "mt": kinematics.transverse_mass,
}
_SPATIAL = {"pz": kinematics.pz, "energy": kinematics.energy, "mass": kinematics.mass}


def _groups(particles: Particles, *sizes: int) -> Iterator[tuple[str, list[Particle], bool]]:
    """Each group's name and members, and whether their momenta along the beam are known."""
    for size in sizes:
        for names in itertools.combinations(particles, size):
            yield "_".join(names), [particles[name] for name in names], "met" not in names


def _subsets(particles: Particles) -> Named:
    for name, group, spatial in _groups(particles, *range(1, len(particles) + 1)):
        for quantity, compute in (_TRANSVERSE | _SPATIAL if spatial else _TRANSVERSE).items():
            yield f"{quantity}_{name}", compute(group)


def _components(particles: Particles) -> Named:
    for name, [particle], spatial in _groups(particles, 1):
        for quantity in ("px", "py", "pz", "energy") if spatial else ("px", "py"):
            yield f"{quantity}_{name}", getattr(particle, quantity)


def _pairs(particles: Particles) -> Named:
    for name, [a, b], spatial in _groups(particles, 2):
        yield f"dot_t_{name}", a.px * b.px + a.py * b.py
        yield f"cos_t_{name}", np.cos(a.phi - b.phi)
        yield f"cross_z_{name}", a.px * b.py - a.py * b.px
        if spatial:
            along_beam = np.sinh(a.eta) * np.sinh(b.eta)
            cosine = (np.cos(a.phi - b.phi) + along_beam) / (np.cosh(a.eta) * np.cosh(b.eta))
            yield f"dot_{name}", a.energy * b.energy * cosine
            yield f"cos_{name}", cosine
            yield f"cross_x_{name}", a.py * b.pz - a.pz * b.py
            yield f"cross_y_{name}", a.pz * b.px - a.px * b.pz


def _triples(particles: Particles) -> Named:
    for name, [a, b, c], spatial in _groups(particles, 3):
        if spatial:
            yield f"det_{name}", (np.cross(a.momentum, b.momentum) * c.momentum).sum(axis=1)


FAMILIES: dict[str, Callable[[Particles], Named]] = {
    "subsets": _subsets,
    "components": _components,
    "pairs": _pairs,
    "triples": _triples,
}


def physics_features(events: Any, families: str | Sequence[str] = "subsets") -> pd.DataFrame:
    """Features of the tau, the lepton, the two leading jets and the missing energy.

    A name is a quantity and then its particles, such as `mass_tau_lep`. A feature is NaN where one
    of its particles is absent.

    Args:
        events: A frame with the `PRI_` columns, or an array of the 30 features. -999 is missing.
        families: `all`, or any of `subsets` (the paper's 138), `components`, `pairs`, `triples`.

    Returns:
        A frame with the index of `events`, and a column for each feature.
    """
    events = layout.as_frame(events)
    particles = kinematics.particles_of(layout.numbers(events, MEASURED))
    columns: dict[str, Floats] = {}
    for family in _chosen(families):
        columns.update(FAMILIES[family](particles))
    return pd.DataFrame(columns, index=events.index)


def physics_names(families: str | Sequence[str] = "subsets") -> list[str]:
    """The names of the columns that `physics_features` returns."""
    return list(physics_features(np.empty((0, len(FEATURES))), families))


def _chosen(families: str | Sequence[str]) -> list[str]:
    names = [families] if isinstance(families, str) else list(families)
    if not names or not set(names) <= {"all", *FAMILIES}:
        raise HornbeamError(
            f"families must be 'all' or any of {listed(list(FAMILIES))}, not {families!r}."
        )
    return list(FAMILIES) if "all" in names else names
