"""A model with its parameters, from round to round."""

import os
import threading
from collections.abc import Callable
from dataclasses import replace
from itertools import compress

from hornbeam._engine.arrays import F32, Mask, on_host
from hornbeam._engine.backend import Device
from hornbeam._engine.boost import dropout, model_params
from hornbeam._engine.boost.linear import linear_round
from hornbeam._engine.boost.model_sync import ModelState, ModelUpdate
from hornbeam._engine.boost.rounds import Supplied, Trainer
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.devices import SERIAL_CPU, device_for
from hornbeam._engine.errors import HornbeamError, warn
from hornbeam._engine.inference.fast_path import FastPath
from hornbeam._engine.inference.predictor import Predictor, Range
from hornbeam._engine.inference.validation import InputValidator, notes_on, with_features_of
from hornbeam._engine.maths.losses import UserLoss
from hornbeam._engine.metrics import metric_named
from hornbeam._engine.model.forest import Model, Round, trees_of
from hornbeam._engine.objectives import make_objective
from hornbeam._engine.objectives.base import ObjectiveFunction, RoundContext
from hornbeam._engine.params import ParamsLike, parse, resolve
from hornbeam._engine.params.reading import Given, check_for_training
from hornbeam._engine.runtime.cluster import ALONE, Cluster

CustomGradients = Callable[[F32], Supplied] | UserLoss


