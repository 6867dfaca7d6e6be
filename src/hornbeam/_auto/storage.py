"""The model file, as docs/formats.md lays it out. Reading checks all that prediction trusts."""

import json
from typing import Any, get_args

import numpy as np

from hornbeam._auto import older_formats
from hornbeam._auto import stored_parts as parts
from hornbeam._auto.ensemble import Ensemble
from hornbeam._auto.features import ColumnStatistics, FeatureEncoder
from hornbeam._auto.losses import Loss, Tweedie, loss_of_classes
from hornbeam._auto.options import read_loss
from hornbeam._auto.state import AutoState, TrialRecord
from hornbeam._auto.stored_parts import number_in, optional_number_in
from hornbeam._auto.targets import TargetScale
from hornbeam._engine import (
    AUTO_KEY,
    NewerFormatError,
    array_of,
    check,
    read_document,
    reading,
    require_unique,
    text_in,
    to_json,
    ubjson,
)
from hornbeam._tabular.columns import Column, Kind
from hornbeam._tabular.schema import Schema

_FORMAT = 3


def write(model: AutoState, as_json: bool) -> bytes:
    """The content of a model file, as JSON or else UBJSON."""
    ensemble, encoder = model.ensemble, model.ensemble.encoder
    description = {
        "origin": model.scale.origin,
        "unit": model.scale.unit,
        "loss": model.validation_loss,
        "parameters": model.loss.parameters,
        "record": model.schema.record(),
        "has_names": model.schema.has_names,
        "untyped_times": encoder.has_untyped_times,
        "columns": list(map(_write_column, model.schema.columns, encoder.statistics)),
        "words": [each.words for each in encoder.word_scores],
        "trials": [each._asdict() for each in model.trials],
    }
    document: dict[str, Any] = {
        AUTO_KEY: _FORMAT,
        "description": json.dumps(description),
        "prior": ensemble.intercept,
        "importances": model.importances,
        "word_scores": list(map(parts.write_word_scores, encoder.word_scores)),
        "derived": list(map(parts.write_derived, ensemble.derived)),
        "forests": list(map(parts.write_forest, ensemble.forests)),
        "kernels": list(map(parts.write_kernel, ensemble.kernels)),
    }
    if ensemble.additive:
        document["additive"] = parts.write_additive(ensemble.additive)
    if ensemble.trend:
        document["trend"] = parts.write_trend(ensemble.trend)
    if model.conformal:
        document["intervals"] = parts.write_conformal(model.conformal)
    return to_json(document).encode() if as_json else ubjson.dumps(document)


def _write_column(column: Column, statistics: ColumnStatistics) -> dict[str, Any]:
    return {
        "name": column.name,
        "kind": column.kind,
        "origin": statistics.origin,
        "rounded": statistics.is_rounded,
        "levels": [] if column.categories is None else column.categories.tolist(),
        "ordered": column.ordered,
        "novelty": statistics.unseen_rate,
        "latest": statistics.latest,
    }


def read(content: bytes, origin: str) -> AutoState:
    """Read and check the content of a model file. `origin` names it in an error."""
    with reading(origin, "model of AutoClassifier or AutoRegressor"):
        document = read_document(content)
        check("learner" not in document, "it is a single booster. Load it with Booster")
        if document[AUTO_KEY] > _FORMAT:
            raise NewerFormatError(origin, document[AUTO_KEY], _FORMAT)
        description = json.loads(text_in(document, "description"))
        if document[AUTO_KEY] < _FORMAT:
            description = older_formats.description(document, description)
        intercept = array_of(document, "prior", np.float64)
        loss = _loss(description["parameters"], len(intercept))
        encoder = _encoder(document, description, loss)
        if document[AUTO_KEY] < _FORMAT:
            ensemble, conformal = older_formats.read_parts(document, encoder, intercept)
        else:
            ensemble, conformal = _ensemble(document, encoder, intercept), None
            if "intervals" in document:
                conformal = parts.read_conformal(
                    document["intervals"], len(ensemble.input_features)
                )
        has_classes = encoder.schema.classes is not None
        check(
            has_classes == (conformal is None) != loss.is_regression,
            "it needs classes, or else intervals",
        )
        scale = TargetScale(number_in(description, "origin"), number_in(description, "unit"))
        check(scale.unit > 0, "its unit is not above 0")
        is_finite = not isinstance(loss, Tweedie) or scale.origin < np.log(np.finfo(float).max)
        check(is_finite, "its origin is too large")
        importances = array_of(document, "importances", np.float64, len(encoder.statistics))
        trials = [_trial(each) for each in description["trials"]]
        held_out = number_in(description, "loss")
        return AutoState(ensemble, conformal, loss, scale, held_out, importances, trials)


