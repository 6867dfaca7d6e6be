"""A damaged model is refused as it loads, with the cause, and the booster keeps what it had."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hornbeam
from fuzz import targets
from hornbeam.core import XGBoostError
from tests.models import document

PLAIN, CATEGORIES, CLASSES, VECTORS, LINEAR = range(5)
FOREST, SHAPE = "gradient_booster.model", "learner_model_param"
TREE = f"{FOREST}.trees.0"


def changed(kind, path, value):
    content = document(targets.boosters()[kind])
    *steps, last = (int(step) if step.isdecimal() else step for step in path.split("."))
    holder = content["learner"]
    for step in steps:
        holder = holder[step]
    holder[last] = value
    return json.dumps(content).encode()


@pytest.mark.parametrize(
    ("kind", "path", "value", "cause"),
    [
        (PLAIN, f"{TREE}.left_children.0", 10**8, "tree 0, a child is out of range"),
        (PLAIN, f"{TREE}.left_children.0", -2, "a child is out of range"),
        (PLAIN, f"{TREE}.left_children.0", 2**32 + 1, "too large"),
        (PLAIN, f"{TREE}.left_children.0", 1.5, "wrong type"),
        (PLAIN, f"{TREE}.left_children.1", 0, "or is the root"),
        (PLAIN, f"{TREE}.left_children.1", 1, "two parents"),
        (PLAIN, f"{TREE}.left_children.0", -1, "only one child"),
        (PLAIN, f"{TREE}.split_indices.0", 3, "feature is out of range"),
        (PLAIN, f"{TREE}.split_conditions.0", np.nan, "not finite"),
        (PLAIN, f"{TREE}.split_conditions.6", 1e39, "not finite"),
        (PLAIN, f"{TREE}.sum_hessian.0", np.inf, "not finite"),
        (PLAIN, f"{TREE}.default_left", [0], "does not have 7 entries"),
        (PLAIN, f"{TREE}.loss_changes.0", "1", "not a list of numbers"),
        (PLAIN, f"{TREE}.id", 1, "not its position"),
        (PLAIN, f"{FOREST}.weight_drop.0", np.nan, "not finite"),
        (PLAIN, f"{FOREST}.iteration_indptr", [0, 1, 3], "do not cover the trees"),
        (PLAIN, f"{FOREST}.gbtree_model_param.num_trees", "3", "num_trees"),
        (PLAIN, f"{SHAPE}.base_score", "[NaN]", "base_score must be a finite"),
        (PLAIN, "objective.name", "reg:other", "Unknown objective"),
        (PLAIN, "feature_names", ["a"], "1 entries for 3 features"),
        (PLAIN, "attributes.note", 1, "not text"),
        (PLAIN, "attributes.note", "\ud800", "surrogates"),
        (CLASSES, f"{FOREST}.tree_info.0", 3, "unknown output"),
        (CLASSES, f"{SHAPE}.num_target", "2", "both classes and several targets"),
        (CLASSES, f"{SHAPE}.base_score", "[1,2]", "a value for each output"),
        (CATEGORIES, f"{TREE}.categories.0", -1, "a category is out of range"),
        (CATEGORIES, f"{TREE}.categories.0", 2**24, "a category is out of range"),
        (CATEGORIES, f"{TREE}.categories_sizes.0", 9, "do not cover the categories"),
        (CATEGORIES, f"{TREE}.categories_nodes.0", 99, "categories_nodes"),
        (CATEGORIES, f"{FOREST}.cats.enc.1.offsets.1", 99, "bad offsets"),
        (CATEGORIES, f"{FOREST}.cats.enc.2.values", [1, 1, 2], "repeats a category"),
        (VECTORS, f"{TREE}.tree_param.size_leaf_vector", "4", "not the number of outputs"),
        (VECTORS, f"{TREE}.leaf_weights", [0.0], "leaf_weights does not have"),
        (LINEAR, f"{FOREST}.weights", [0.0], "does not have 12 entries"),
    ],
)
def test_a_fault_is_named_and_changes_nothing(kind, path, value, cause):
    model = targets.boosters()[PLAIN].copy()
    before = model.save_raw(), model.save_config()
    with pytest.raises(XGBoostError, match=cause):
        model.load_model(changed(kind, path, value))
    assert (model.save_raw(), model.save_config()) == before


def test_a_cycle_apart_from_the_root_is_refused():
    content = document(targets.boosters()[PLAIN])
    tree = content["learner"]["gradient_booster"]["model"]["trees"][0]
    tree["left_children"] = [1, -1, -1, 4, 3, -1, -1]
    tree["right_children"] = [2, -1, -1, 5, 6, -1, -1]
    with pytest.raises(XGBoostError, match="cannot be reached from the root"):
        hornbeam.Booster(model_file=json.dumps(content).encode())


class Marker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
def test_loading_a_model_or_a_matrix_never_unpickles(protocol, tmp_path):
    marker = Marker(tmp_path / "ran")
    (tmp_path / "model.json").write_bytes(pickle.dumps(marker, protocol))
    np.savez(tmp_path / "matrix.npz", hornbeam=np.array([marker]))
    with pytest.raises(XGBoostError, match="not a valid JSON or UBJSON model"):
        hornbeam.Booster(model_file=tmp_path / "model.json")
    with pytest.raises(XGBoostError, match="not a valid saved matrix"):
        hornbeam.DMatrix(tmp_path / "matrix.npz")
    assert not marker.path.exists()


def test_a_dump_is_told_from_a_model(tmp_path):
    targets.boosters()[PLAIN].dump_model(tmp_path / "dump.json", dump_format="json")
    with pytest.raises(XGBoostError, match="dumps cannot be loaded"):
        hornbeam.Booster(model_file=tmp_path / "dump.json")


def test_a_model_as_an_editor_saves_it_loads():
    model = targets.boosters()[CATEGORIES]
    text = json.dumps(document(model), indent=2).replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "utf-16"):
        assert hornbeam.Booster(model_file=text.encode(encoding)).save_raw() == model.save_raw()


def test_newer_files_say_so():
    content = document(targets.boosters()[PLAIN]) | {"version": [4, 0, 0]}
    with pytest.warns(UserWarning, match=r"from XGBoost 4\.0, which is newer"):
        hornbeam.Booster(model_file=json.dumps(content).encode())
    state = targets.boosters()[PLAIN].__getstate__() | {"format": 2}
    with pytest.raises(XGBoostError, match="pickle has format 2, from a newer hornbeam"):
        hornbeam.Booster().__setstate__(state)


@pytest.mark.parametrize("target", targets.TARGETS)
@settings(max_examples=120)
@given(random=st.randoms(use_true_random=True))
def test_any_damage_is_refused_or_harmless(target, random):
    targets.TARGETS[target](random.randrange)