class Learner:
    """A model starts when it first needs data, which fixes its features and its outputs.

    Until then its parameters may come one by one, and need not fit together.
    """

    objective: ObjectiveFunction
    predictor: Predictor
    shortcut: FastPath | None = None
    cluster: Cluster = ALONE
    trains_elsewhere = False
    """Then the parameter `device` is for the processes that do, and not for this one."""

    def __init__(self, model: Model | None = None, given: Given | None = None) -> None:
        self.model, self.given = model or Model(), given or {}
        self.params = resolve(self.given)
        self.intake = InputValidator()
        self._locks: dict[int, threading.RLock] = {}
        self._offered: Dataset | None = None
        self._label_columns = self.model.num_target
        self._trainer: Trainer | None = None
        self._to_rework: list[Round] | None = None
        self._warned: set[str] = set()
        if self.model.num_features is not None:
            self._adopt(self.model, make_objective(self.params))

    def _adopt(self, model: Model, objective: ObjectiveFunction) -> None:
        predictor = Predictor(model, objective.margin_of(SERIAL_CPU, model.base_score))
        self.predictor, self.shortcut = predictor, FastPath(predictor, objective)
        self.model, self.objective = model, objective

    @property
    def _lock(self) -> "threading.RLock":
        """One for each process: the thread that held it at a fork does not exist in the child."""
        return self._locks.setdefault(os.getpid(), threading.RLock())

    @property
    def device(self) -> Device:
        if self.trains_elsewhere:
            return SERIAL_CPU
        return device_for(self.params, self.cluster, self._warn)

    def copy(self) -> "Learner":
        with self._lock:
            twin = Learner(self.model.copy(), self.lasting_params())
            twin._offered, twin._warned = self._offered, set(self._warned)
            return twin

    def lasting_params(self) -> Given:
        """A rework that has begun belongs to this run, and must not start over in the next."""
        spent = () if self._to_rework is None else ("process_type", "updater", "refresh_leaf")
        return {name: value for name, value in self.given.items() if name not in spent}

    def set_params(self, changes: ParamsLike) -> None:
        """All of them, or none."""
        with self._lock:
            given, warnings = parse(changes, self.given)
            params = resolve(given)
            for name in params.eval_metric:
                metric_named(name)
            self._warn(*warnings, verbosity=params.verbosity)
            is_reached = params.base_score or model_params.reaches_model(self.params, params)
            if self.model.num_features is not None and is_reached:
                if self._has_learned():
                    model = model_params.reconfigured(
                        self.device, self.model, self.objective, params
                    )
                else:
                    model = model_params.shaped(
                        self.device, self.model, params, self._label_columns
                    )
                self._adopt(model, make_objective(params))
                self._trainer = None
                given.pop("base_score", None)  # It is the model's now.
            self.given, self.params = given, resolve(given)

    def _warn(self, *messages: str, verbosity: int | None = None) -> None:
        for message in (
            messages if (self.params.verbosity if verbosity is None else verbosity) else ()
        ):
            if message not in self._warned:
                self._warned.add(message)
                warn(message)

    def _has_learned(self) -> bool:
        return bool(self.model.round_count or self._to_rework)

    def offer(self, dataset: Dataset) -> None:
        """Name the data to start from, should the model be needed before it is trained."""
        if self.model.num_features is None:
            self._offered = dataset

    def start(self, dataset: Dataset | None = None) -> Model:
        with self._lock:
            if self.model.num_features is not None:
                return self.model
            dataset = dataset or self._offered
            if dataset is None:
                raise HornbeamError("This Booster is not fitted: train it, or load a model.")
            if not dataset.width:
                raise HornbeamError("The data has no feature columns.")
            columns = dataset.fields["label"].shape[1] if "label" in dataset.fields else 1
            model = with_features_of(self.model, dataset)
            model = model_params.shaped(self.device, model, self.params, columns)
            self._adopt(model, make_objective(self.params))
            self._label_columns, self._offered = columns, None
            self.given.pop("base_score", None)
            self.params = resolve(self.given)
            return model

    def snapshot(self) -> Model:
        """The model between two rounds, even while another thread trains it."""
        with self._lock:
            return self.start().copy()

    def admit(self, dataset: Dataset, by_name: bool = True) -> Dataset:
        return self.intake.admit(self.device, self.start(), dataset, by_name)

    # Training

    def boost(self, given: Dataset, custom: CustomGradients | None = None) -> None:
        """Add one round, whole or not at all."""
        with self._lock:
            model, device = self.start(given), self.device
            dataset = self.intake.admit(device, model, given)
            if self._trainer is None or not self._trainer.suits(device, dataset, self.params):
                self._prepare(dataset)
            if custom is None:
                dataset.derived("checked", lambda: self._check_labels(dataset), self.objective)
            if not self._has_learned():
                self._begin(dataset, estimate=custom is None)
            model, to_rework = self.model, self._to_rework
            try:
                if self.params.process_type == "update" and to_rework is None:
                    self._to_rework = model.rounds
                    self._adopt(replace(model, rounds=[]), self.objective)
                self._add_round(device, dataset, custom)
            except BaseException:
                self._trainer = None  # Its buffers may hold half a tree.
                if self._to_rework is not to_rework:
                    self._to_rework = to_rework
                    self._adopt(model, self.objective)
                raise

    def _prepare(self, dataset: Dataset) -> None:
        self._trainer = None  # Free the old buffers before taking new ones.
        params, unused = self.params, check_for_training(self.given)
        shares = (params.colsample_bytree, params.colsample_bylevel, params.colsample_bynode)
        if "feature_weights" in dataset.fields and min(shares) == 1:
            unused.append("feature_weights is not used unless a colsample_ parameter is below 1.")
        self._warn(*unused)
        model, named = self.model, with_features_of(self.model, dataset)
        if (named.feature_types, set(named.levels)) != (model.feature_types, set(model.levels)):
            self.intake = (
                InputValidator()
            )  # What it has admitted was coded for the model as it was.
        model.feature_names, model.feature_types = named.feature_names, named.feature_types
        model.levels = named.levels
        self._trainer = Trainer(self.device, dataset, params, self.model.outputs)

    def _check_labels(self, dataset: Dataset) -> None:
        model, objective = self.model, self.objective
        objective.check_labels(dataset)
        columns = dataset.fields["label"].shape[1] if "label" in dataset.fields else 1
        if model.num_class > 1 and objective.task != "multiclass":
            raise HornbeamError(
                f"num_class={model.num_class} needs a multi: objective, not {objective.name}."
            )
        if objective.count_outputs(columns) != model.num_target:
            raise HornbeamError(
                f"The model has {model.num_target} target(s), but label has {columns} column(s)."
            )

    def _begin(self, dataset: Dataset, estimate: bool) -> None:
        model = replace(
            self.model, notes=self.model.notes | notes_on(self.device, self.model, dataset)
        )
        if estimate and not model.base_score_is_given:
            scores = self.objective.estimate_base_score(self.device, dataset)
            model = model_params.with_base_score(self.device, model, self.objective, scores)
        self._adopt(model, self.objective)

    def _add_round(self, device: Device, dataset: Dataset, custom: CustomGradients | None) -> None:
        trainer, params, model = self._trainer, self.params, self.model
        assert trainer is not None
        dropped = dropout.choose_dropped(params, model.rounds)
        task = RoundContext(dataset, model.round_count, model.position_bias)
        if callable(custom):  # It may predict, so the margins are taken only afterwards.
            trainer.use_gradients(custom(self.margins(dataset, (0, 0), training=True, keep=True)))
        margins = (
            self.predictor.take(device, dataset)
            if dropped is None
            else self._without(dataset, dropped)
        )
        if custom is None:
            trainer.compute_gradients(self.objective, task, margins)
        elif isinstance(custom, UserLoss):
            trainer.compute_loss(custom, margins)

        if model.linear:
            linear = linear_round(device, dataset, params, model.linear, trainer.gradients)
            self._adopt(
                replace(model, linear=linear, position_bias=task.position_bias), self.objective
            )
            return
        if params.process_type == "update":
            if len(model.rounds) >= len(self._to_rework or ()):
                raise HornbeamError(
                    f"process_type='update' has only {len(model.rounds)} rounds to rework. "
                    "Pass a trained model as xgb_model, and ask for no more rounds than it has."
                )
            if dropped is None:
                self.predictor.keep(dataset, margins)
            new = trainer.rework(params, (self._to_rework or [])[len(model.rounds)])
        else:
            new = trainer.grow(params, len(model.rounds), margins)
        if dropped is not None:
            rounds = dropout.rescaled(params, model.rounds, dropped, new)
            self._adopt(
                replace(model, rounds=rounds, position_bias=task.position_bias), self.objective
            )
            return
        model.position_bias = task.position_bias  # Ctrl-C can strike after a call, not a store.
        model.rounds.append(new)
        if params.process_type != "update":
            self.predictor.keep(dataset, margins)

    def _without(self, dataset: Dataset, dropped: Mask) -> F32:
        trees = list(compress(trees_of(self.model.rounds), (~dropped).tolist()))
        return self.predictor.margins_of(self.device, dataset, trees)

    # Training in another process

    def handover(self) -> ModelState:
        return ModelState(self.start(), self.given, self._to_rework)

    @classmethod
    def taking_over(cls, handover: ModelState, cluster: Cluster) -> "Learner":
        learner = cls(handover.model, handover.given)
        learner.cluster, learner._to_rework = cluster, handover.to_rework
        return learner

    def follow(self, given: Given) -> None:
        """Take on parameters that the other process has checked, and that leave the model be."""
        self.given, self.params = given, resolve(given)

    def catch_up(self, changes: ModelUpdate) -> None:
        """Add the round that the other process has."""
        with self._lock:
            if self.params.process_type == "update" and self._to_rework is None:
                self._to_rework = self.model.rounds
            self._adopt(changes.applied_to(self.model), self.objective)

    # Prediction

    def margins(self, dataset: Dataset, iteration_range: Range, **options: bool) -> F32:
        return on_host(self.device_margins(dataset, iteration_range, **options))

    def device_margins(
        self,
        dataset: Dataset,
        iteration_range: Range,
        *,
        training: bool = False,
        keep: bool = False,
    ) -> F32:
        """A new array, for data that has been admitted. `training` applies the next dropout."""
        with self._lock:
            predictor, device = self.predictor, self.device
            rounds = predictor.resolve(iteration_range)
            if rounds == (0, len(self.model.rounds)):
                dropped = (
                    dropout.choose_dropped(self.params, self.model.rounds) if training else None
                )
                if dropped is not None:
                    return self._without(dataset, dropped)
                if keep or predictor.is_kept(dataset):
                    margins = predictor.take(device, dataset)
                    predictor.keep(dataset, margins)
                    return margins.copy()
        return predictor.margins(device, dataset, rounds)
