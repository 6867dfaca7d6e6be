"""Histograms of a classifier's score, as the templates of a fit."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from hornbeam.core import HornbeamError
from hornbeam.hep import _checks as checks
from hornbeam.hep._checks import Floats
from hornbeam.hep._significance import BackgroundFit, check_yields, fit_background

_ROUNDING = 1e-9  # Sums of the same weights in another order differ by less than this share.


@dataclass(frozen=True, eq=False)
class ScoreBins:
    """The expected signal and background in bins of a score, as `score_bins` returns them.

    A bin holds the scores from its lower edge up to, but without, its upper edge.

    Args:
        edges: The bins' edges in rising order: one more than there are bins.
        signal: The sum of the signal's signed weights in each bin.
        background: The same for the background.
        signal_error: The simulation error of `signal`: the root of the sum of squared weights.
        background_error: The same for the background.

    Attributes:
        edges, signal, background, signal_error, background_error: The arguments, as arrays.

    Examples:
        >>> from hornbeam import hep
        >>> bins = hep.ScoreBins([0, 0.9, 1], [20, 30], [4000, 100], [0.2, 0.3], [40, 5])
        >>> round(bins.significance(background_uncertainty=0.05), 2)
        2.48
    """

    edges: Floats
    signal: Floats
    background: Floats
    signal_error: Floats
    background_error: Floats

    def __post_init__(self) -> None:
        edges = _checked_edges(self.edges)
        object.__setattr__(self, "edges", edges)
        for field in fields(self)[1:]:
            values = checks.as_floats(getattr(self, field.name), field.name)
            if values.shape != (len(edges) - 1,) or not np.isfinite(values).all():
                raise HornbeamError(
                    f"{field.name} must have a finite number for each of {len(edges) - 1} bin(s)."
                )
            if field.name.endswith("_error") and (values < 0).any():
                raise HornbeamError(f"{field.name} must not be negative.")
            object.__setattr__(self, field.name, values)

    @classmethod
    def from_edges(
        cls,
        edges: ArrayLike,
        scores: ArrayLike,
        labels: ArrayLike,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fill given bins, such as those that `score_bins` chose on other events.

        Args:
            edges: The edges, in rising order. Events outside them are left out, so
                `[cut, np.inf]` makes a counting experiment. The last edge counts as inside.
            scores, labels, sample_weight: As for `score_bins`.

        Returns:
            The bins, whatever their simulation errors.
        """
        edges, events = _checked_edges(edges), _Events.checked(scores, labels, sample_weight)
        count = len(edges) - 1
        inside = (edges[0] <= events.scores) & (events.scores <= edges[-1])
        bins = np.searchsorted(edges[1:-1], events.scores, side="right")
        signal, background = (
            events.weights * (inside & members) for members in (events.is_signal, ~events.is_signal)
        )
        return cls(
            edges,
            checks.as_floats(np.bincount(bins, signal, count), "signal"),
            checks.as_floats(np.bincount(bins, background, count), "background"),
            np.sqrt(np.bincount(bins, signal**2, count)),
            np.sqrt(np.bincount(bins, background**2, count)),
        )

    def to_frame(self) -> pd.DataFrame:
        """Return a table with a row for each bin: `low`, `high`, the yields and their errors."""
        yields = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        return pd.DataFrame({"low": self.edges[:-1], "high": self.edges[1:]} | yields)

    def significance(
        self, background_uncertainty: float = 0.0, *, simulation_error: bool = True
    ) -> float:
        """Compute the median discovery significance of a fit to all the bins.

        Args:
            background_uncertainty: The relative uncertainty of the background's normalisation,
                such as 0.05 for 5%. All bins share it, so those with little signal constrain it.
            simulation_error: Whether each bin's background may also move within its simulation
                error. True by default.

        Returns:
            The Asimov significance, in standard deviations.
        """
        return self._fit(background_uncertainty, simulation_error).significance

    def workspace(
        self,
        background_uncertainty: float = 0.0,
        *,
        simulation_error: bool = True,
        channel: str = "score",
    ) -> dict[str, Any]:
        """Describe the likelihood of `significance` as a pyhf workspace.

        The parameter of interest is the signal strength, `mu`. The observed counts are the Asimov
        data with signal: replace them with the real counts to unblind.

        Args:
            background_uncertainty: As for `significance`. It becomes the `normsys` modifier
                `background_norm`.
            simulation_error: As for `significance`. It becomes a `staterror` modifier.
            channel: The name of the one channel, `"score"` by default. Give each category its
                own, to combine their workspaces.

        Returns:
            Plain dicts and lists, for `json.dump` or `pyhf.Workspace`.
        """
        if not isinstance(channel, str) or not channel:
            raise HornbeamError(f"channel must be a name, not {channel!r}.")
        fit = self._fit(background_uncertainty, simulation_error)
        modifiers: list[dict[str, Any]] = []
        # pyhf's default ranges would cut short the fit of a large signal, and overstate it.
        parameters: list[dict[str, Any]] = []
        if background_uncertainty > 0:
            factor = 1 + float(background_uncertainty)
            scales = {"hi": factor, "lo": 1 / factor}
            modifiers.append({"name": "background_norm", "type": "normsys", "data": scales})
            if (reach := 2 * abs(fit.pull)) > 5:
                parameters.append({"name": "background_norm", "bounds": [[-reach, reach]]})
        if simulation_error:
            name, errors = f"staterror_{channel}", self.background_error.tolist()
            modifiers.append({"name": name, "type": "staterror", "data": errors})
            if (reach := 2 * float(fit.factors.max())) > 10:
                parameters.append({"name": name, "bounds": [[1e-10, reach] for _ in errors]})
        strength = {"name": "mu", "type": "normfactor", "data": None}
        samples = [
            {"name": "signal", "data": self.signal.tolist(), "modifiers": [strength]},
            {"name": "background", "data": self.background.tolist(), "modifiers": modifiers},
        ]
        return {
            "version": "1.0.0",
            "channels": [{"name": channel, "samples": samples}],
            "observations": [{"name": channel, "data": (self.signal + self.background).tolist()}],
            "measurements": [
                {"name": "discovery", "config": {"poi": "mu", "parameters": parameters}}
            ],
        }

    def _fit(self, uncertainty: float, simulation_error: bool) -> BackgroundFit:
        checks.check_fraction(uncertainty, "background_uncertainty", may_be_zero=True)
        check_yields(self.signal, self.background)
        errors = self.background_error if simulation_error else np.zeros(len(self.background))
        return fit_background(self.signal, self.background, errors / self.background, uncertainty)


