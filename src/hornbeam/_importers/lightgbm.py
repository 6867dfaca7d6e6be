"""LightGBM's text models, as its `save_model` and `model_to_string` write them."""

import json
import re
from collections import defaultdict
from typing import Any

import numpy as np

from hornbeam._engine import (
    F32,
    F64,
    KINDS_KEY,
    LIGHTGBM_OBJECTIVES,
    ZEROS,
    Array,
    Mask,
    Model,
    Tree,
    check,
    listed,
    warn,
    write_kinds,
)
from hornbeam._importers import forest
from hornbeam._importers.forest import Splits, UnsupportedError
from hornbeam._importers.lightgbm_columns import Columns, read_columns
from hornbeam._tabular.schema import Schema

Section = dict[str, str]

# Those with no counterpart to train with here have one with the same link.
_OBJECTIVES = LIGHTGBM_OBJECTIVES | {
    "mape": "reg:absoluteerror",
    "fair": "reg:pseudohubererror",
    "multiclassova": "binary:logistic",
    "xentropy": "reg:logistic",
    "custom": "reg:squarederror",
}
_NEWEST_VERSION = 4
# The bits of a split's `decision_type`, of which the next two say what counts as missing.
_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_NOTHING, _ZERO, _NAN = range(3)
_EXACT_IN_FLOAT32 = 2**24
_LOW_BITS = 2**20 - 1  # Of a float64. They are 0 in the mean of two float32 values of like size.


def read(text: str) -> Model:
    """The model in a file's text. Raises ValueError if that is damaged."""
    body, end, tail = text.replace("\r\n", "\n").partition("\nend of trees\n")
    is_whole = end and ("\nparameters:\n" in tail) == ("\nend of parameters" in tail)
    check(is_whole, "it is cut short")
    header, *sections = map(_section, re.split(r"\nTree=\d+\n", body))
    _require_supported(header, sections)
    parameters = dict(re.findall(r"(?m)^\[(\w+): (.*)\]$", tail))
    outputs = int(header["num_tree_per_iteration"])
    stated = len(header["tree_sizes"].split()) if "tree_sizes" in header else len(sections)
    is_complete = outputs > 0 and len(sections) == stated and stated % outputs == 0
    check(is_complete, "some of its trees are absent")
    model, scale = _new_model(header.get("objective", "custom"), outputs, parameters)
    names = header["feature_names"].split(" ")
    forest.set_names(model, names, [f"Column_{feature}" for feature in range(len(names))])

    found = re.search(r"(?m)^pandas_categorical:(.*)", tail)
    splits, sets = _all_splits(sections), list(map(_category_sets, sections))
    columns = read_columns(
        names,
        header["feature_infos"].split(" "),
        used=set(splits["split_feature"].tolist()),
        highest_codes=_highest_codes(splits, sets),
        declared=parameters.get("categorical_feature", ""),
        pandas_categories=found and json.loads(found[1]),
    )
    is_averaged = "average_output" in header and bool(sections)
    if is_averaged:
        scale /= len(sections) // outputs
    trees = [_tree(x, sets[at], columns, scale, at % outputs) for at, x in enumerate(sections)]
    if is_averaged:  # A random forest is one round.
        model.rounds = [tuple(sorted(trees, key=lambda tree: tree.output))]
    else:
        model.rounds = [tuple(trees[at : at + outputs]) for at in range(0, len(trees), outputs)]
    model.feature_types, model.categories = columns.types, columns.categories
    if columns.kinds:
        model.notes[KINDS_KEY] = write_kinds(columns.kinds)
    is_numeric = np.array(columns.types)[splits["split_feature"]] != "c"
    numeric = {name: values[is_numeric] for name, values in splits.items()}
    _note_zeros(model, numeric)
    _warn_of_fine_thresholds(names, numeric)
    Schema(has_underscores=any("_" in name for name in model.feature_names or ())).store(model)
    return forest.checked(model)


def _section(text: str) -> Section:
    return {key: value for key, _, value in (line.partition("=") for line in text.split("\n"))}


