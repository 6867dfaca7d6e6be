"""The learner: a model with its parameters, from round to round."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from hornbeam._engine.arrays import Tensor
from hornbeam._engine.backend import Device
from hornbeam._engine.boost import dart, model_params, replicas, training
from hornbeam._engine.boost.base import GradientBooster
from hornbeam._engine.boost.features import with_features_of
from hornbeam._engine.boost.gradients import CustomObjective
from hornbeam._engine.boost.margin_cache import MarginCache
from hornbeam._engine.boost.model_sync import ModelState, ModelUpdate, changes_between
from hornbeam._engine.boost.saved_params import notes_with_params
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.devices import SERIAL_CPU, device_for
from hornbeam._engine.errors import HornbeamError, warn
from hornbeam._engine.inference import make_predictor
from hornbeam._engine.inference.predictor import IterationRange, Predictor
from hornbeam._engine.metrics import parse_metric
from hornbeam._engine.model.forest import Model, Round
from hornbeam._engine.params import Params, ParamsLike, parse, resolve
from hornbeam._engine.params.reading import Given
from hornbeam._engine.runtime.cluster import ALONE, Cluster
from hornbeam._engine.runtime.threads import get_thread_pool

_UPDATE_PARAMS = ("process_type", "updater", "refresh_leaf")


class LearnerState(NamedTuple):
    """A model and what goes with it. It is replaced whole, so no reader sees parts of two."""

    model: Model
    given: Given
    params: Params
    predictor: Predictor | None = None  # None until the model has its features.
    cache: MarginCache | None = None
    to_update: list[Round] | None = None  # The rounds that `process_type="update"` began with.

    @property
    def has_learned(self) -> bool:
        return bool(self.model.round_count or self.to_update)

    def with_model(self, model: Model, *, same_features: bool = False) -> "LearnerState":
        """The state for another model. With `same_features`, validated data stays valid."""
        if model.num_features is None:
            return self._replace(model=model, predictor=None, cache=None)
        predictor = make_predictor(model, self.predictor if same_features else None)
        return self._replace(model=model, predictor=predictor, cache=MarginCache(predictor))


class Learner:
    """A model, its parameters, and the booster that trains it.

    A model starts when it first needs data, which fixes its features and its outputs. Until then
    its parameters may come one by one, and need not fit together.

    Whatever changes it holds the lock. A reader of more than one thing takes `pinned()` instead.
    """

    cluster: Cluster = ALONE
    trains_elsewhere = False
    """Whether other processes train it. The parameter `device` is then for those."""

    is_in_run = False
    """Whether a `training_run` will say, at its end, if the model has learned nothing."""

    def __init__(self, model: Model | None = None, given: Given | None = None) -> None:
        self._locks: dict[int, threading.RLock] = {}
        self._offered: Dataset | None = None
        self._warned: set[str] = set()
        self.load(model or Model(), given or {})

    @property
    def _lock(self) -> "threading.RLock":
        """One for each process: the thread that held it at a fork does not exist in the child."""
        process = os.getpid()
        return self._locks.get(process) or self._locks.setdefault(process, threading.RLock())

    @property
    def model(self) -> Model:
        return self.state.model

    @property
    def params(self) -> Params:
        return self.state.params

    @property
    def predictor(self) -> Predictor:
        """The model's predictor. It starts the model if need be."""
        return self.state.predictor or self._start(None)

    @property
    def device(self) -> Device:
        """The device, with the calling thread's pool. It serves for one call, on this thread."""
        if self.trains_elsewhere:
            return SERIAL_CPU
        return device_for(self.state.params, self.cluster, self._warn)

    def _warn(self, *messages: str, params: Params | None = None) -> None:
        if not (params or self.params).verbosity:
            return
        for message in messages:
            if message not in self._warned:
                self._warned.add(message)
                warn(message)

    # The model and its parameters

    def load(self, model: Model, given: Given) -> None:
        """Replace the model and the parameters, and free what training holds."""
        with self._lock:
            self.state = LearnerState(model, given, resolve(given)).with_model(model)
            self._booster: GradientBooster | None = None
            self._booster_input: tuple[Dataset, int] | None = None
            self._saved_params: Params | None = None  # Those that the model's notes have.
            self._label_columns = model.num_target
            self._why_constant: str | None = None
            self._agreed: replicas.Agreement | None = None

    def load_model(self, model: Model) -> None:
        """Replace the model, and those parameters that it states."""
        with self._lock:
            self.load(model, model_params.given_with(model, self.lasting_params()))

    def reset(self) -> None:
        """Free what training holds, and leave any cluster."""
        with self._lock:
            self.load(self.snapshot(), self.lasting_params())
            self.cluster, self.trains_elsewhere = ALONE, False

    def copy(self) -> "Learner":
        with self._lock:
            twin = Learner(self.model.copy(), self.lasting_params())
            twin._offered, twin._warned = self._offered, set(self._warned)
            return twin

    def pinned(self) -> "Learner":
        """A view for reading, which keeps this model and these parameters whatever comes later."""
        if self.state.predictor is None:
            self._start(None)
        view = object.__new__(Learner)
        vars(view).update(vars(self), _booster=None, _booster_input=None)
        return view

    def lasting_params(self) -> Given:
        """The parameters to save or copy. An update that has begun must not start over."""
        state = self.state
        if state.to_update is None:
            return dict(state.given)
        return {name: value for name, value in state.given.items() if name not in _UPDATE_PARAMS}

    def set_params(self, changes: ParamsLike, *, replace_all: bool = False) -> None:
        """Set all of these parameters, or none if one fails. `replace_all` forgets the others."""
        with self._lock:
            state = self.state
            given, warnings = parse(changes, {} if replace_all else state.given)
            params = resolve(given)
            for name in params.eval_metric:
                parse_metric(name)
            self._warn(*warnings, params=params)
            if state.predictor and model_params.changes_model(state.params, params):
                if state.has_learned:
                    model = model_params.reconfigured(self.device, state.predictor, params)
                else:
                    columns = self._label_columns
                    model = model_params.configured(self.device, state.model, params, columns)
                state = state.with_model(model, same_features=True)
                given, params = model_params.without_base_score(given)
                self._booster = None
            to_update = state.to_update if params.is_update and not replace_all else None
            self.state = state._replace(given=given, params=params, to_update=to_update)

    def describe_features(self, **fields: list[str] | None) -> None:
        """Set the model's `feature_names` or `feature_types`."""
        with self._lock:
            self.state = self.state.with_model(replace(self.model, **fields))  # type: ignore[arg-type]
            self._booster = None

    def offer(self, dataset: Dataset) -> None:
        """Name the data to start from, should the model be needed before it is trained."""
        if self.state.predictor is None:
            self._offered = dataset

    def start(self) -> Model:
        """The model, once it has its features and its outputs."""
        return self.predictor.model

    def _start(self, dataset: Dataset | None) -> Predictor:
        with self._lock:
            state, dataset = self.state, dataset or self._offered
            if state.predictor is None:
                if dataset is None:
                    raise HornbeamError("This Booster is not fitted: train it, or load a model.")
                if not dataset.width:
                    raise HornbeamError("The data has no feature columns.")
                columns = dataset.fields["label"].shape[1] if "label" in dataset.fields else 1
                model = with_features_of(state.model, dataset)
                model = model_params.configured(self.device, model, state.params, columns)
                given, params = model_params.without_base_score(state.given)
                self.state = state = LearnerState(model, given, params).with_model(model)
                self._label_columns, self._offered = columns, None
            assert state.predictor is not None
            return state.predictor

    def snapshot(self) -> Model:
        """A copy of the model between two rounds, even while another thread trains it."""
        with self._lock:
            return self.start().copy()

    # Training

    def boost(self, dataset: Dataset, custom: CustomObjective | None = None) -> None:
        """Add one round, whole or not at all."""
        with self._lock:
            if self.state.predictor is None:
                self._start(dataset)
            before, booster, device = self.state, self._booster, self.device
            self._booster = None  # After a failure, its buffers may hold half a tree.
            is_same_data = self._booster_input == (dataset, dataset.version)
            if booster and is_same_data and booster.suits(device, before.params):
                self._add_round(booster, custom)
                self._booster = booster
                return
            del booster  # Free the old buffers before taking new ones.
            try:
                booster = self._make_booster(device, dataset, custom)
                self._add_round(booster, custom)
            except BaseException:
                self.state = before
                raise
            self._booster, self._booster_input = booster, (dataset, dataset.version)
            self._note_if_constant(booster)

    def _make_booster(
        self, device: Device, dataset: Dataset, custom: CustomObjective | None
    ) -> GradientBooster:
        """The stages before a first round: features, validation, binning, the intercept."""
        state, params, self._saved_params = self.state, self.params, None
        self._warn(*training.check_params(state.given, dataset))
        model = with_features_of(state.model, dataset, new_categories=not params.is_update)
        if model is not state.model:
            self.state = state = state.with_model(model.copy())
        predictor = self.predictor
        dataset = predictor.validate(device, dataset)
        to_update = state.to_update
        if params.is_update and to_update is None:
            to_update = model.rounds
        booster = training.make_booster(device, dataset, params, model.outputs, to_update)
        model = training.initial_model(booster, predictor, custom, state.has_learned)
        if to_update is not state.to_update:
            model = replace(model, rounds=[])
        if model is not state.model:
            state = state.with_model(model.copy(), same_features=True)
        self.state = state._replace(to_update=to_update)
        return booster

    def _add_round(self, booster: GradientBooster, custom: CustomObjective | None) -> None:
        state = self.state
        assert state.cache is not None
        model = booster.add_round(state.cache, state.params.eta, custom)
        if model is not self.state.model:
            self.state = self.state.with_model(model, same_features=True)
        if self._saved_params is not state.params:
            model.notes = notes_with_params(model, state.params, booster.dataset)
            self._saved_params = state.params

    def _note_if_constant(self, booster: GradientBooster) -> None:
        # Finding the cause takes all workers, and one of them may want to hear it.
        if self._why_constant is None and (self.params.verbosity or self.cluster.size > 1):
            self._why_constant = booster.why_constant(self.model)
            if not (self.is_in_run or self.params.has_sampling):  # Another sample may split.
                self._warn_if_constant()

    def _warn_if_constant(self) -> bool:
        if self._why_constant is None or not self.model.is_constant:
            return False
        self._warn(f"The model has learned nothing from its features: {self._why_constant}")
        return True

    def margins(
        self,
        dataset: Dataset,
        iteration_range: IterationRange,
        *,
        training: bool = False,
        keep: bool = False,
    ) -> Tensor:
        """A new array of a validated dataset's margins, on the device, from the cache if it can.

        `training` applies the next round's dropout, and `keep` adds the dataset to the cache.
        """
        cache, device = self.state.cache, self.device
        assert cache is not None
        predictor, model = cache.predictor, cache.model
        rounds = predictor.resolve(iteration_range)
        keep = keep or self._agreed is not None  # Its training caches a copy of the user's data.
        if rounds == (0, len(model.rounds)) and (training or keep or dataset in cache):
            with self._lock:
                dropped = dart.choose_dropped(self.params, model.rounds) if training else None
                if dropped is not None:
                    return dart.margins_without(device, predictor, dataset, dropped)
                if keep or dataset in cache:
                    return cache.copy_of(device, dataset)
        return predictor.margins(device, dataset, rounds)

    # Training beside workers that each run the user's program

    @contextmanager
    def in_cluster(self, cluster: Cluster) -> Iterator[None]:
        """Train or evaluate on all workers' rows, once they are known to hold the same model."""
        if cluster.size == 1:
            yield
            return
        with self._lock:
            self.require_agreement(cluster)
            before, self.cluster, self._agreed = self.cluster, cluster, None
            try:
                yield
            finally:
                self.cluster = before
            self._agreed = self._agreement(cluster)

    def require_agreement(self, cluster: Cluster) -> None:
        """Compare with the other workers whatever any of them has changed since the last time."""
        self.start()
        last, now = self._agreed, self._agreement(cluster)
        if not cluster.any(last != now):
            return
        replicas.require_same_params(cluster, self.params)
        if cluster.any(last is None or last.apart_from_eta() != now.apart_from_eta()):
            replicas.require_same_model(cluster, self.model)
            # Preparing the data takes all workers, so none may keep what it has prepared.
            self.state = self.state.with_model(self.model)
            self._booster = self._why_constant = None

    def _agreement(self, cluster: Cluster) -> replicas.Agreement:
        state, booster = self.state, self._booster
        is_prepared = booster and booster.device.pool is get_thread_pool(state.params.nthread)
        rounds = state.model.round_count
        return replicas.Agreement(cluster, state.predictor, rounds, bool(is_prepared), state.params)

    # Training in other processes

    def model_state(self) -> ModelState:
        """All that another process needs to go on with the next round."""
        state = self.pinned().state
        return ModelState(state.model, state.given, state.to_update)

    @classmethod
    def from_model_state(cls, state: ModelState, cluster: Cluster) -> "Learner":
        """A worker's learner, which goes on from the driver's."""
        learner = cls(state.model, state.given)
        learner.state = learner.state._replace(to_update=state.to_update)
        learner.cluster, learner.is_in_run = cluster, True
        return learner

    def set_checked_params(self, given: Given) -> None:
        """Take on parameters that the driver has checked, and that do not change the model."""
        self.state = self.state._replace(given=given, params=resolve(given))

    def update_since(self, before: Model) -> ModelUpdate:
        """What training has done to the model since this `snapshot` of it."""
        return ModelUpdate(*changes_between(before, self.model), self._why_constant)

    def apply_update(self, update: ModelUpdate) -> None:
        """Add the round that the workers have grown."""
        with self._lock:
            state = self.state
            if state.params.is_update and state.to_update is None:
                state = state._replace(to_update=state.model.rounds)
            self.state = state.with_model(update.applied_to(state.model))
            self._why_constant = self._why_constant or update.why_constant


@contextmanager
def training_run(learners: Sequence[Learner]) -> Iterator[None]:
    """Around all the rounds of some models: warns once, at the end, if one has learned nothing."""
    for learner in learners:
        learner.is_in_run = True
    try:
        yield
    finally:
        for learner in learners:
            learner.is_in_run = False
    for learner in learners:
        if learner._warn_if_constant():
            return