def score_bins(
    scores: ArrayLike,
    labels: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    max_error: float = 0.1,
    max_bins: int = 10,
) -> ScoreBins:
    """Bin a score so that no bin's background rests on too few simulated events.

    From the highest score down, a bin grows until it holds `1 / max_bins` of the signal, and a
    positive background whose error is within the limit. The edges are not tuned to the
    significance, which would pick out the background's downward fluctuations.

    Args:
        scores: A score for each event, higher for signal, from a model that never saw the event.
        labels: 1 or True for signal, and 0 or False for background.
        sample_weight: The number of real events that each one stands for. It may be negative.
            These are not the rescaled weights of training. By default, 1.
        max_error: The limit on the relative simulation error of each bin's background,
            `sqrt(sum(w ** 2)) / sum(w)`. The default, 0.1, takes 100 events of equal weight.
        max_bins: The most bins. By default, 10.

    Returns:
        The bins. Their outer edges are infinite, and events with the same score share a bin.

    Examples:
        >>> import numpy as np
        >>> from hornbeam import hep
        >>> labels = np.arange(20_000) % 2
        >>> scores = np.random.default_rng(0).normal(2 * labels)
        >>> bins = hep.score_bins(scores, labels, np.where(labels, 0.01, 1))
        >>> bool((bins.background_error <= 0.1 * bins.background).all())
        True
    """
    checks.check_fraction(max_error, "max_error")
    checks.check_count(max_bins, "max_bins")
    events = _Events.checked(scores, labels, sample_weight)
    negated, ranks = np.unique(-events.scores, return_inverse=True)
    signal, background = events.weights * events.is_signal, events.weights * ~events.is_signal
    sums = np.array([np.bincount(ranks, each) for each in (signal, background, background**2)])
    ends = _bin_ends(sums, max_error, max_bins)
    edges = [-np.inf, *(-negated[end - 1] for end in reversed(ends[:-1])), np.inf]
    return ScoreBins.from_edges(edges, events.scores, events.is_signal, events.weights)


def _bin_ends(sums: Floats, max_error: float, max_bins: int) -> list[int]:
    """Where each bin ends, given the signal, background and its variance at each falling score."""
    signal, background, variance = sums.sum(axis=1)
    for name, total in (("signal", signal), ("background", background)):
        if total <= 0:
            raise HornbeamError(f"the weights of the {name} sum to {total:g}, and not above 0.")

    def is_sound(held: Floats) -> Any:
        is_precise = np.sqrt(held[2]) <= max_error * held[1] * (1 - _ROUNDING)
        return is_precise & (held[1] > 0) & (held[0] >= 0)

    if not is_sound(sums.sum(axis=1)):
        raise HornbeamError(
            f"the whole background has a simulation error of {variance**0.5 / background:.3g}, so "
            f"no bin can keep under max_error={max_error}. Raise it, or simulate more events."
        )
    starts, count = [0], sums.shape[1]
    while len(starts) < max_bins and starts[-1] < count:
        running = np.cumsum(sums[:, starts[-1] :], axis=1)
        is_full = is_sound(running) & (running[0] >= signal / max_bins * (1 - _ROUNDING))
        if not is_full.any():
            break
        starts.append(starts[-1] + int(is_full.argmax()) + 1)
    # The lowest bin takes what is left, and joins its neighbours until it is sound too.
    while not is_sound(sums[:, starts[-1] :].sum(axis=1)):
        starts.pop()
    return [*starts[1:], count]


class _Events(NamedTuple):
    scores: Floats
    is_signal: NDArray[np.bool_]
    weights: Floats

    @classmethod
    def checked(cls, scores: ArrayLike, labels: ArrayLike, weights: ArrayLike | None) -> Self:
        if np.ndim(labels) != 1 or not np.size(labels):
            raise HornbeamError(
                f"labels must have a 1 or a 0 for each event, but its shape is {np.shape(labels)}."
            )
        column = pd.Series(np.asarray(labels))
        if (unknown := ~((column == 0) | (column == 1)).to_numpy()).any():
            row = int(unknown.argmax())
            raise HornbeamError(
                f"the label in row {row + 1:,} is {str(column.iloc[row])!r}. Give 1 or True for "
                "signal, and 0 or False for background, as `labels == 's'` does."
            )
        return cls(
            checks.finite_column(scores, "scores", len(column)),
            (column == 1).to_numpy(bool),
            checks.event_weights(weights, "sample_weight", len(column)),
        )


def _checked_edges(edges: ArrayLike) -> Floats:
    values = checks.as_floats(edges, "edges")
    if values.ndim != 1 or len(values) < 2 or not (values[1:] > values[:-1]).all():
        raise HornbeamError(f"edges must be two or more numbers in rising order, not {edges!r}.")
    return values
