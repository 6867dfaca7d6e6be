"""Reweighting one sample of events to look like another, with boosted trees."""

import json
import math
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from hornbeam._api.booster.persistence import ModelSource, read_model_source
from hornbeam._api.fitted import BoosterModel
from hornbeam._collective import current_cluster
from hornbeam._engine import F32, NewerFormatError, check, listed, reading, warn
from hornbeam._tabular.inputs import frame_of
from hornbeam.core import Booster, DataIter, DMatrix, HornbeamError
from hornbeam.hep import _checks as checks
from hornbeam.hep._checks import Floats
from hornbeam.training import train

_ATTRIBUTE = "hornbeam_reweighter"
_FORMAT = 1
_MOST_UNCOVERED = 0.1  # The share of the target that may lie beyond the original, with no warning.


class Reweighter(BaseEstimator):  # type: ignore[misc]
    """Event weights that make one sample, such as a simulation, look like another.

    The trees fit the logarithm of the ratio of the two densities. Each seeks the regions where the
    reweighted original and the target differ most, and moves the weights there towards agreement.
    It changes the shape alone: the original keeps its total weight. Judge the result on events
    that it was not fitted to.

    Args:
        n_estimators: The number of trees. By default, 40.
        learning_rate: The share of each tree's correction that is applied. By default, 0.5.
        max_depth: The depth of a tree, and so the most columns whose correlation it corrects. By
            default, 2. Large samples bear 3 or 4.
        min_samples_leaf: The fewest events in a leaf, of both samples together. By default, 100.
        reg_lambda: The L2 penalty on a leaf, which damps the corrections in sparse regions. A leaf
            with twice this many events of average weight gets half of its step. By default, 300.
        max_bin: The most bins that a column is cut into. By default, 32.
        n_jobs: The number of threads, which does not change the result. By default, all cores.

    Attributes:
        max_factor_: The largest factor on any fitted event's weight. No new event gets more.
        yield_ratio_: The target's total weight over the original's. Multiply the weights by it to
            match the target's yield too.

    Examples:
        >>> import numpy as np
        >>> from hornbeam import hep
        >>> random = np.random.default_rng(0)
        >>> simulated, real = random.normal(0, 1, (20_000, 2)), random.normal(0.3, 1, (20_000, 2))
        >>> weights = hep.Reweighter().fit(simulated, real).predict_weights(simulated)
        >>> np.average(simulated, axis=0, weights=weights).round(1).tolist()
        [0.3, 0.3]
    """

    def __init__(
        self,
        n_estimators: int = 40,
        *,
        learning_rate: float = 0.5,
        max_depth: int = 2,
        min_samples_leaf: int = 100,
        reg_lambda: float = 300.0,
        max_bin: int = 32,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.reg_lambda = reg_lambda
        self.max_bin = max_bin
        self.n_jobs = n_jobs

    def fit(
        self,
        original: Any,
        target: Any,
        original_weight: ArrayLike | None = None,
        target_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn the weights.

        Args:
            original: The events to reweight: a table or an array. Values may be missing.
            target: The events to imitate, with the same columns. A table's go by name.
            original_weight: The weights that the original events have already, of either sign and
                any scale. By default, 1.
            target_weight: The same for the target, such as sWeights.

        Returns:
            The reweighter itself.
        """
        current_cluster().refuse(type(self).__name__)
        for name in ("n_estimators", "max_depth", "min_samples_leaf"):
            checks.check_count(getattr(self, name), name)
        checks.check_fraction(self.learning_rate, "learning_rate")
        matrix, count = _joined(original, target, self.n_jobs)
        if matrix.num_row() < 2 * self.min_samples_leaf:
            raise HornbeamError(
                f"{matrix.num_row():,} events cannot fill two leaves of min_samples_leaf="
                f"{self.min_samples_leaf}. Lower it and reg_lambda, or give more events."
            )
        weights = _sample_weights(original_weight, "original_weight", count)
        wanted = _sample_weights(target_weight, "target_weight", matrix.num_row() - count)
        params = {
            name: value for name, value in self.get_params().items() if name != "n_estimators"
        }
        loss = _DensityRatioLoss(weights, wanted)
        booster = train(params | {"base_score": 0}, matrix, self.n_estimators, obj=loss)

        margins = np.asarray(booster.predict(matrix, output_margin=True), np.float64)
        highest = float(margins[:count][weights != 0].max())
        uncovered = wanted[margins[count:] > highest].sum() / wanted.sum()
        if uncovered > _MOST_UNCOVERED:
            warn(
                f"{uncovered:.0%} of the target lies where the original has no events, which no "
                "weights can mend. Apply the same selection to both samples."
            )
        max_factor = weights.sum() / _reweighted(weights, margins[:count]).sum()
        scale = _Scale(highest, float(max_factor), float(wanted.sum() / weights.sum()))
        record = {"format": _FORMAT, "parameters": self._saved_params()} | scale._asdict()
        booster.set_attr(**{_ATTRIBUTE: json.dumps(record)})
        self._adopt(booster, scale)
        return self

    def predict_weights(self, original: Any, original_weight: ArrayLike | None = None) -> Floats:
        """Compute the weights that make events like the original sample look like the target.

        Args:
            original: Events with the fitted columns. A table may have others too.
            original_weight: The weights that they have already. By default, 1.

        Returns:
            Each event's new weight: its old one, times a positive factor.
        """
        check_is_fitted(self)
        model = BoosterModel(self._booster)
        assert model.booster is not None
        model.booster.set_param("n_jobs", self.n_jobs)
        if frame_of(original) is None and np.ndim(original) == 1 and len(model.schema.columns) == 1:
            original = _as_rows(original, "original")
        margins = model.margins(model.read(original))[:, 0].astype(np.float64)
        weights = checks.event_weights(original_weight, "original_weight", len(margins))
        # Where the target had events and the original none, the fitted ratio has no bound.
        factors: Floats = self.max_factor_ * np.exp(np.minimum(margins - self._highest_margin, 0))
        return weights * factors

    def save_model(self, fname: str | os.PathLike[str]) -> None:
        """Write the reweighter to a model file, atomically.

        Args:
            fname: The file's name. One that ends in `.json` gets JSON, and `.ubj` UBJSON.
        """
        check_is_fitted(self)
        self._booster.save_model(fname)

    def load_model(self, fname: ModelSource) -> Self:
        """Replace the reweighter, and its parameters but for `n_jobs`, with a saved one.

        Loading runs no code, and a failure changes nothing.

        Args:
            fname: The name of a file from `save_model`, or its bytes.

        Returns:
            The reweighter itself, so that `hep.Reweighter().load_model(fname)` opens a file.
        """
        content, origin = read_model_source(fname)
        booster = Booster()
        booster._load_bytes(content, origin)
        scale, params = _read_record(booster, origin, set(self._saved_params()))
        self.set_params(**params)
        self._adopt(booster, scale)
        return self

    def _saved_params(self) -> dict[str, Any]:
        params = self.get_params().items()
        return {name: np.asarray(value).item() for name, value in params if name != "n_jobs"}

    def _adopt(self, booster: Booster, scale: "_Scale") -> None:
        self._booster = booster
        self._highest_margin, self.max_factor_, self.yield_ratio_ = scale


class _Scale(NamedTuple):
    """What turns the trees' margins into factors."""

    highest_margin: float
    max_factor: float
    yield_ratio: float


def _read_record(booster: Booster, origin: str, names: set[str]) -> tuple[_Scale, dict[str, Any]]:
    """The scale, and the parameters of these names."""
    with reading(origin, "reweighter"):
        text = booster.attr(_ATTRIBUTE)
        check(text is not None, "it holds another kind of model, which hornbeam.load opens")
        record = json.loads(str(text))
        if record["format"] > _FORMAT:
            raise NewerFormatError("The reweighter", record["format"], _FORMAT)
        scale = _Scale(*(float(record[name]) for name in _Scale._fields))
        is_positive = scale.max_factor > 0 and scale.yield_ratio > 0
        check(is_positive and all(map(math.isfinite, scale)), "its factors are out of range")
        return scale, {name: record["parameters"][name] for name in names}


class _DensityRatioLoss:
    """The loss `log(mean of exp(F) over the original) - mean of F over the target`.

    It is least where F is the log of the density ratio. Its gradient, summed over any region, is
    the reweighted original's weight O there less the target's T. So it drives histograms to agree,
    which a classifier's log loss does only roughly.
    """

    def __init__(self, original_weights: Floats, target_weights: Floats) -> None:
        # Each sample weighs half of all the rows, so that reg_lambda counts events.
        self._total = (len(original_weights) + len(target_weights)) / 2
        self._weights = original_weights
        scaled = target_weights * (self._total / target_weights.sum())
        self._gradients = np.concatenate([original_weights * 0, -scaled]).astype(np.float32)

    def __call__(self, margins: F32, _: DMatrix) -> tuple[F32, F32]:
        count = len(self._weights)
        reweighted = _reweighted(self._weights, margins.reshape(-1)[:count])
        self._gradients[:count] = reweighted * (self._total / reweighted.sum())
        # Newton's step, (T - O) / O, has no bound. With these Hessians it is 2 (T - O) / (T + O),
        # which is close to log(T / O), and a split's gain is the samples' chi-squared.
        return self._gradients, np.abs(self._gradients) * np.float32(0.5)


def _reweighted(weights: Floats, margins: Any) -> Floats:
    """The weights times exp(margin), over the largest such factor of an event that has weight."""
    highest = margins.max(where=weights != 0, initial=-np.inf)
    reweighted: Floats = weights * np.exp(np.minimum(margins - highest, 0))
    if not reweighted.sum() > 0:
        raise HornbeamError(
            "the original's negative weights outweigh its positive ones where the target lies. "
            "Raise min_samples_leaf or reg_lambda, or give more events."
        )
    return reweighted


def _sample_weights(given: ArrayLike | None, name: str, count: int) -> Floats:
    weights = checks.event_weights(given, name, count)
    if not 0 < (total := weights.sum()) < np.inf:
        raise HornbeamError(f"{name} sums to {total:g}. A sample's total must be above 0.")
    return weights


class _Samples(DataIter):
    """Tables as batches, which a matrix joins and gives one list of categories."""

    def __init__(self, tables: Sequence[Any]) -> None:
        super().__init__()
        self._tables, self._given = tables, 0

    def reset(self) -> None:
        self._given = 0

    def next(self, input_data: Callable[..., None]) -> bool:
        if self._given == len(self._tables):
            return False
        input_data(data=self._tables[self._given])
        self._given += 1
        return True


def _joined(original: Any, target: Any, threads: int | None) -> tuple[DMatrix, int]:
    """One matrix of the original's rows and then the target's, and how many the first are."""
    first, second = frame_of(original), frame_of(target)
    if (first is None) != (second is None):
        raise HornbeamError("give original and target both as tables, or both as arrays.")
    if first is not None and second is not None:
        if odd := sorted(set(first.columns) ^ set(second.columns), key=str):
            raise HornbeamError(f"only one of original and target has the column {listed(odd)}.")
        original, target = first.to_native(), second.select(first.columns).to_native()
        shapes = first.shape, second.shape
    else:
        original, target = _as_rows(original, "original"), _as_rows(target, "target")
        shapes = original.shape, target.shape
    if not all(shapes[0] + shapes[1]) or shapes[0][1:] != shapes[1][1:]:
        raise HornbeamError(
            f"original has the shape {shapes[0]} and target {shapes[1]}. Both need events, and "
            "the same columns."
        )
    try:
        return DMatrix(_Samples([original, target]), nthread=threads), shapes[0][0]
    except HornbeamError as error:
        raise HornbeamError(f"{error} Batch 0 is the original, and batch 1 the target.") from None


def _as_rows(values: Any, name: str) -> Any:
    """An array of events by columns. A single column may come as a vector."""
    rows = checks.as_floats(values, name)
    return rows.reshape(-1, 1) if rows.ndim < 2 else rows
