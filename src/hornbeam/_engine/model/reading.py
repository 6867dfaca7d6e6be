"""A model from XGBoost's JSON or UBJSON document, checked so that kernels can trust it."""

import json
import re
from itertools import pairwise
from typing import Any

import numpy as np

from hornbeam._engine.arrays import Array
from hornbeam._engine.data.names import read_feature_names, read_feature_types
from hornbeam._engine.errors import HornbeamError, NotBuiltError, not_built
from hornbeam._engine.model import ubjson
from hornbeam._engine.model.forest import LEAF, TREE_NODE, Model, Round, Tree
from hornbeam._engine.model.writing import ABSENT, FORMAT_VERSION, NODE_KEYS, NOTES_KEY
from hornbeam._engine.params import parse_value

_MOST_CLASSES = 1_000_000


class _NewerFormatError(HornbeamError):
    pass


def read_model(content: bytes, origin: str) -> Model:
    """`origin` names the file or buffer in an error."""
    try:
        _check(len(content) > 0, "it is empty")
        # In UBJSON an object opens with a count or with the length of its first key.
        is_binary = re.match(rb"\{[iUIlL#]", content)
        return _model(ubjson.loads(content) if is_binary else json.loads(content))
    except (NotBuiltError, _NewerFormatError):
        raise
    except KeyError as error:
        cause = f"it has no entry {error}"
    except (
        ValueError,
        TypeError,
        AttributeError,
        IndexError,
        OverflowError,
        RecursionError,
    ) as error:
        cause = str(error).rstrip(".")
    raise HornbeamError(f"{origin} is not a valid JSON or UBJSON model: {cause}.")


def _check(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _model(document: Any) -> Model:
    learner = document["learner"]
    attributes = dict(learner["attributes"].items())
    _check(all(isinstance(text, str) for text in attributes.values()), "an attribute is not text")
    notes = _notes(attributes.pop(NOTES_KEY, None))
    booster, shape = learner["gradient_booster"], learner["learner_model_param"]
    _refuse_unbuilt(booster, shape)

    width, num_class = int(shape["num_feature"]), int(shape["num_class"])
    _check(0 < width <= ABSENT, f"num_feature is {width}")
    _check(0 <= num_class <= _MOST_CLASSES, f"num_class is {num_class}")
    outputs = max(1, num_class)
    base_score = parse_value("base_score", shape["base_score"])
    _check(len(base_score) in (1, outputs), "base_score does not have a value for each output")
    settings = learner["objective"].get("reg_loss_param", {})
    return Model(
        objective=parse_value("objective", learner["objective"]["name"]),
        num_class=num_class,
        scale_pos_weight=parse_value("scale_pos_weight", settings.get("scale_pos_weight", 1)),
        base_score=base_score * (outputs // len(base_score)),
        base_score_is_given=shape.get("boost_from_average") == "0",
        num_features=width,
        feature_names=read_feature_names(learner.get("feature_names") or None, width),
        feature_types=read_feature_types(learner.get("feature_types") or None, width),
        rounds=_rounds(booster["model"], width, outputs),
        attributes=attributes,
        notes=notes,
    )


def _notes(text: str | None) -> dict[str, Any]:
    if text is None:
        return {}
    notes = dict(json.loads(text).items())
    version = notes.pop("format")
    if version > FORMAT_VERSION:
        raise _NewerFormatError(
            f"The model has format {version}, from a newer hornbeam; this one reads formats up to "
            f"{FORMAT_VERSION}. Upgrade hornbeam."
        )
    return notes


def _refuse_unbuilt(booster: Any, shape: Any) -> None:
    if booster["name"] != "gbtree":
        raise not_built(f"models with booster={booster['name']!r}")
    if len(booster.get("weight_drop", booster["model"].get("weight_drop", []))):
        raise not_built("models trained with dropout (dart)")
    if int(shape.get("num_target", 1)) != 1:
        raise not_built("models with several targets")


def _array(values: Any, key: str, length: int, dtype: Any) -> Array:
    array = np.asarray(values)
    _check(array.shape == (length,), f"{key} does not have {length:,} entries")
    kinds = "biuf" if np.dtype(dtype).kind == "f" else "biu"
    _check(not length or array.dtype.kind in kinds, f"{key} holds values of the wrong type")
    with np.errstate(over="ignore", invalid="ignore"):
        converted = array.astype(dtype)
    fits = np.isfinite(converted) if "f" in kinds else converted == array
    _check(fits.all(), f"{key} holds a number that is not finite, or too large")
    return converted


def _rounds(forest: Any, width: int, outputs: int) -> list[Round]:
    count = len(forest["trees"])
    sizes = forest["gbtree_model_param"]
    _check(int(sizes["num_trees"]) == count, "num_trees is not the number of trees")
    targets = _array(forest["tree_info"], "tree_info", count, np.int32)
    _check(((targets >= 0) & (targets < outputs)).all(), "tree_info names an unknown output")
    trees = []
    for index, (document, output) in enumerate(zip(forest["trees"], targets.tolist(), strict=True)):
        try:
            _check(document["id"] == index, "the id is not its position")
            trees.append(_tree(document, width, output))
        except NotBuiltError:
            raise
        except ValueError as error:
            raise ValueError(f"in tree {index:,}, {error}") from None

    step = outputs * int(sizes.get("num_parallel_tree", 1))
    _check(step > 0, "num_parallel_tree is not positive")
    starts = [int(start) for start in forest.get("iteration_indptr", range(0, count + 1, step))]
    in_order = all(stop - start >= outputs for start, stop in pairwise(starts))
    _check(in_order and starts[0] == 0 and starts[-1] == count, "the rounds do not cover the trees")
    return [tuple(trees[start:stop]) for start, stop in pairwise(starts)]


def _tree(document: Any, width: int, output: int) -> Tree:
    if int(document["tree_param"].get("size_leaf_vector", 1)) > 1:
        raise not_built("models with vector leaves")
    if np.any(document.get("split_type", False)):
        raise not_built("models with categorical splits")
    count = int(document["tree_param"]["num_nodes"])
    _check(count > 0, "there are no nodes")
    columns = {
        name: _array(document[key], key, count, TREE_NODE[name]) for name, key in NODE_KEYS.items()
    }
    nodes = np.empty(count, TREE_NODE)
    for name, column in columns.items():
        nodes[name] = column
    nodes["default_left"] = nodes["default_left"] != 0

    is_split = nodes["left"] != LEAF
    features = nodes["feature"][is_split]
    _check(((features >= 0) & (features < width)).all(), "a split's feature is out of range")
    _check((nodes["right"][~is_split] == LEAF).all(), "a node has only one child")
    children = np.concatenate([nodes["left"][is_split], nodes["right"][is_split]])
    _check(((children > 0) & (children < count)).all(), "a child is out of range, or is the root")
    _check(np.bincount(children, minlength=1).max() <= 1, "a node has two parents")
    return Tree(nodes, _depth(nodes), output)


def _depth(nodes: Array) -> int:
    """With one parent each and none for the root, no cycle can be reached from the root."""
    left, right = nodes["left"].tolist(), nodes["right"].tolist()
    level, depth, reached = [0], 0, 0
    while splits := [node for node in level if left[node] != LEAF]:
        level = [side[node] for node in splits for side in (left, right)]
        depth, reached = depth + 1, reached + len(splits)
    _check(reached == len(left) - left.count(LEAF), "a split cannot be reached from the root")
    return depth
