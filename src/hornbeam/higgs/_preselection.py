"""Telling a selection of the challenge's events from a random subset of them."""

import numpy as np
import pandas as pd

from hornbeam.higgs import _layout as layout
from hornbeam.higgs._layout import Floats, Mask

_INCLUSIVE_RATIO = layout.SIGNAL_SUM / layout.BACKGROUND_SUM
_TOLERATED_FACTOR = 1.3
_STANDARD_ERRORS = 4
_JET_COUNTS = range(4)  # The last stands for three or more.
_FEWEST_EVENTS = 200  # Fewer may lack a jet count, or the rare heavy weights, by chance.


def sign_of_preselection(events: pd.DataFrame, signal: Mask, weights: Floats) -> str | None:
    """What shows that the events were selected by their features, if anything does."""
    if len(events) < _FEWEST_EVENTS:
        return None
    if "PRI_jet_num" in events:
        jets = layout.numbers(events, ["PRI_jet_num"])["PRI_jet_num"]
        if absent := [str(count) for count in _JET_COUNTS if count not in jets]:
            return f"PRI_jet_num is never {' or '.join(absent)}"
    if np.ptp(weights) == 0:  # Unweighted events have no yields to compare.
        return None
    classes = weights[signal], weights[~signal]
    factor = classes[0].sum() / classes[1].sum() / _INCLUSIVE_RATIO
    relative_error = np.sqrt(sum((each**2).sum() / each.sum() ** 2 for each in classes))
    if abs(np.log(factor)) > np.log(_TOLERATED_FACTOR) + _STANDARD_ERRORS * relative_error:
        return f"their ratio of signal to background is {factor:.3g} times the inclusive one"
    return None
