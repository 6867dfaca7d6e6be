"""A model from XGBoost's JSON or UBJSON document, checked so that kernels can trust it."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np

from hornbeam._engine.arrays import F32, Array
from hornbeam._engine.data.adapters import MOST_FEATURES
from hornbeam._engine.data.categories import MOST_CATEGORIES, FeatureCategories
from hornbeam._engine.data.names import read_feature_names, read_feature_types
from hornbeam._engine.errors import HornbeamError, NewerFormatError, warn
from hornbeam._engine.model import document_keys, ubjson
from hornbeam._engine.model.checks import array_of, check, text_in
from hornbeam._engine.model.forest import Linear, Model, OffsetIntercept
from hornbeam._engine.model.reading_trees import read_rounds
from hornbeam._engine.params import parse_value, resolve
from hornbeam._engine.params.objectives import OBJECTIVE_PARAMS

_FAULTS = (ValueError, TypeError, AttributeError, IndexError, OverflowError)
_OLD_BINARY = (
    "it has XGBoost's old binary format. Load it in the XGBoost that wrote it, and save it under "
    "a name that ends in .json"
)


@contextmanager
def reading(origin: str, kind: str = "JSON or UBJSON model") -> Iterator[None]:
    """Turn whatever a malformed document raises into one error. `origin` names it."""
    try:
        yield
    except NewerFormatError:
        raise
    except (KeyError, RecursionError, *_FAULTS) as error:
        causes = {KeyError: f"it has no entry {error}", RecursionError: "it is nested too deeply"}
        cause = causes.get(type(error), str(error).rstrip("."))
        raise HornbeamError(f"{origin} is not a valid {kind}: {cause}.") from None


def _is_old_binary(content: bytes) -> bool:
    """That format has no sure mark, but near its top the booster follows the objective."""
    names = rb"\0(reg|binary|multi|count|rank|survival):\w+.\0{7}(gbtree|dart|gblinear)"
    return bool(re.search(names, content[:256], re.DOTALL))


def read_document(content: bytes) -> Any:
    check(len(content) > 0, "it is empty")
    check(not content.startswith(b"\x80"), "it is a pickle. Open it with pickle.load")
    if re.match(rb"\{[iUIlL#]", content):  # A count, or the length of the first key.
        return ubjson.loads(content)
    check(not _is_old_binary(content), _OLD_BINARY)
    return json.loads(content)


def model_from(document: Any) -> Model:
    check(not isinstance(document, list), "it is a list, as a dump is, and dumps cannot be loaded")
    check(document_keys.AUTO_KEY not in document, "load it with AutoClassifier or AutoRegressor")
    learner = document["learner"]
    attributes = dict(learner["attributes"].items())
    check(all(isinstance(text, str) for text in attributes.values()), "an attribute is not text")
    # JSON can spell half a character, which could never be saved again.
    "".join([*attributes, *attributes.values(), *(learner.get("feature_names") or ())]).encode()
    notes = _notes(attributes.pop(document_keys.NOTES_KEY, None))
    _warn_if_newer(document.get("version", ()))
    booster, shape = learner["gradient_booster"], learner["learner_model_param"]
    width = int(shape["num_feature"])
    check(0 < width <= MOST_FEATURES, f"num_feature is {width:,}; the limit is {MOST_FEATURES:,}")
    objective = parse_value("objective", learner["objective"]["name"])
    model = Model(
        objective=objective,
        settings=_settings(objective, learner["objective"]),
        num_class=parse_value("num_class", shape["num_class"]),
        num_target=parse_value("num_target", shape.get("num_target", 1)),
        base_score_is_given=shape.get("boost_from_average") == "0",
        num_features=width,
        feature_names=read_feature_names(learner.get("feature_names") or None, width),
        feature_types=read_feature_types(learner.get("feature_types") or None, width),
        position_bias=_position_bias(learner["objective"]),
        attributes=attributes,
        notes=notes,
    )
    check(min(model.num_class, model.num_target) <= 1, "it has both classes and several targets")
    base_score = parse_value("base_score", text_in(shape, "base_score"))
    check(len(base_score) in (1, model.outputs), "base_score lacks a value for each output")
    model.base_score = base_score * (model.outputs // len(base_score))
    if document_keys.INTERCEPT_KEY in notes:
        model.offset_intercept = _offset_intercept(notes.pop(document_keys.INTERCEPT_KEY), model)
    if booster["name"] == "gblinear":
        model.linear = _linear(booster["model"], width, model.outputs)
    else:
        check(booster["name"] in ("gbtree", "dart"), f"its booster is {booster['name']!r}")
        model.rounds = read_rounds(booster, width, model.outputs)
        model.categories = _read_categories(
            booster.get("gbtree", booster)["model"].get("cats"), width
        )
    return model


def _warn_if_newer(version: Any) -> None:
    """XGBoost's files have no format number, and what a later one adds would be passed over."""
    release = tuple(map(int, version[:2]))
    if release > document_keys.XGBOOST_VERSION[:2]:
        warn(
            f"The model is from XGBoost {'.'.join(map(str, release))}, which is newer than any "
            "that this hornbeam knows. Check its predictions, or upgrade hornbeam."
        )