def _array(section: Section, key: str, dtype: Any) -> Array:
    return np.array(section[key].split(), dtype)


def _require_supported(header: Section, trees: list[Section]) -> None:
    name, *options = header.get("objective", "custom").split(" ")
    if int(header["version"].removeprefix("v")) > _NEWEST_VERSION:
        what = f"the format {header['version']}, which is newer than this hornbeam"
    elif any(tree.get("is_linear", "0") != "0" for tree in trees):
        what = "linear trees (linear_tree), whose leaves hornbeam cannot hold"
    elif "sqrt" in options:
        what = "reg_sqrt, whose squared predictions no objective of hornbeam's gives"
    elif name not in _OBJECTIVES:
        what = f"the objective {name!r}, whose link no objective of hornbeam's has"
    else:
        return
    raise UnsupportedError(f"a LightGBM model with {what}.")


def _new_model(objective: str, outputs: int, parameters: Section) -> tuple[Model, float]:
    """A model with the objective's link, and the factor that its margins need for that."""
    name, *options = objective.split(" ")
    alpha = parameters.get("alpha", 0.9)
    huber_slope = parameters.get("fair_c", 1) if name == "fair" else alpha
    settings = {"quantile_alpha": alpha, "huber_slope": huber_slope}
    settings["tweedie_variance_power"] = parameters.get("tweedie_variance_power", 1.5)
    slope = dict(option.split(":") for option in options).get("sigmoid", 1)
    if name == "multiclassova":
        warn(f"This LightGBM model has the objective {name}, so it predicts {forest.ONE_VS_ALL}")
    return forest.new_model(_OBJECTIVES[name], outputs, settings), float(slope)


def _decisions(section: Section) -> dict[str, Array]:
    """Each split's feature, threshold and treatment of missing values."""
    kinds, thresholds = (
        _array(section, "decision_type", np.int64),
        _array(section, "threshold", "d"),
    )
    missing = kinds >> 2
    check(((missing >= 0) & (missing <= _NAN)).all(), "a split's decision_type is unknown")
    check(not np.isnan(thresholds).any(), "a threshold is not a number")
    return {
        "split_feature": _array(section, "split_feature", np.int64),
        "threshold": thresholds,
        "is_categorical": (kinds & _CATEGORICAL) != 0,
        "missing": missing,
        # Where nothing counts as missing, NaN is taken for 0.
        "default_left": np.where(
            missing == _NOTHING, thresholds >= 0, (kinds & _DEFAULT_LEFT) != 0
        ),
    }


def _all_splits(sections: list[Section]) -> dict[str, Array]:
    keys = ("split_feature", "threshold", "decision_type")
    return _decisions({key: " ".join(each[key] for each in sections) for key in keys})


def _category_sets(section: Section) -> dict[int, Array]:
    """The codes that each categorical split of a tree sends left."""
    decisions = _decisions(section)
    return {
        split: _listed_codes(section, int(decisions["threshold"][split]))
        for split in np.flatnonzero(decisions["is_categorical"]).tolist()
    }


def _highest_codes(splits: dict[str, Array], sets: list[dict[int, Array]]) -> dict[int, int]:
    """The highest code that any split lists, by feature."""
    features = splits["split_feature"][splits["is_categorical"]].tolist()
    highest = (int(codes[-1]) for of_tree in sets for codes in of_tree.values())
    return dict(sorted(zip(features, highest, strict=True)))


def _tree(
    section: Section, sets: dict[int, Array], columns: Columns, scale: float, output: int
) -> Tree:
    decisions = _decisions(section)
    features, default_left = decisions["split_feature"], decisions["default_left"]
    left, right = (_array(section, f"{side}_child", np.int64) for side in ("left", "right"))
    by_split = dict(sets)
    for split in sets:  # Its set goes left, and all else right. Ours are the other way round.
        left[split], right[split], default_left[split] = right[split], left[split], True
    for split, feature in enumerate(features.tolist()):
        if split not in by_split and columns.types[feature] == "c":
            check(feature in columns.categories, "a categorical feature is split by a threshold")
            by_split[split] = _codes_above(decisions, split, len(columns.categories[feature]))
    values = _array(section, "leaf_value", "d")[:, None] * scale
    # LightGBM's own SHAP values weigh by counts of rows.
    counts = _array(section, "leaf_count", "d") if len(values) > 1 else np.ones(1)
    gains, thresholds = _array(section, "split_gain", "d"), _in_float32(decisions["threshold"])
    splits = Splits(left, right, features, thresholds, default_left, gains, by_split)
    return forest.make_tree(splits, values, counts, output)


