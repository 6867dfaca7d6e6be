"""A model as XGBoost's JSON or UBJSON document."""

import json
from typing import Any

import numpy as np

from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.model import ubjson
from hornbeam._engine.model.forest import LEAF, Model, Tree, trees_of

XGBOOST_VERSION = (3, 4, 1)
NOTES_KEY = "hornbeam"
FORMAT_VERSION = 1
ABSENT = 2**31 - 1  # The root's parent, and the feature of a node that XGBoost has pruned.

# The document's name for each field of a node.
NODE_KEYS = {
    "weight": "base_weights",
    "default_left": "default_left",
    "left": "left_children",
    "gain": "loss_changes",
    "right": "right_children",
    "value": "split_conditions",
    "feature": "split_indices",
    "cover": "sum_hessian",
}


def write_model(model: Model, file_format: str) -> bytes:
    if file_format not in ("json", "ubj"):
        raise HornbeamError(f"raw_format must be 'json' or 'ubj', not {file_format!r}.")
    document = _document(model)
    return _json(document).encode() if file_format == "json" else ubjson.dumps(document)


def _json(value: Any) -> str:
    """Like `json.dumps`, but a float32 gets the few digits that it needs."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{_json(key)}:{_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_json, value)) + "]"
    if isinstance(value, np.ndarray):
        with np.printoptions(legacy=False):
            return "[" + ",".join(value.astype(str).tolist()) + "]"
    return json.dumps(value, ensure_ascii=False)  # XGBoost does not decode \u escapes.


def _number(value: float) -> str:
    return np.format_float_scientific(np.float32(value), trim="-", exp_digits=1).upper()


def _document(model: Model) -> dict[str, Any]:
    assert model.base_score is not None
    trees = trees_of(model.rounds)
    notes = json.dumps({"format": FORMAT_VERSION} | model.notes, sort_keys=True)
    none = np.empty(0, np.int32)
    forest = {
        "cats": {"enc": [], "feature_segments": none, "sorted_idx": none},
        "gbtree_model_param": {
            "num_parallel_tree": str(len(model.rounds[0]) // model.outputs if trees else 1),
            "num_trees": str(len(trees)),
        },
        "iteration_indptr": np.cumsum([0, *map(len, model.rounds)]).tolist(),
        "tree_info": [tree.output for tree in trees],
        "trees": [_tree(tree, index, model) for index, tree in enumerate(trees)],
    }
    learner = {
        "attributes": dict(sorted((model.attributes | {NOTES_KEY: notes}).items())),
        "feature_names": model.feature_names or [],
        "feature_types": model.feature_types or [],
        "gradient_booster": {"model": forest, "name": "gbtree"},
        "learner_model_param": {
            "base_score": f"[{','.join(map(_number, model.base_score))}]",
            "boost_from_average": str(int(not model.base_score_is_given)),
            "num_class": str(model.num_class),
            "num_feature": str(model.num_features),
            "num_target": "1",
        },
        "objective": _objective(model),
    }
    return {"learner": learner, "version": list(XGBOOST_VERSION)}


def _objective(model: Model) -> dict[str, Any]:
    if model.objective.startswith("multi:"):
        settings = {"softmax_multiclass_param": {"num_class": str(model.num_class)}}
    else:
        settings = {"reg_loss_param": {"scale_pos_weight": _number(model.scale_pos_weight)}}
    return {"name": model.objective, **settings}


def _tree(tree: Tree, index: int, model: Model) -> dict[str, Any]:
    nodes = tree.nodes
    splits = np.flatnonzero(nodes["left"] != LEAF)
    parents = np.zeros(len(nodes), np.int32)
    parents[nodes["left"][splits]] = parents[nodes["right"][splits]] = splits
    parents[0] = ABSENT
    document = {key: nodes[name] for name, key in NODE_KEYS.items()} | {
        "categories": np.empty(0, np.int32),
        "categories_nodes": np.empty(0, np.int32),
        "categories_segments": np.empty(0, np.int64),
        "categories_sizes": np.empty(0, np.int64),
        "default_left": nodes["default_left"].astype(np.uint8),
        "id": index,
        "parents": parents,
        "split_type": np.zeros(len(nodes), np.uint8),
        "tree_param": {
            "num_deleted": str(np.count_nonzero(nodes["feature"] == ABSENT)),
            "num_feature": str(model.num_features),
            "num_nodes": str(len(nodes)),
            "size_leaf_vector": "1",
        },
    }
    return dict(sorted(document.items()))
