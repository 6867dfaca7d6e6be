"""`FittedModel`: any trained model, as scoring, explanations and the report use it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from hornbeam._engine import (
    F32,
    F64,
    I64,
    LEAF,
    Array,
    Dataset,
    Device,
    HornbeamTypeError,
    Matrix,
    ObjectiveFunction,
    Tree,
    joined_nodes,
    on_host,
    refuse_infinities,
    trees_of,
    values_of,
)
from hornbeam._tabular.inputs import conform, read_for_model
from hornbeam._tabular.labels import class_names
from hornbeam._tabular.schema import Schema
from hornbeam.core import Booster, DMatrix


class FittedModel(Protocol):
    """A booster, or the ensemble of an automatic estimator. Nothing changes it once it is made."""

    schema: Schema
    outputs: int
    booster: Booster | None
    """The model's one booster, with all of its rounds. An ensemble has none."""

    rounds: int
    """How many of the booster's rounds it predicts with."""

    importances: F64 | None
    """Each column's share of importance, where training measured it."""

    @property
    def objective(self) -> ObjectiveFunction:
        """Its loss and its link."""

    @property
    def device(self) -> Device:
        """Where the objective's functions and the metrics are to run."""

    @property
    def trees(self) -> list[Tree]:
        """All the trees that it predicts with."""

    def used_columns(self) -> I64:
        """The columns that predictions may depend on."""

    def read(self, data: Any, missing: float | None = None, base_margin: Any = None) -> Dataset:
        """A table, an array or a sparse matrix as model input, which the methods below take.

        `missing` takes the place of the schema's. A table's offset columns become its base margin.
        """

    def column_values(self, dataset: Dataset) -> Matrix:
        """One number for each row and column: a value, days, or a category's code."""

    def margins(self, dataset: Dataset) -> Array:
        """Rows by outputs, before the link function."""

    def predict(self, dataset: Dataset) -> Array:
        """The objective's predictions as rows by outputs. Several classes get probabilities."""

    def shap_values(self, dataset: Dataset, background: Dataset | None = None) -> Array:
        """Rows by outputs by columns, and then the bias. Together they add up to the margins.

        With a `background`, they are interventional. An ensemble refuses one.
        """

    def intervals(self, dataset: Dataset, coverage: float) -> F64 | None:
        """A lower and an upper bound for each row, or None if the model has no intervals."""


class BoosterModel:
    """A copy of a `Booster` as a `FittedModel`, which predicts up to the best round.

    `schema` takes the place of the booster's own, and `iteration_range` of those rounds.
    """

    importances: F64 | None = None

    def __init__(
        self,
        booster: Booster,
        schema: Schema | None = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> None:
        own = booster.copy()
        self.booster: Booster | None = own
        self._learner = own._learner
        self._model = self._learner.start()
        self.schema = schema or Schema.of(self._model)
        self.objective, self.outputs = self._learner.predictor.objective, self._model.outputs
        self._range = self._learner.predictor.resolve(iteration_range or (0, best_end(own)))
        self.rounds = self._range[1] - self._range[0]

    @property
    def device(self) -> Device:
        return self._learner.device

    @property
    def trees(self) -> list[Tree]:
        return trees_of(self._model.rounds[slice(*self._range)])

    def used_columns(self) -> I64:
        if self._model.linear:
            return np.flatnonzero(self._model.linear.weights[:-1].any(axis=1))
        nodes = joined_nodes(self.trees)
        return np.unique(nodes["feature"][nodes["left"] != LEAF]).astype(np.int64)

    def read(
        self, data: Any, missing: float | None = None, base_margin: Any = None, by_name: bool = True
    ) -> Dataset:
        """It takes a `DMatrix` too. Without `by_name`, columns go by their positions."""
        if isinstance(data, DMatrix):
            dataset = conform(data._dataset, self._model, by_name)
        else:
            schema = self.schema if missing is None else replace(self.schema, missing=missing)
            threads = self._learner.params.nthread
            dataset = read_for_model(
                data, self._model, schema.missing, base_margin, by_name, threads, schema
            )
            refuse_infinities(dataset)
        return self._learner.predictor.validate(
            self.device, dataset, by_name and dataset.names is not None
        )

    def column_values(self, dataset: Dataset) -> Matrix:
        return values_of(dataset.features)

    def start_margins(self, dataset: Dataset) -> F32:
        """The margins before the first tree: the intercept, or the rows' base margins."""
        return on_host(self._learner.predictor.base_margins(self.device, dataset))

    def margins(self, dataset: Dataset, iteration_range: tuple[int, int] | None = None) -> F32:
        return on_host(self._learner.margins(dataset, iteration_range or self._range))

    def predict(self, dataset: Dataset) -> F32:
        objective = self.objective
        link = objective.probabilities if objective.task == "multiclass" else objective.predict
        return on_host(link(self.device, self._learner.margins(dataset, self._range)))

    def shap_values(self, dataset: Dataset, background: Dataset | None = None) -> F32:
        predictor = self._learner.predictor
        if background is not None:
            return predictor.interventional_values(self.device, dataset, background, self._range)
        return predictor.contributions(self.device, dataset, self._range, exact=True, pairs=False)

    def intervals(self, dataset: Dataset, coverage: float) -> None:
        return None


def fitted_model(model: object, argument: str = "model") -> FittedModel:
    """A booster or a fitted estimator as a `FittedModel`. `argument` names it in an error."""
    own: Callable[[], FittedModel] | None = getattr(model, "_fitted_model", None)
    return own() if own else BoosterModel(booster_of(model, argument))


def class_labels(model: FittedModel) -> list[str]:
    """The names of a classifier's classes."""
    classes = model.schema.classes
    return class_names(np.arange(max(model.outputs, 2)) if classes is None else classes)


def gain_shares(trees: list[Tree], width: int) -> F64:
    """Each of `width` features' share in the gain of these trees' splits."""
    nodes = joined_nodes(trees)
    splits = nodes[nodes["left"] != LEAF]
    gains = np.bincount(splits["feature"], splits["gain"], width).astype(np.float64)
    return np.asarray(gains / (gains.sum() or 1))


def quantiles_of(model: FittedModel) -> tuple[str, tuple[float, ...]]:
    """The word `quantile` or `expectile`, and the level of each output. Other models have none."""
    parameter = model.objective.level_parameter
    if parameter is None:
        return "", ()
    return parameter.removesuffix("_alpha"), tuple(getattr(model.objective.params, parameter))


def booster_of(model: object, argument: str) -> Booster:
    """The booster itself, or a fitted estimator's."""
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    if not isinstance(booster, Booster):
        raise HornbeamTypeError(
            f"{argument} must be a hornbeam Booster or estimator, "
            f"not {type(model).__module__}.{type(model).__name__}."
        )
    return booster


def is_linear(booster: Booster) -> bool:
    """Whether the booster is `gblinear`."""
    return booster._learner.start().linear is not None


def linear_weights(booster: Booster) -> F32:
    """A row for each feature and a last one for the bias, by a column for each output."""
    linear = booster._learner.start().linear
    assert linear is not None
    return linear.weights.copy()


def best_end(booster: Booster) -> int:
    """The round after the one that early stopping found best, or else 0, which means all."""
    best = booster.attr("best_iteration")
    if best is None or not best.isdecimal() or is_linear(booster):  # It keeps only its last round.
        return 0
    return min(int(best) + 1, booster.num_boosted_rounds())