def _notes(text: str | None) -> dict[str, Any]:
    if text is None:
        return {}
    notes = dict(json.loads(text).items())
    version = notes.pop("format")
    if version > document_keys.FORMAT_VERSION:
        raise NewerFormatError("The model", version, document_keys.FORMAT_VERSION)
    return notes


def _offset_intercept(note: Any, model: Model) -> OffsetIntercept:
    check(isinstance(note["round"], int) and note["round"] >= 0, "its intercept names no round")
    values = array_of(note, "values", np.float32, model.outputs)
    return OffsetIntercept(note["round"], tuple(values.tolist()))


def _settings(objective: str, document: Any) -> dict[str, Any]:
    key, names, _ = OBJECTIVE_PARAMS[objective]
    stated, defaults = document.get(key, {}), resolve({"objective": objective})
    return {
        name: parse_value(name, text_in(stated, name))
        if name in stated
        else getattr(defaults, name)
        for name in names
    }


def _position_bias(document: Any) -> F32 | None:
    if not len(document.get(document_keys.BIAS_KEYS[0], ())):
        return None
    return np.stack([array_of(document, key, np.float32) for key in document_keys.BIAS_KEYS])


def _linear(document: Any, width: int, outputs: int) -> Linear:
    weights = array_of(document, "weights", np.float32, (width + 1) * outputs)
    rounds = document.get("boosted_rounds", 0)
    check(isinstance(rounds, int) and 0 <= rounds < 2**31, "boosted_rounds is not a count")
    return Linear(weights.reshape(-1, outputs), rounds)


def _read_categories(document: Any, width: int) -> FeatureCategories:
    columns = document["enc"] if document else []
    check(len(columns) in (0, width), "cats does not have an entry for each feature")
    lists = {feature: _level_list(column) for feature, column in enumerate(columns)}
    return {feature: categories for feature, categories in lists.items() if len(categories)}


def _level_list(column: Any) -> Array:
    if "offsets" in column:
        offsets = array_of(column, "offsets", np.int32).tolist()
        text = array_of(column, "values", np.int16).astype(np.uint8).tobytes()
        check([0, *offsets, len(text)] == sorted([0, *offsets, len(text)]), "cats has bad offsets")
        categories = np.array(
            [text[start:stop].decode() for start, stop in pairwise(offsets)], object
        )
    else:
        dtype, values = document_keys.INTEGER_TYPES[column["type"]], column["values"]
        if isinstance(values, list):
            check(set(map(type, values)) <= {int}, "cats holds values of the wrong type")
            categories = np.array(values, dtype)
        else:  # UBJSON has no wide unsigned types, so their bits come as signed ones.
            categories = array_of(column, "values", np.int64).astype(dtype)
    check(
        len(set(categories.tolist())) == len(categories) <= MOST_CATEGORIES,
        "cats repeats a category",
    )
    return categories
