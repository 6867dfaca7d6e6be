"""A model with its parameters: training it, scoring it and predicting with it."""

import operator
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from hornbeam._engine.arrays import F32
from hornbeam._engine.boost.margins import (
    MarginCache,
    PlanCache,
    starting_margins,
    warn_if_bins_blur,
)
from hornbeam._engine.boost.rounds import TreeTrainer
from hornbeam._engine.boost.settings import (
    MODEL_PARAMS,
    apply_settings,
    as_float32_tuple,
    read_params,
)
from hornbeam._engine.cpu.device import Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.layouts import Matrix, Page, Sparse, SparsePage, shape_of
from hornbeam._engine.data.names import read_feature_names, read_feature_types, require_same_names
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.metrics import metric_named
from hornbeam._engine.metrics.base import Scored
from hornbeam._engine.model.forest import Model
from hornbeam._engine.objectives import objective_of
from hornbeam._engine.params import Params, ParamsLike
from hornbeam._engine.runtime.threads import get_team

CustomGradients = Callable[[F32], tuple[Any, Any]]
_NEUTRAL_BASE_SCORE = 0.5  # XGBoost's, where no built-in loss can estimate one.


class Learner:
    """A model starts when it first meets data, which fixes its features and its intercept.

    Until then, the parameters that belong to it wait in `pending`, since they may come one by one.
    """

    def __init__(self, model: Model | None = None, params: Params | None = None) -> None:
        self.params = params or Params()
        self.pending: dict[str, Any] = {}
        self._lock = threading.RLock()
        self._adopt(model or Model())

    def _adopt(self, model: Model) -> None:
        objective = objective_of(model)
        if model.base_score is not None:
            self._intercept = objective.margin_of(model.base_score)
        self.model, self.objective = model, objective
        self.release_buffers()

    def copy(self) -> "Learner":
        with self._lock:
            twin = Learner(self.model.copy(), self.params)
            twin.pending = dict(self.pending)
            return twin

    def release_buffers(self) -> None:
        with self._lock:
            self._margins, self._plans = MarginCache(), PlanCache()
            self._trainer: TreeTrainer | None = None

    @property
    def device(self) -> Device:
        return Device(get_team(self.params.nthread))

    def set_params(self, given: ParamsLike) -> None:
        with self._lock:
            values = read_params(given, self.params)
            settings = {name: values.pop(name) for name in MODEL_PARAMS if name in values}
            if self.model.num_features is None:
                self.pending |= settings
            elif settings:
                self._adopt(apply_settings(self.device, self.model, settings))
            self.params = replace(self.params, **values)

    def start(self, dataset: Dataset, *, estimate: bool) -> None:
        """Fit the model to its first data, or check later data against it."""
        with self._lock:
            if self.model.num_features is not None:
                self.check_features(dataset.features, dataset.names)
                return
            if not dataset.width:
                raise HornbeamError("The data has no feature columns.")
            model = apply_settings(self.device, self.model, self.pending)
            require_same_names(model.feature_names, dataset.names or model.feature_names)
            if model.base_score is None:
                model.base_score = (_NEUTRAL_BASE_SCORE,) * model.outputs
                if estimate:
                    model.base_score = self._estimate_base_score(model, dataset)
            width = model.num_features = dataset.width
            model.feature_names = read_feature_names(model.feature_names or dataset.names, width)
            model.feature_types = read_feature_types(model.feature_types or dataset.types, width)
            self._adopt(model)
            self.pending = {}

    def _estimate_base_score(self, model: Model, dataset: Dataset) -> tuple[float, ...]:
        dataset.require_weight("The training data")
        objective, labels = objective_of(model), dataset.require_labels("Training")
        objective.check_labels(labels)
        weights = dataset.weights_or_ones()
        return as_float32_tuple(objective.estimate_base_score(self.device, labels, weights))

    def require_started(self) -> int:
        """The number of features."""
        if self.model.num_features is None:
            raise HornbeamError("This Booster is not fitted: train it, or load a model.")
        return self.model.num_features

    def check_features(self, source: Matrix | Page, names: list[str] | None) -> None:
        require_same_names(self.model.feature_names, names)
        expected, width = self.require_started(), shape_of(source)[1]
        # Sparse data, such as a libsvm file, may never mention its last features.
        if width > expected or (width < expected and not isinstance(source, Sparse | SparsePage)):
            raise HornbeamError(
                f"The data has {width:,} feature columns, but the model has {expected:,}."
            )

    def boost(self, dataset: Dataset, custom: CustomGradients | None = None) -> None:
        """Add one round, whole or not at all."""
        with self._lock:
            self.start(dataset, estimate=custom is None)
            given = custom(self._cached_margins(dataset)) if custom else None
            device, params, rounds = self.device, self.params, self.model.rounds
            if self._trainer is None or not self._trainer.suits(device, dataset, params):
                self._trainer = None  # Free the old buffers before taking new ones.
                self._trainer = TreeTrainer(device, dataset, params, self.model.outputs)
            margins = self._margins.take(device, dataset, self._intercept, rounds)
            if given is None:
                self._trainer.compute_gradients(self.objective, margins)
            else:
                self._trainer.use_gradients(*given)
            rounds.append(self._trainer.grow(params, len(rounds), margins))
            self._margins.put(dataset, len(rounds), margins)

    def _cached_margins(self, dataset: Dataset) -> F32:
        """A copy of the margins after all rounds."""
        with self._lock:
            rounds = self.model.rounds
            margins = self._margins.take(self.device, dataset, self._intercept, rounds)
            self._margins.put(dataset, len(rounds), margins)
            return margins.copy()

    def evaluation_margins(self, dataset: Dataset) -> F32:
        self.check_features(dataset.features, dataset.names)
        return self._cached_margins(dataset)

    def scores(self, dataset: Dataset, margins: F32) -> list[tuple[str, float]]:
        """Each built-in metric that the parameters ask for."""
        device, objective, scores = self.device, self.objective, []
        default = () if self.params.disable_default_eval_metric else (objective.default_metric,)
        for name in self.params.eval_metric or default:
            metric, labels = metric_named(name), dataset.require_labels(f"The metric {name}")
            dataset.require_weight("The evaluation data")
            link = objective.probabilities if metric.needs_probabilities else objective.transform
            scored = Scored(link(device, margins.copy()), labels, dataset.weights_or_ones())
            try:
                scores.append((name, metric.score(device, scored)))
            except OverflowError:
                raise HornbeamError(f"{name} is not finite: training has diverged.") from None
        return scores

    def margins(
        self, source: Matrix | Page, base_margin: F32 | None, iteration_range: tuple[int, int]
    ) -> F32:
        """Margins from a range of rounds, for features that have been checked."""
        with self._lock:
            rounds, plans, intercept = self.model.rounds, self._plans, self._intercept
        start, stop = _resolve_range(iteration_range, len(rounds))
        margins = starting_margins(intercept, base_margin, shape_of(source)[0])
        warn_if_bins_blur(source, rounds, start, stop)
        self.device.add_trees(source, plans.plan(rounds, start, stop), margins)
        return margins

    def dataset_margins(self, dataset: Dataset, iteration_range: tuple[int, int]) -> F32:
        count = len(self.model.rounds)
        if dataset in self._margins and _resolve_range(iteration_range, count) == (0, count):
            return self._cached_margins(dataset)
        return self.margins(dataset.features, dataset.base_margin, iteration_range)


def _resolve_range(iteration_range: tuple[int, int], rounds: int) -> tuple[int, int]:
    start, stop = map(operator.index, iteration_range)
    if not 0 <= start <= (stop or rounds) <= rounds:
        raise HornbeamError(
            f"iteration_range {(start, stop)} is not a range within the model's {rounds} rounds."
        )
    return start, stop or rounds
