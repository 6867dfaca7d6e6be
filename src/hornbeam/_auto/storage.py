"""The model file, as docs/formats.md lays it out. Reading checks all that prediction trusts.

The file's keys are fixed: `statistics` holds the target encodings, `spread` the conformal model,
`levels` a column's categories, and `novelty` its unseen rate.
"""

import json
from typing import Any, NamedTuple, get_args

import numpy as np

from hornbeam._auto.additive import AdditiveModel, LinearSplines
from hornbeam._auto.ensemble import Ensemble, Member
from hornbeam._auto.features import ColumnStatistics, FeatureEncoder
from hornbeam._auto.intervals import ConformalModel
from hornbeam._auto.target_encoding import Grouping, TargetEncoding
from hornbeam._engine import (
    AUTO_KEY,
    F64,
    Array,
    NewerFormatError,
    all_below,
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
from hornbeam.core import Booster

_FORMAT = 2  # Format 1 differs only in having no kinds of column but number, category and date.


class AutoState(NamedTuple):
    """All that a fitted estimator knows. A classifier has no `conformal`, and its `unit` is 1."""

    ensemble: Ensemble
    conformal: ConformalModel | None
    origin: float  # A prediction is `origin + unit * margin`.
    unit: float
    loss: float
    importances: F64

    @property
    def schema(self) -> Schema:
        return self.ensemble.encoder.schema

    def unscaled(self, margins: F64) -> F64:
        """The ensemble's margins in the units of the target."""
        return margins * self.unit + self.origin


def write(model: AutoState, as_json: bool) -> bytes:
    """The content of a model file, as JSON or else UBJSON."""
    ensemble, additive, conformal = model.ensemble, model.ensemble.additive, model.conformal
    description = {
        "origin": model.origin,
        "unit": model.unit,
        "loss": model.loss,
        "record": model.schema.record(),
        "has_names": model.schema.has_names,
        "columns": list(map(_write_column, model.schema.columns, ensemble.encoder.statistics)),
    }
    document: dict[str, Any] = {
        AUTO_KEY: _FORMAT,
        "description": json.dumps(description),
        "prior": ensemble.prior,
        "importances": model.importances,
        "statistics": [
            {
                "features": np.array(grouping.features, np.int64),
                "keys": grouping.keys.view(np.int32),  # JSON's readers would round 64 bits.
                "shape": np.array(tables.shape, np.int64),
                "tables": tables.ravel(),
            }
            for grouping, tables in ensemble.encodings
        ],
        "members": [_write_member(member, as_json) for member in ensemble.members],
    }
    if additive:
        numbers = {"coefficients": additive.coefficients.ravel(), "typical": additive.term_means}
        document["additive"] = additive.splines._asdict() | numbers
    if conformal:
        document["spread"] = _write_member(conformal.member, as_json) | {"scores": conformal.scores}
    return to_json(document).encode() if as_json else ubjson.dumps(document)


def _write_column(column: Column, statistics: ColumnStatistics) -> dict[str, Any]:
    return {
        "name": column.name,
        "kind": column.kind,
        "origin": statistics.origin,
        "levels": [] if column.categories is None else column.categories.tolist(),
        "novelty": statistics.unseen_rate,
    }


def _write_member(member: Member, as_json: bool) -> dict[str, Any]:
    files = [
        each.save_raw("json").decode() if as_json else np.frombuffer(each.save_raw(), np.uint8)
        for each in member.boosters
    ]
    return {"weight": np.array([member.weight]), "boosters": files}


def read(content: bytes, origin: str) -> AutoState:
    """Read and check the content of a model file. `origin` names it in an error."""
    with reading(origin, "model of AutoClassifier or AutoRegressor"):
        document = read_document(content)
        check("learner" not in document, "it is a single booster. Load it with Booster")
        if document[AUTO_KEY] > _FORMAT:
            raise NewerFormatError(origin, document[AUTO_KEY], _FORMAT)
        description = json.loads(text_in(document, "description"))
        ensemble = _ensemble(document, description)
        outputs, conformal = len(ensemble.prior), None
        if "spread" in document:
            check(outputs == 1, "it has intervals for several outputs")
            conformal = _conformal(document["spread"], len(ensemble.input_features) + 1)
        importances = array_of(
            document, "importances", np.float64, len(ensemble.encoder.statistics)
        )
        start, unit, loss = (_number(description, key) for key in ("origin", "unit", "loss"))
        check(unit > 0, "its unit is not above 0")
        has_classes = ensemble.encoder.schema.classes is not None
        check(has_classes == (conformal is None), "it needs classes, or else intervals")
        return AutoState(ensemble, conformal, start, unit, loss, importances)


def _number(document: Any, key: str) -> float:
    return float(array_of({key: [document[key]]}, key, np.float64)[0])


def _column(document: Any) -> Column:
    name, kind, categories = text_in(document, "name"), document["kind"], document["levels"]
    check(kind in get_args(Kind), "a column is of an unknown kind")
    if kind != "category":
        check(not categories, "a column has categories, but is of another kind")
        return Column(name, kind)
    types = set(map(type, categories))
    check(isinstance(categories, list) and types in (set(), {int}, {str}), "categories are mixed")
    check(len(set(categories)) == len(categories), "a column's categories repeat")
    if not categories:  # Format 1 had no kind for an empty column.
        return Column(name, "empty")
    whole = np.uint64 if types == {int} and max(categories) >= 2**63 else np.int64
    return Column(name, kind, np.array(categories, whole if types == {int} else object))


def _encoder(description: Any, outputs: int) -> FeatureEncoder:
    stored, has_names = description["columns"], bool(description["has_names"])
    check(stored, "it has no columns")
    columns = tuple(map(_column, stored))
    schema = Schema.from_record(description["record"], max(outputs, 2), columns, has_names)
    require_unique(schema.names)
    statistics = [
        ColumnStatistics(_number(each, "origin"), _number(each, "novelty")) for each in stored
    ]
    return FeatureEncoder(schema, statistics)


def _ensemble(document: Any, description: Any) -> Ensemble:
    prior = array_of(document, "prior", np.float64)
    encoder = _encoder(description, len(prior))
    width = len(encoder.sources)
    check(len(prior) not in (0, 2), "its prior has the wrong length")
    encodings = [_target_encoding(each, width) for each in document["statistics"]]
    nominal = [(feature,) for feature in np.flatnonzero(encoder.is_nominal).tolist()]
    categories = [each.grouping for each in encodings[: len(nominal)]]
    check([each.features for each in categories] == nominal, "a category lacks its target encoding")
    additive = None
    if "additive" in document:
        groups = sum(each.size for each in categories)
        additive = _additive(document["additive"], width, groups, len(prior))
    inputs = width - len(nominal) + sum(each.tables.shape[2] for each in encodings)
    members = [_member(each, inputs, len(prior)) for each in document["members"]]
    folds = {len(each.tables) for each in encodings} | {len(each.boosters) for each in members}
    check(len(folds) <= 1, "its parts have different numbers of folds")
    return Ensemble(encoder, prior, encodings, additive, members)


def _features(document: Any, width: int) -> Array:
    features = array_of(document, "features", np.int64)
    check(all_below(features, width), "it names a feature that it lacks")
    return features


def _target_encoding(document: Any, width: int) -> TargetEncoding:
    features, keys = _features(document, width), array_of(document, "keys", np.int32).view(np.int64)
    check(len(features) and len(keys) and (keys[1:] > keys[:-1]).all(), "its groups are not sorted")
    grouping = Grouping(tuple(features.tolist()), keys)
    shape = array_of(document, "shape", np.int64, 3)
    check(shape.min() > 0 and shape[1] == grouping.size, "a target encoding has the wrong shape")
    return TargetEncoding(grouping, array_of(document, "tables", np.float32).reshape(shape))


def _additive(document: Any, width: int, groups: int, outputs: int) -> AdditiveModel:
    features = _features(document, width)
    numbers = (
        array_of(document, key, np.float32, len(features)) for key in LinearSplines._fields[1:]
    )
    terms = len(features) + groups + 1
    coefficients = array_of(document, "coefficients", np.float64, terms * outputs)
    term_means = array_of(document, "typical", np.float64, terms)
    return AdditiveModel(
        LinearSplines(features, *numbers), coefficients.reshape(terms, outputs), term_means
    )


def _member(document: Any, inputs: int, outputs: int) -> Member:
    boosters = []
    for file in document["boosters"]:
        check(isinstance(file, str | np.ndarray), "a booster is neither text nor bytes")
        booster = Booster(model_file=file.encode() if isinstance(file, str) else file.tobytes())
        own = booster._learner.model
        check(booster.num_features() <= inputs, "a booster reads inputs that do not exist")
        check(own.outputs == outputs, "a booster has the wrong number of outputs")
        check(not (own.feature_names or own.feature_types), "a booster has features of its own")
        boosters.append(booster)
    check(boosters, "a member has no boosters")
    return Member(float(array_of(document, "weight", np.float64, 1)[0]), boosters)


def _conformal(document: Any, inputs: int) -> ConformalModel:
    scores = array_of(document, "scores", np.float32)
    check(len(scores) and (np.diff(scores, prepend=0) >= 0).all(), "its scores are not sorted")
    return ConformalModel(_member(document, inputs, 1), scores)
