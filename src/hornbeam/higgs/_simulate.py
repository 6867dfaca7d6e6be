"""Toy events in the challenge's layouts."""

import operator

import numpy as np
import pandas as pd

from hornbeam._engine import listed
from hornbeam.core import HornbeamError
from hornbeam.higgs._collisions import PROCESSES, collide
from hornbeam.higgs._derived import derived_columns
from hornbeam.higgs._events import label_column
from hornbeam.higgs._layout import FEATURES, SET_SIZES, TOY, rescaled

_FIRST_ID = {"training": 100_000, "test": 350_000, "cern": 100_000}
_DECIMALS = 3


def simulate(count: int = 10_000, *, layout: str = "training", seed: int = 0) -> pd.DataFrame:
    """Simulate toy events as `load` would give them, marked by a last column `Toy` of 1s.

    Their `DER_` columns follow from their `PRI_` columns, as in the real files. They are for
    trying the tools: no score on them says anything about physics.

    Args:
        count: The number of events.
        layout: Kaggle's `training` or unlabelled `test` file, or `cern`, whose sets are in the
            real proportions.
        seed: The random seed. One seed's training and test events differ.

    Returns:
        A frame of the events, with the columns of that layout.
    """
    if layout not in _FIRST_ID:
        raise HornbeamError(f"layout must be one of {listed(list(_FIRST_ID))}, not {layout!r}.")
    if operator.index(count) < 1 or operator.index(seed) < 0:
        raise HornbeamError(
            f"count must be 1 or more and seed 0 or more, but they are {count} and {seed}."
        )
    random = np.random.default_rng([seed, list(_FIRST_ID).index(layout)])
    events = _labelled_events(count, random)
    events.insert(0, "EventId", _FIRST_ID[layout] + np.arange(count))
    if layout == "test":
        events = events.drop(columns=["Weight", "Label"])
    if layout == "cern":
        _assign_sets(events)
    events[TOY] = np.int8(1)
    return events


def _labelled_events(count: int, random: np.random.Generator) -> pd.DataFrame:
    processes = list(PROCESSES.values())
    sizes = random.multinomial(count, [process.share for process in processes])
    parts = [collide(process, size, random) for process, size in zip(processes, sizes, strict=True)]
    order = random.permutation(count)
    measured = pd.concat(parts).iloc[order].round(_DECIMALS)
    columns = {name: measured[name].to_numpy(np.float64) for name in measured}
    columns |= {name: each.round(_DECIMALS) for name, each in derived_columns(columns).items()}
    signal = np.repeat([process.is_signal for process in processes], sizes)[order]
    weights = np.repeat([float(process.weight) for process in processes], sizes)[order]
    return pd.DataFrame(
        {name: columns[name] for name in FEATURES}
        | {"Weight": rescaled(signal, weights), "Label": label_column(signal)}
    )


def _assign_sets(events: pd.DataFrame) -> None:
    ends = np.cumsum(list(SET_SIZES.values()))
    codes = np.searchsorted(ends * len(events) // ends[-1], np.arange(len(events)), side="right")
    signal, weights = (events["Label"] == "s").to_numpy(), events["Weight"].to_numpy(copy=True)
    for code in range(len(SET_SIZES)):
        members = codes == code
        weights[members] = rescaled(signal[members], weights[members])
    events["KaggleSet"] = pd.Categorical.from_codes(codes, list(SET_SIZES))
    events["KaggleWeight"] = weights