def _listed_codes(section: Section, index: int) -> Array:
    """The codes in one of a tree's bitsets."""
    check(index >= 0, "a categorical split names no set")
    start, stop = map(int, section["cat_boundaries"].split()[index : index + 2])
    words = np.array(section["cat_threshold"].split()[start:stop], "<u4")
    codes = np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))
    check(len(codes), "a categorical split has no categories")
    if codes[-1] >= _EXACT_IN_FLOAT32:
        raise UnsupportedError(
            f"a LightGBM model with the category code {codes[-1]:,}. hornbeam's go up to "
            f"{_EXACT_IN_FLOAT32 - 1:,}."
        )
    return codes


def _codes_above(decisions: dict[str, Array], split: int, count: int) -> Array:
    """The codes that a threshold on ordered categories sends right."""
    goes_right: Mask = np.arange(count) > decisions["threshold"][split]
    if decisions["missing"][split] == _ZERO:
        goes_right[0] = not decisions["default_left"][split]
    # A set cannot be empty, so one for missing values alone gets a code that is not in use.
    return np.flatnonzero(goes_right) if goes_right.any() else np.array([count])


def _in_float32(thresholds: F64) -> F32:
    """The greatest float32 that is to go left of each threshold.

    A threshold lies just above the mean of two training values. If those were float32, rounding it
    down is exact for all float32 input. If they were float64, a value such as 0.2 may lie on the
    threshold between 0.1 and 0.3, and stays left only if both are rounded alike.
    """
    nearest = thresholds.astype(np.float32)
    had_float32 = (np.nextafter(thresholds, -np.inf).view(np.int64) & _LOW_BITS) == 0
    below = np.nextafter(nearest, np.float32("-inf"))
    return np.where(had_float32 & (nearest > thresholds), below, nearest)


def _note_zeros(model: Model, splits: dict[str, Array]) -> None:
    """Note whether zeros are missing, which for us holds in all features or in none."""
    parts_from_zero = splits["default_left"] != (splits["threshold"] >= 0)
    kinds = set(splits["missing"][parts_from_zero].tolist())
    if kinds == {_ZERO, _NAN}:
        raise UnsupportedError(
            "a LightGBM model with zero_as_missing in some of its trees and not in others, which "
            "hornbeam cannot hold."
        )
    if _ZERO in kinds:
        model.notes[ZEROS] = "missing"
    elif forest.tells_zero_from_missing(model):  # LightGBM takes an absent entry for 0.
        model.notes[ZEROS] = "values"


def _warn_of_fine_thresholds(names: list[str], splits: dict[str, Array]) -> None:
    """Warn of the features whose thresholds show that float32 is too coarse for them."""
    is_finite = abs(splits["threshold"]) < 1e38  # A greater one parts missing values from all else.
    features, thresholds = splits["split_feature"][is_finite], splits["threshold"][is_finite]
    coarse = set(features[abs(thresholds) >= _EXACT_IN_FLOAT32].tolist())
    rounded = defaultdict(set)
    for feature, threshold in set(zip(features.tolist(), thresholds.tolist(), strict=True)):
        rounded[feature, np.float32(threshold)].add(threshold)
    coarse |= {feature for (feature, _), merged in rounded.items() if len(merged) > 1}
    if coarse:
        warn(
            f"Features are held in float32, which is too coarse for column(s) "
            f"{listed([names[feature] for feature in sorted(coarse)])} of this LightGBM model. "
            "A row that is within a ten-millionth of a threshold may fall on its other side."
        )