def _loss(parameters: Any, outputs: int) -> Loss:
    objective = text_in(parameters, "objective")
    if objective in ("binary:logistic", "multi:softprob"):
        loss = loss_of_classes(max(outputs, 2))
    else:
        levels, power = parameters.get("quantile_alpha"), parameters.get("tweedie_variance_power")
        loss = read_loss(objective, levels, power)
    check(loss.outputs == outputs, "its prior has the wrong length")
    return loss


def _trial(document: Any) -> TrialRecord:
    numbers = number_in(document, "loss"), number_in(document, "weight")
    return TrialRecord(text_in(document, "name"), *numbers, int(number_in(document, "rounds")))


def _column(document: Any) -> Column:
    name, kind, categories = text_in(document, "name"), document["kind"], document["levels"]
    check(kind in get_args(Kind), "a column is of an unknown kind")
    if kind != "category":
        check(not categories, "a column has categories, but is of another kind")
        return Column(name, kind)
    types = set(map(type, categories))
    check(isinstance(categories, list) and types in (set(), {int}, {str}), "categories are mixed")
    check(len(set(categories)) == len(categories), "a column's categories repeat")
    whole = np.uint64 if types == {int} and max(categories) >= 2**63 else np.int64
    values = np.array(categories, whole if types == {int} else object)
    return Column(name, kind, values, bool(document["ordered"]))


def _encoder(document: Any, description: Any, loss: Loss) -> FeatureEncoder:
    stored, has_names = description["columns"], bool(description["has_names"])
    check(stored, "it has no columns")
    columns = tuple(map(_column, stored))
    schema = Schema.from_record(description["record"], max(loss.outputs, 2), columns, has_names)
    require_unique(schema.names)
    check(schema.is_exposure <= len(schema.offset) <= 1, "it has the wrong number of offsets")
    statistics = [
        ColumnStatistics(
            number_in(each, "origin"),
            number_in(each, "novelty"),
            optional_number_in(each, "latest"),
            bool(each.get("rounded")),
        )
        for each in stored
    ]
    pairs = zip(document.get("word_scores", []), description["words"], strict=True)
    word_scores = [parts.read_word_scores(*each, schema) for each in pairs]
    return FeatureEncoder(schema, statistics, word_scores, bool(description.get("untyped_times")))


def _ensemble(document: Any, encoder: FeatureEncoder, intercept: Any) -> Ensemble:
    width, outputs = len(encoder.sources), len(intercept)
    derived = [parts.read_derived(each, width) for each in document["derived"]]
    inputs = width + sum(each.width for each in derived)
    additive = trend = None
    if "additive" in document:
        categories = [
            parts.read_grouping(each, width) for each in document["additive"]["categories"]
        ]
        additive = parts.read_additive(document["additive"], categories, width, outputs)
    if "trend" in document:
        trend = parts.read_trend(document["trend"], width, outputs)
    return Ensemble(
        encoder,
        intercept,
        derived,
        [parts.read_forest(each, inputs, outputs) for each in document["forests"]],
        additive,
        [parts.read_kernel(each, width, outputs) for each in document["kernels"]],
        trend,
    )
