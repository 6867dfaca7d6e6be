"""Rows as a model reads them, with their outcomes and the model's predictions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hornbeam._api.dmatrix.building import set_info
from hornbeam._api.fitted import FittedModel
from hornbeam._api.signed_weights import set_signed_weights
from hornbeam._engine import (
    F32,
    F64,
    I64,
    ROW_FIELDS,
    Array,
    Dataset,
    Dense,
    Features,
    HornbeamError,
    constant_margins,
    exposure_of,
    on_host,
    predicted_rates,
    read_margins,
    require,
    select_rows,
)
from hornbeam._evaluation.kinds import ModelKind, kind_of

_NUDGE = 2.0**-7


@dataclass(frozen=True)
class ModelRows:
    """Model input from `model.read`, with any labels, weights and queries set on it."""

    model: FittedModel
    dataset: Dataset
    given_exposure: F32 | None = None
    """For a model of rates that has no offset: what its predictions are multiplied by."""

    adjusted: F64 | None = None
    """The predictions of a wrapper that changes the model's own, as calibration does."""

    @property
    def count(self) -> int:
        return self.dataset.rows

    @property
    def has_scores(self) -> bool:
        """Whether `predictions` are more than classes. A hinge's are not, unless calibrated."""
        if self.adjusted is not None or kind_of(self.model) is ModelKind.MULTICLASS:
            return True
        return self.model.objective.predicts != "class"

    @cached_property
    def labels(self) -> F64:
        """Rows by targets."""
        return self.dataset.labels("Scoring").T.astype(np.float64)

    @cached_property
    def weights(self) -> F64:
        return self.dataset.weights.astype(np.float64)

    @cached_property
    def exposure(self) -> F32 | None:
        """What each row's prediction is proportional to, if anything."""
        if self.given_exposure is not None:
            return self.given_exposure
        return exposure_of(self.model.device, self.model.objective, self.dataset)

    @cached_property
    def margins(self) -> F32:
        return np.asarray(self.model.margins(self.dataset), np.float32)

    @cached_property
    def predictions(self) -> F64:
        """Rows by outputs. A classifier's are probabilities if `has_scores`, else 0 or 1."""
        if self.adjusted is not None:
            return self._times_exposure(self.adjusted)
        if self.exposure is None or self.given_exposure is not None:
            return self.predictions_from(self.margins)
        # In the margins, each offset would leave a rounding error of its own.
        dataset = self.dataset.with_features(self.dataset.features)
        dataset.set_field("base_margin", np.zeros(self.count, np.float32))
        return _totals(self._through_link(ModelRows(self.model, dataset).margins), self.exposure)

    def predictions_from(self, margins: F32) -> F64:
        """The predictions that the model would make from these margins."""
        return self._times_exposure(self._through_link(margins))

    @cached_property
    def constant(self) -> F64:
        """The best predictions for these rows that use no feature, but any offset or exposure."""
        model, dataset, exposure = self.model, self.dataset, self.given_exposure
        if self.adjusted is not None and model.objective.name == "binary:hinge":
            return np.tile(np.average(self.labels, 0, self.weights), (self.count, 1))
        if exposure is not None and model.objective.margin_scale != "log prediction":
            rate = self.weights @ self.labels / (self.weights @ exposure)
            return np.asarray(rate * exposure[:, None])
        if exposure is not None:
            dataset = dataset.with_features(dataset.features)
            dataset.set_field("base_margin", np.log(exposure))
        params = model.objective.params
        if model.objective.name == "binary:logitraw":  # It starts at the mean, not its log-odds.
            params = replace(params, objective="binary:logistic")
        return self._through_link(constant_margins(model.device, params, dataset, model.outputs))

    def _through_link(self, margins: F32) -> F64:
        objective = self.model.objective
        link = objective.predict if objective.task == "survival" else objective.probabilities
        return on_host(link(self.model.device, margins.copy())).astype(np.float64)

    def _times_exposure(self, rates: F64) -> F64:
        return rates if self.given_exposure is None else _totals(rates, self.given_exposure)

    def take(self, chosen: I64, query_sizes: I64 | None = None) -> Self:
        """These rows, in this order. They are in no queries, unless those have sizes."""
        part = select_rows(self.dataset, chosen)
        if query_sizes is not None:
            part.set_field("group", query_sizes)
        exposure, adjusted = taken(self.given_exposure, chosen), taken(self.adjusted, chosen)
        return replace(self, dataset=part, given_exposure=exposure, adjusted=adjusted)

    def outcomes(self) -> "ModelRows":
        """The rows without their features: enough to score predictions, and quick to `take`."""
        bare = Dataset(Features(Dense(np.empty((self.count, 0), np.float32))), self.dataset.nthread)
        kept = (*ROW_FIELDS, "group_ptr")
        bare.fields = {name: each for name, each in self.dataset.fields.items() if name in kept}
        return ModelRows(self.model, bare, self.given_exposure)

    def with_exposure(self, exposure: Any) -> Self:
        """The rows with an exposure that the model knows nothing of, after checking it."""
        model = self.model
        if kind_of(model) is not ModelKind.REGRESSION or model.outputs > 1:
            raise HornbeamError(
                "An exposure is for a model of one count or amount, but this one's task is "
                f"{kind_of(model).value.lower()}, with {model.outputs} output(s)."
            )
        if self.dataset.base_margin is not None:
            raise HornbeamError(
                "The model has an offset here already, which takes the place of an exposure. Leave "
                "the exposure out."
            )
        values = read_margins(exposure, "The exposure", self.count)
        if values.shape[1] > 1:
            raise HornbeamError(f"The exposure must be one value for each of {self.count:,} rows.")
        require(values > 0, values, "The exposure must be above 0")
        # A copy, since metrics keep sums of the exposure with the dataset.
        dataset = self.dataset.with_features(self.dataset.features)
        return replace(self, dataset=dataset, given_exposure=values[:, 0])


