"""Dumps, tables and importances: XGBoost's own for the same model."""

import io
import json
import re

import numpy as np
import pandas as pd
import pytest
import xgboost

import hornbeam
from hornbeam.core import XGBoostError
from tests.models import allow_gblinear, load
from tests.samples import generated, params_for

pytestmark = allow_gblinear

PLAIN, CLASSES = generated(rows=300, missing=0.1), generated("multi:softprob", rows=300)
SOFTPROB = params_for("multi:softprob")
_FRAME = pd.DataFrame(PLAIN.values, columns=["age", "town", "count", "mass", "e", "f"])
TYPED = PLAIN.changed(
    values=_FRAME.assign(
        town=pd.cut(_FRAME.town, 7, labels=list("tuvwxyz")),
        count=(5 * _FRAME["count"]).round().astype("Int64"),
    )
)
MODELS = {
    "plain": (PLAIN, {}),
    "typed": (TYPED, {}),
    "pruned": (PLAIN, {"tree_method": "exact", "gamma": 3}),
    "stumps": (PLAIN, {"gamma": 1e9}),
    "classes": (CLASSES, SOFTPROB),
    "vectors": (CLASSES, SOFTPROB | {"multi_strategy": "multi_output_tree"}),
    "linear": (CLASSES, SOFTPROB | {"booster": "gblinear"}),
}
TREES = [name for name in MODELS if name != "linear"]
ODD_NAMES = ['say "hi"', "back\\slash", "x[0]<1", "a&b;\n", "été 北", "} ] -> {"]


def both(name):
    table, params = MODELS[name]
    depth = {} if name == "linear" else {"max_depth": 4}
    theirs = table.train(xgboost, depth | params, rounds=3)
    return load(hornbeam, theirs), theirs


@pytest.mark.parametrize("with_stats", [False, True])
@pytest.mark.parametrize("kind", ["text", "json", "dot"])
@pytest.mark.parametrize("name", MODELS)
def test_dumps_equal_xgboosts(name, kind, with_stats):
    ours, theirs = both(name)
    if (name, kind) == ("linear", "dot"):
        with pytest.raises(XGBoostError, match="no trees to draw"):
            ours.get_dump(dump_format=kind)
        return
    read = json.loads if kind == "json" else str.split if kind == "dot" else str
    dumps = (each.get_dump(with_stats=with_stats, dump_format=kind) for each in (ours, theirs))
    actual, expected = (list(map(read, dump)) for dump in dumps)
    assert actual == expected


@pytest.mark.parametrize("kind", ["text", "json"])
def test_a_feature_map_names_and_types_the_features(kind, tmp_path):
    fmap = tmp_path / "features.txt"
    fmap.write_text("0\tage\tq\n1\tyears\tint\n2\tc\tfloat\n3\td\tq\n4\te\tq\n5\tf\tq\n")
    for model, name in zip(both("plain"), ("ours", "theirs"), strict=True):
        model.dump_model(tmp_path / name, fmap=fmap, with_stats=True, dump_format=kind)
    read = json.loads if kind == "json" else str
    assert read((tmp_path / "ours").read_text()) == read((tmp_path / "theirs").read_text())
    ours, theirs = both("plain")
    assert ours.get_score(fmap) == theirs.get_score(fmap)
    ours.dump_model(stream := io.StringIO(), fmap, True, kind)
    assert stream.getvalue() == (tmp_path / "ours").read_text()


def test_a_feature_map_as_an_editor_saves_it_is_read_and_a_wrong_one_is_named(tmp_path):
    fmap, model = tmp_path / "features.txt", both("plain")[0]
    fmap.write_text("\ufeff0 first name q\r\n\r\n1 b q\r\n", encoding="utf-8")
    assert {"first name", "b"} <= set(model.get_score(fmap))
    fmap.write_text("0 a q\n2 b q\n")
    with pytest.raises(XGBoostError, match="Line 2 of fmap"):
        model.get_dump(fmap)


def test_a_boolean_column_is_dumped_with_the_threshold_that_routes_it():
    frame = pd.DataFrame({"flag": [False, True] * 10})
    model = hornbeam.train({}, hornbeam.DMatrix(frame, frame.flag), 1)
    assert model.get_dump()[0].startswith("0:[flag<1] yes=1,no=2")


def test_odd_names_stay_text():
    model = PLAIN.changed(feature_names=ODD_NAMES).train(hornbeam, rounds=1)

    def names(node):
        return {node["split"]}.union(*map(names, node["children"])) if "split" in node else set()

    assert names(json.loads(model.get_dump(dump_format="json")[0])) == set(ODD_NAMES)
    assert set(model.get_score()) == set(ODD_NAMES)
    assert set(model.trees_to_dataframe().Feature) == {*ODD_NAMES, "Leaf"}
    assert all(re.match(r"\t*\d+:", line) for line in model.get_dump()[0].splitlines())
    dot = model.get_dump(dump_format="dot")[0]
    outside_quotes = re.sub(r'"(\\.|[^"\\])*"', "", dot).splitlines()[3:-1]
    statement = r" *(\d+ \[ label= \]|\d+ -> \d+ \[label= color=\]|)"
    assert all(re.fullmatch(statement, line) for line in outside_quotes)
    assert "a&amp;b;\\n" in dot
    for kind in ("json", "ubj"):
        assert load(hornbeam, model, kind).feature_names == ODD_NAMES


@pytest.mark.parametrize("name", TREES)
def test_the_table_of_nodes_equals_xgboosts(name):
    ours, theirs = both(name)
    pd.testing.assert_frame_equal(ours.trees_to_dataframe(), theirs.trees_to_dataframe())


@pytest.mark.parametrize("kind", ["weight", "gain", "cover", "total_gain", "total_cover"])
@pytest.mark.parametrize("name", TREES)
def test_importances_equal_xgboosts(name, kind):
    ours, theirs = (each.get_score(importance_type=kind) for each in both(name))
    assert ours == pytest.approx(theirs, rel=1e-5)
    assert list(ours) == list(theirs)


def test_a_linear_models_importances_are_its_weights():
    ours, theirs = both("linear")
    assert ours.get_fscore() == theirs.get_fscore()
    with pytest.raises(XGBoostError, match="importance_type must be weight"):
        ours.get_score(importance_type="gain")


@pytest.mark.parametrize("bins", [None, 2])
def test_the_histogram_of_thresholds_equals_xgboosts(bins):
    ours, theirs = (each.get_split_value_histogram("age", bins=bins) for each in both("typed"))
    pd.testing.assert_frame_equal(ours, theirs)
    plain = both("typed")[0].get_split_value_histogram("age", bins=bins, as_pandas=False)
    np.testing.assert_array_equal(plain, ours)


def test_a_histogram_needs_a_numeric_feature():
    model = both("typed")[0]
    with pytest.raises(XGBoostError, match="'town' is categorical"):
        model.get_split_value_histogram("town")


def test_the_histogram_of_a_name_that_no_split_has_is_empty():
    ours, theirs = (each.get_split_value_histogram("ages") for each in both("typed"))
    pd.testing.assert_frame_equal(ours, theirs)
