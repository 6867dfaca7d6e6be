"""The challenge's columns, sizes and weights, and reading them from a caller's frame."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from hornbeam._engine import listed
from hornbeam.core import HornbeamError

Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]

FEATURES = (
    "DER_mass_MMC",
    "DER_mass_transverse_met_lep",
    "DER_mass_vis",
    "DER_pt_h",
    "DER_deltaeta_jet_jet",
    "DER_mass_jet_jet",
    "DER_prodeta_jet_jet",
    "DER_deltar_tau_lep",
    "DER_pt_tot",
    "DER_sum_pt",
    "DER_pt_ratio_lep_tau",
    "DER_met_phi_centrality",
    "DER_lep_eta_centrality",
    "PRI_tau_pt",
    "PRI_tau_eta",
    "PRI_tau_phi",
    "PRI_lep_pt",
    "PRI_lep_eta",
    "PRI_lep_phi",
    "PRI_met",
    "PRI_met_phi",
    "PRI_met_sumet",
    "PRI_jet_num",
    "PRI_jet_leading_pt",
    "PRI_jet_leading_eta",
    "PRI_jet_leading_phi",
    "PRI_jet_subleading_pt",
    "PRI_jet_subleading_eta",
    "PRI_jet_subleading_phi",
    "PRI_jet_all_pt",
)
UNDEFINED = -999
TOY = "Toy"  # The one column that simulated files add.

# The events that ATLAS expected in 2012: each class's weights sum to this in each full set.
SIGNAL_SUM = 691.9886
BACKGROUND_SUM = 410_999.8473

# By the letter in KaggleSet: training, public, private and unused.
SET_SIZES = {"t": 250_000, "b": 100_000, "v": 450_000, "u": 18_238}
TRAINING_EVENTS = SET_SIZES["t"]
TEST_EVENTS = SET_SIZES["b"] + SET_SIZES["v"]


def as_frame(events: Any) -> pd.DataFrame:
    """A pandas frame from any frame, or from an array of the 30 features in order."""
    if isinstance(events, pd.DataFrame):
        return events
    if hasattr(events, "columns"):
        return pd.DataFrame({name: np.asarray(events[name]) for name in events.columns})
    values = np.asarray(events)
    if values.shape[1:] != (len(FEATURES),):
        raise HornbeamError(
            f"the events must be a frame, or an array of the {len(FEATURES)} features in the order "
            f"of higgs.FEATURES, but their shape is {values.shape}. Read a file with higgs.load."
        )
    return pd.DataFrame(values, columns=FEATURES)


def require(events: pd.DataFrame, names: Sequence[str]) -> None:
    """Raise unless the events have all of these columns."""
    if absent := [name for name in names if name not in events]:
        raise HornbeamError(f"the events have no column {listed(absent)}.")


def numbers(events: pd.DataFrame, names: Sequence[str]) -> dict[str, Floats]:
    """The named columns, with NaN where a value is undefined."""
    require(events, names)
    columns = {}
    for name in names:
        try:
            values = events[name].to_numpy(np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise HornbeamError(f"column {name!r} must hold numbers: {error}.") from None
        columns[name] = np.where(values == UNDEFINED, np.nan, values)
    return columns


def labels_and_weights(events: pd.DataFrame, *, signed: bool = False) -> tuple[Mask, Floats]:
    """Which events are signal, and their weights. Each class's must sum to more than 0."""
    require(events, ["Label", "Weight"])
    signal = is_signal(events["Label"])
    weights = numbers(events, ["Weight"])["Weight"]
    if not signed:
        checked_weights(weights, "Weight")
    elif (wrong := ~np.isfinite(weights)).any():
        raise HornbeamError(f"Weight in row {wrong.argmax() + 1:,} is missing or infinite.")
    for name, members in (("signal", signal), ("background", ~signal)):
        if not weights[members].any():
            raise HornbeamError(f"the events hold no {name} with any weight. Both are needed.")
        if (total := weights[members].sum()) <= 0:
            raise HornbeamError(f"the weights of the {name} sum to {total:g}, and not above 0.")
    return signal, weights


def is_signal(labels: ArrayLike) -> Mask:
    """Which labels are signal. Each must be `s` or `b`, or 1 or 0."""
    column = pd.Series(labels)
    signal, background = column.isin(["s", "S", 1]), column.isin(["b", "B", 0])
    if (unknown := ~(signal | background).to_numpy()).any():
        row = int(unknown.argmax())
        raise HornbeamError(
            f"Label is {str(column.iloc[row])!r} in row {row + 1:,}. It must be s or b, or 1 or 0."
        )
    return np.asarray(signal)


def checked_weights(weights: Floats, name: str) -> Floats:
    """The weights, once each is known to be finite and not negative."""
    if (wrong := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise HornbeamError(
            f"{name} in row {wrong.argmax() + 1:,} is missing, infinite or negative. "
            "Correct it, or delete the row."
        )
    return weights


def rescaled(signal: Mask, weights: Floats) -> Floats:
    """The weights with each class scaled to its full sum, which the AMS depends on."""
    scaled = np.zeros(len(weights))
    for members, total in ((signal, SIGNAL_SUM), (~signal, BACKGROUND_SUM)):
        if held := weights[members].sum():
            scaled[members] = weights[members] / held * total
    return scaled
