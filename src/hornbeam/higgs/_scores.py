"""The approximate median significance (AMS), the weighted AUC, and the submission.

Errors are one standard deviation over samples of events, to first order, with the model and its
threshold held fixed.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from hornbeam._engine import warn
from hornbeam.core import HornbeamError
from hornbeam.higgs import _layout as layout
from hornbeam.higgs._layout import Floats, Mask
from hornbeam.higgs._preselection import sign_of_preselection

SELECTED_SHARE = 0.15
_REGULARISER = 10.0  # Added to the background, so that a tiny selection cannot win by luck.


@dataclass(frozen=True)
class Score:
    """The scores of some predictions, as `score` and `cross_validate` return them.

    An error is one standard deviation over samples of events, with the model held fixed.

    Args:
        auc: The weighted area under the ROC curve.
        auc_error: Its error.
        ams: The approximate median significance of the selected events.
        ams_error: Its error.
        signal: The expected number of signal events among those selected.
        background: The expected number of background events among them.

    Attributes:
        auc, auc_error, ams, ams_error, signal, background: The arguments of those names.

    Examples:
        >>> from hornbeam import higgs
        >>> events = higgs.simulate(100)
        >>> round(higgs.score(events, events["Label"] == "s").auc, 3)
        1.0
    """

    auc: float
    auc_error: float
    ams: float
    ams_error: float
    signal: float
    background: float


def ams(signal: ArrayLike, background: ArrayLike) -> Any:
    """Compute the approximate median significance (AMS) of a selection of events.

    Args:
        signal: The sum of the weights of the selected signal events, or an array of such sums.
        background: The same for the selected background events.

    Returns:
        The AMS, with the challenge's 10 added to the background: a number, or an array.
    """
    s, b = np.asarray(signal, np.float64), np.asarray(background, np.float64)
    if not ((s >= 0) & (b >= 0) & np.isfinite(s + b)).all():
        raise HornbeamError("signal and background are sums of weights: finite, and 0 or more.")
    b = b + _REGULARISER
    return np.sqrt(2 * np.maximum((s + b) * np.log1p(s / b) - s, 0))


def ams_curve(
    events: pd.DataFrame, predictions: ArrayLike, *, renormalise: bool | None = None
) -> pd.DataFrame:
    """Compute the AMS at every threshold.

    Args:
        events: A frame with the columns `Label` and `Weight`. A weight may be negative.
        predictions: A score for each event, which is higher for one that is more like signal.
        renormalise: As for `score`.

    Returns:
        A frame in which a row selects the events at or above its `threshold`, which are `share` of
        them all. The other columns are `signal`, `background`, `ams` and `ams_error`. The last two
        are NaN where negative weights make a yield negative.
    """
    signal, weights, scores = _checked(events, predictions, renormalise)
    order = _best_first(scores)
    ordered = scores[order]
    counts = np.flatnonzero(np.append(ordered[1:] != ordered[:-1], True)) + 1
    return pd.DataFrame(
        {"threshold": ordered[counts - 1], "share": counts / len(scores)}
        | _selections(signal[order], weights[order], counts, renormalise is not False)
    )


def score(
    events: pd.DataFrame,
    predictions: ArrayLike,
    share: float = SELECTED_SHARE,
    *,
    renormalise: bool | None = None,
) -> Score:
    """Score predictions by their weighted AUC, and by the AMS of the highest ones.

    Args:
        events: A frame with the columns `Label` and `Weight`. A weight may be negative.
        predictions: A score for each event, which is higher for one that is more like signal.
        share: The fraction of the events to select for the AMS. By default, the paper's 0.15.
        renormalise: True rescales each class's weights to its full sum, which is right for a
            random subset. False keeps the events' own yields, as a category or any other
            selection needs. The default, None, rescales, and warns if the events look preselected.

    Returns:
        Both scores with their errors, and the expected counts in the selection.
    """
    signal, weights, scores = _checked(events, predictions, renormalise)
    order, count = _best_first(scores), _selected(len(scores), share)
    selection = _selections(
        signal[order], weights[order], np.array([count]), renormalise is not False
    )
    if np.isnan(selection["ams"][0]):
        raise HornbeamError(
            f"the {count:,} selected event(s) hold {selection['signal'][0]:g} signal and "
            f"{selection['background'][0]:g} background. A negative yield has no AMS: raise share."
        )
    auc, influence = _auc(signal, weights, scores)
    return Score(
        auc,
        float(np.linalg.norm(influence)),
        **{name: float(value) for name, [value] in selection.items()},
    )


def auc_gain(events: pd.DataFrame, before: ArrayLike, after: ArrayLike) -> tuple[float, float]:
    """The change in AUC and its error, which is small because both share the same events."""
    (old, old_influence), (new, new_influence) = (
        _auc(*_checked(events, predictions, renormalise=False)) for predictions in (before, after)
    )
    return new - old, float(np.linalg.norm(new_influence - old_influence))


def submission(
    events: pd.DataFrame, predictions: ArrayLike, share: float = SELECTED_SHARE
) -> pd.DataFrame:
    """Rank events as a submission to the challenge does.

    Args:
        events: A frame with the column `EventId`.
        predictions: A score for each event, which is higher for one that is more like signal.
        share: The fraction of the events to call signal. By default, the paper's 0.15.

    Returns:
        A frame of `EventId`, `RankOrder`, which is highest for the event most like signal, and
        `Class`, which is `s` or `b`.
    """
    events = layout.as_frame(events)
    layout.require(events, ["EventId"])
    count = len(events)
    ranks = np.empty(count, np.int64)
    ranks[_best_first(_checked_scores(predictions, count))] = np.arange(count, 0, -1)
    classes = np.where(ranks > count - _selected(count, share), "s", "b")
    return pd.DataFrame({"EventId": events["EventId"], "RankOrder": ranks, "Class": classes})


def check_renormalise(renormalise: object) -> None:
    """Raise for a value such as "no", which would count as true."""
    if renormalise is not None and not isinstance(renormalise, bool):
        raise HornbeamError(f"renormalise must be True, False or None, not {renormalise!r}.")


def _checked(
    events: pd.DataFrame, predictions: ArrayLike, renormalise: bool | None
) -> tuple[Mask, Floats, Floats]:
    check_renormalise(renormalise)
    events = layout.as_frame(events)
    signal, weights = layout.labels_and_weights(events, signed=True)
    scores = _checked_scores(predictions, len(signal))
    if renormalise is False:
        return signal, weights, scores
    if renormalise is None and (sign := sign_of_preselection(events, signal, weights)):
        warn(
            f"these events look preselected: {sign}. Rescaled to the inclusive yields, their AMS "
            "will be wrong. Keep their own yields with renormalise=False (--no-renormalise), or "
            "confirm the rescaling with renormalise=True (--renormalise)."
        )
    return signal, layout.rescaled(signal, weights), scores


def _checked_scores(predictions: ArrayLike, count: int) -> Floats:
    scores = np.asarray(predictions, np.float64)
    if scores.shape != (count,):
        raise HornbeamError(
            f"{count:,} events need one prediction each, but the shape is {scores.shape}."
        )
    if (undefined := np.isnan(scores)).any():
        raise HornbeamError(f"the prediction in row {undefined.argmax() + 1:,} is NaN.")
    return scores


def _selected(count: int, share: float) -> int:
    if not 0 < share <= 1:
        raise HornbeamError(f"share must be above 0 and at most 1, such as 0.15, not {share!r}.")
    return int(round(count * share, 6))  # 100 * 0.29 is 28.999...


def _best_first(scores: Floats) -> NDArray[np.intp]:
    # Ties fall in a fixed shuffle: in row order, a file sorted by label would win them all.
    shuffle = np.random.RandomState(0).permutation(len(scores))
    return shuffle[np.argsort(-scores[shuffle], kind="stable")]


def _selections(
    signal: Mask, weights: Floats, counts: NDArray[np.intp], fixed_totals: bool
) -> dict[str, Floats]:
    """The expected counts, the AMS and its error, for selections of the first `counts` events."""
    s, s_variance = _running_sum(weights * signal, counts, fixed_totals)
    b, b_variance = _running_sum(weights * ~signal, counts, fixed_totals)
    valid = (s >= 0) & (b >= 0)
    significance = np.where(valid, ams(s * valid, b * valid), np.nan)
    ratio = s * valid / (b * valid + _REGULARISER)
    # The derivatives of AMS^2 / 2 by s and by b.
    by_s, by_b = np.log1p(ratio), np.log1p(ratio) - ratio
    deviation = np.sqrt(by_s**2 * s_variance + by_b**2 * b_variance)
    error = np.divide(
        deviation, significance, out=np.where(valid, 0, np.nan), where=significance > 0
    )
    return {"signal": s, "background": b, "ams": significance, "ams_error": error}


def _running_sum(
    weights: Floats, counts: NDArray[np.intp], fixed_total: bool
) -> tuple[Floats, Floats]:
    """The sum of the first `counts` weights, and its variance, which a fixed total reduces."""
    sums, squares = (np.append(0, np.cumsum(each)) for each in (weights, weights**2))
    if not fixed_total:
        return sums[counts], squares[counts]
    kept, inside = sums[counts] / sums[-1], squares[counts]
    return sums[counts], (1 - kept) ** 2 * inside + kept**2 * (squares[-1] - inside)


def _auc(signal: Mask, weights: Floats, scores: Floats) -> tuple[float, Floats]:
    """The weighted AUC, and each event's influence on it, whose norm is DeLong's error."""
    _, ranks = np.unique(scores, return_inverse=True)
    shares = weights / np.where(signal, weights[signal].sum(), weights[~signal].sum())

    def share_below(members: Mask) -> Floats:
        tied = np.bincount(ranks, shares * members)
        return np.asarray(np.cumsum(tied) - tied / 2)[ranks]

    # For each event, the share of the other class that it is rightly ordered against.
    ordered = np.where(signal, share_below(~signal), 1 - share_below(signal))
    auc = float((shares * ordered)[signal].sum())
    return auc, shares * (ordered - auc)
