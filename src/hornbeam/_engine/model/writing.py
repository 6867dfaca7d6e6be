"""A model as XGBoost's JSON or UBJSON document."""

import json
from typing import Any

import numpy as np

from hornbeam._engine.arrays import Array
from hornbeam._engine.data.layouts import starts_from
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.model import document_keys, ubjson
from hornbeam._engine.model.document_keys import ABSENT, NODE_KEYS, parameter_text
from hornbeam._engine.model.forest import LEAF, Model, Tree, trees_of
from hornbeam._engine.params.objectives import OBJECTIVE_PARAMS

_NO_INTEGERS = np.empty(0, np.int32)
_TYPE_NUMBERS = {dtype: number for number, dtype in document_keys.INTEGER_TYPES.items()}


def write_model(model: Model, file_format: str) -> bytes:
    if file_format not in ("json", "ubj"):
        raise HornbeamError(f"raw_format must be 'json' or 'ubj', not {file_format!r}.")
    document = _document(model)
    return to_json(document).encode() if file_format == "json" else ubjson.dumps(document)


def to_json(value: Any) -> str:
    """Like `json.dumps`, but a float32 gets the few digits that it needs."""
    if isinstance(value, dict):
        return (
            "{" + ",".join(f"{to_json(key)}:{to_json(item)}" for key, item in value.items()) + "}"
        )
    if isinstance(value, list):
        return "[" + ",".join(map(to_json, value)) + "]"
    if isinstance(value, np.ndarray):
        with np.printoptions(legacy=False):
            return "[" + ",".join(value.astype(str).tolist()) + "]"
    if isinstance(value, np.float32):
        return np.format_float_scientific(value, trim="0")
    return json.dumps(value, ensure_ascii=False)  # XGBoost does not decode \u escapes.


def _document(model: Model) -> dict[str, Any]:
    notes: dict[str, Any] = {"format": document_keys.FORMAT_VERSION} | model.notes
    if model.offset_intercept:
        notes[document_keys.INTERCEPT_KEY] = model.offset_intercept._asdict()
    attributes = model.attributes | {document_keys.NOTES_KEY: json.dumps(notes, sort_keys=True)}
    if model.linear:
        body = {"boosted_rounds": model.linear.rounds, "weights": model.linear.weights.ravel()}
    else:
        body = _forest(model)
    learner = {
        "attributes": dict(sorted(attributes.items())),
        "feature_names": model.feature_names or [],
        "feature_types": model.feature_types or [],
        "gradient_booster": {"model": body, "name": model.booster},
        "learner_model_param": shape_section(model),
        "objective": objective_section(model),
    }
    return {"learner": learner, "version": list(document_keys.XGBOOST_VERSION)}


def shape_section(model: Model) -> dict[str, str]:
    return {
        "base_score": parameter_text("base_score", model.base_score),
        "boost_from_average": str(int(not model.base_score_is_given)),
        "num_class": str(model.num_class),
        "num_feature": str(model.num_features or 0),
        "num_target": str(model.num_target),
    }


def size_section(model: Model) -> dict[str, str]:
    trees = sum(map(len, model.rounds))
    return {"num_parallel_tree": str(model.parallel_trees), "num_trees": str(trees)}


def objective_section(model: Model) -> dict[str, Any]:
    section: dict[str, Any] = {"name": model.objective}
    if key := OBJECTIVE_PARAMS[model.objective].key:
        section[key] = {name: parameter_text(name, value) for name, value in model.settings.items()}
    if model.settings.get("lambdarank_unbiased"):
        bias = np.empty((2, 0), np.float32) if model.position_bias is None else model.position_bias
        section |= dict(zip(document_keys.BIAS_KEYS, bias, strict=True))
    return dict(sorted(section.items()))


def _forest(model: Model) -> dict[str, Any]:
    trees = trees_of(model.rounds)
    forest = {
        "cats": _write_categories(model),
        "gbtree_model_param": size_section(model),
        "iteration_indptr": np.cumsum([0, *map(len, model.rounds)]).tolist(),
        "tree_info": [tree.output for tree in trees],
        "trees": [_tree(tree, index, model) for index, tree in enumerate(trees)],
    }
    if any(tree.scale != 1 for tree in trees):
        forest["weight_drop"] = [np.float32(tree.scale) for tree in trees]
    return forest


def _write_categories(model: Model) -> dict[str, Any]:
    if not any(map(len, model.categories.values())):
        return {"enc": [], "feature_segments": _NO_INTEGERS, "sorted_idx": _NO_INTEGERS}
    none = np.empty(0, object)
    lists = [model.categories.get(feature, none) for feature in range(model.num_features or 0)]
    columns, orders = zip(*map(_category_list, lists), strict=True)
    return {
        "enc": list(columns),
        "feature_segments": starts_from(np.array(list(map(len, lists)))).astype(np.int32),
        "sorted_idx": np.concatenate(orders).astype(np.int32),
    }


def _category_list(categories: Array) -> tuple[dict[str, Any], Array]:
    """One feature's categories, and the order in which XGBoost searches them."""
    if categories.dtype != object:
        document = {"type": _TYPE_NUMBERS[categories.dtype], "values": categories}
        return document, np.argsort(categories)
    texts = [text.encode() for text in categories]
    offsets = starts_from(np.array(list(map(len, texts)))) if texts else _NO_INTEGERS
    column = {
        "offsets": offsets.astype(np.int32),
        "values": np.frombuffer(b"".join(texts), np.int8),
    }
    as_signed = [memoryview(text).cast("b").tolist() for text in texts]
    return column, np.array(sorted(range(len(texts)), key=as_signed.__getitem__), np.int32)


def _tree(tree: Tree, index: int, model: Model) -> dict[str, Any]:
    nodes = tree.nodes
    is_leaf, is_categorical = nodes["left"] == LEAF, nodes["category_count"] > 0
    splits = np.flatnonzero(~is_leaf)
    parents = np.zeros(len(nodes), np.int32)
    parents[nodes["left"][splits]] = parents[nodes["right"][splits]] = splits
    parents[0] = ABSENT if tree.vectors is None else LEAF
    document = {key: nodes[name] for name, key in NODE_KEYS.items()} | {
        "base_weights": nodes["weight"],
        "categories": tree.categories,
        "categories_nodes": np.flatnonzero(is_categorical).astype(np.int32),
        "categories_segments": nodes["first_category"][is_categorical].astype(np.int64),
        "categories_sizes": nodes["category_count"][is_categorical].astype(np.int64),
        "default_left": nodes["default_left"].astype(np.uint8),
        "id": index,
        "parents": parents,
        "split_type": is_categorical.astype(np.uint8),
        "tree_param": {
            "num_deleted": str(np.count_nonzero(nodes["feature"] == ABSENT)),
            "num_feature": str(model.num_features),
            "num_nodes": str(len(nodes)),
            "size_leaf_vector": "1" if tree.vectors is None else str(model.outputs),
        },
    }
    if tree.vectors is not None:  # A leaf's right child is its place among the leaves.
        places = np.where(is_leaf, np.cumsum(is_leaf) - 1, nodes["right"]).astype(np.int32)
        document["right_children"], document["base_weights"] = places, tree.vectors.ravel()
        document["leaf_weights"] = tree.vectors[is_leaf].ravel()
    return dict(sorted(document.items()))