def _totals(rates: F64, exposure: F32) -> F64:
    """Rates times the exposure, from which `predicted_rates` gives rows of one rate the same one.

    It rounds, so each rate first moves a few of float32's last bits towards its rounded value.
    """
    rounded = predicted_rates(rates.astype(np.float32), np.ones(1, np.float32)).astype(np.float64)
    return np.asarray((rates * (1 - _NUDGE) + rounded * _NUDGE) * exposure[:, None])


def taken(values: Array | None, chosen: I64) -> Array | None:
    """The chosen rows of an array that may be absent."""
    return None if values is None else values[chosen]


def why_unlabelled(model: FittedModel, dataset: Dataset) -> str | None:
    """Why the rows cannot be scored against outcomes, or None if they can."""
    fields = dataset.fields
    if model.objective.needs_label_bounds:
        if not {"label_lower_bound", "label_upper_bound"} <= set(fields):
            name = model.objective.name
            return f"{name} needs a DMatrix with label_lower_bound and label_upper_bound."
    elif "label" not in fields:
        return "the data has no labels."
    if kind_of(model) is ModelKind.RANKING and "group_ptr" not in fields:
        return "ranking needs each row's query: as qid, a column 'qid', or a DMatrix's groups."
    return None


def check_labels(model: FittedModel, dataset: Dataset) -> None:
    """Raise unless the labels suit the model's objective and its outputs."""
    objective = model.objective
    targets = 1 if objective.task == "multiclass" else model.outputs
    objective.check_labels(dataset)
    columns = dataset.fields["label"].shape[1] if "label" in dataset.fields else 1
    if objective.count_outputs(columns) != targets:
        raise HornbeamError(f"The model has {targets} target(s), but the data has {columns}.")


def takes_signed_weights(model: FittedModel) -> bool:
    """Whether the model's scores and charts are all weighted sums over rows."""
    return kind_of(model) not in (ModelKind.QUANTILES, ModelKind.RANKING, ModelKind.SURVIVAL)


def set_fields(model: FittedModel, dataset: Dataset, fields: dict[str, Any]) -> None:
    """Like `set_info`, but rows may have negative weights if the model takes them."""
    weights = fields.get("weight")
    if weights is None or not takes_signed_weights(model):
        set_info(dataset, fields)
    else:
        set_info(dataset, fields | {"weight": None})
        set_signed_weights(dataset, weights)
