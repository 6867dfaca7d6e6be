import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import hornbeam
from hornbeam._export.writers import tmva_trees
from tests.export.routes import assert_agrees, export


def leaf_of(node, row):
    """`DecisionTree::CheckEvent`: with cType 1, an event at or above the cut goes right."""
    while node.get("nType") == "0":
        assert node.get("cType") == "1"
        side = "r" if row[int(node.get("IVar"))] >= np.float32(node.get("Cut")) else "l"
        [node] = [child for child in node if child.get("pos") == side]
    return float(node.get("res"))


def responses(path, frame, marker):
    """What `TMVA::Reader` gives for a BDT with BoostType=Grad."""
    setup = ElementTree.parse(path).getroot()
    names = [each.get("Expression") for each in setup.find("Variables")]
    rows = (
        frame.rename(columns=lambda name: name.replace(" ", ""))[names]
        .fillna(marker)
        .to_numpy(np.float32)
    )
    trees = setup.find("Weights")
    leaves = np.array([[leaf_of(tree[0], row) for tree in trees] for row in rows])
    analysis = setup.find("GeneralInfo/Info[@name='AnalysisType']").get("value")
    if analysis == "Regression":
        return leaves.sum(axis=1) + float(trees[0].get("boostWeight"))
    if analysis == "Classification":
        return 2 / (1 + np.exp(-2 * leaves.sum(axis=1))) - 1
    powers = np.exp(leaves.reshape(len(rows), -1, len(setup.find("Classes"))).sum(axis=1))
    return powers / powers.sum(axis=1, keepdims=True)


def table(rows=300):
    """Values on both sides of each marker, ties with every threshold, and telling gaps."""
    random = np.random.default_rng(0)
    values = random.integers(-4, 5, (rows, 3)) * [0.1, 1, 500]
    signal = values @ [5, 0.5, 0.001]
    gaps = random.random(values.shape) < [0.2, 0, 0.2]
    frame = pd.DataFrame(np.where(gaps, np.nan, values), columns=["Jet_pt[0]", 'a<b & "c"', "px"])
    return frame.assign(unused=np.nan), signal + gaps @ [4, 0, -4] + random.normal(size=rows)


FRAME, SIGNAL = table()
TWO, THREE = SIGNAL > 1, np.array(["b", "c", "light"])[np.digitize(SIGNAL, [-1, 2])]
SMALL = {"n_estimators": 6, "max_depth": 4}
MODELS = {
    "two classes": (hornbeam.XGBClassifier, {}, TWO, np.inf),
    "a marker": (hornbeam.XGBClassifier, {"missing": -999}, TWO, -999),
    "zeros": (hornbeam.XGBClassifier, {"zero_as_missing": True}, TWO, 0),
    "dart": (hornbeam.XGBClassifier, {"booster": "dart", "rate_drop": 0.5}, TWO, np.inf),
    "three classes": (hornbeam.XGBClassifier, {"num_parallel_tree": 2}, THREE, np.inf),
    "vectors": (hornbeam.XGBClassifier, {"multi_strategy": "multi_output_tree"}, THREE, np.inf),
    "regression": (hornbeam.XGBRegressor, {"tree_method": "exact"}, SIGNAL, np.inf),
}


@pytest.mark.parametrize(("kind", "options", "y", "marker"), MODELS.values(), ids=MODELS)
def test_the_file_scores_as_the_model_does(tmp_path, kind, options, y, marker):
    model = kind(**SMALL, **options).fit(FRAME, y)
    rows = pd.concat([FRAME[:120], FRAME[:40].mask(np.eye(40, 4, dtype=bool)[np.arange(40) % 4])])
    found = responses(export(model, tmp_path, "xml"), rows, marker)
    expected = model.predict(rows) if y is SIGNAL else model.predict_proba(rows)
    np.testing.assert_allclose(found, 2 * expected[:, 1] - 1 if y is TWO else expected, atol=2e-6)


@pytest.mark.skipif(not shutil.which("root"), reason="ROOT is not installed")
@pytest.mark.parametrize(("kind", "options", "y", "marker"), MODELS.values(), ids=MODELS)
def test_tmvas_own_reader_agrees(tmp_path, kind, options, y, marker):
    assert_agrees(kind(**SMALL, **options).fit(FRAME, y), FRAME, tmp_path, "xml")


@pytest.mark.parametrize(
    ("model", "frame", "y", "part"),
    [
        (hornbeam.XGBClassifier(), FRAME.assign(flavour=THREE), TWO, "'flavour', which holds text"),
        (hornbeam.XGBClassifier(), FRAME.rename(columns={"px": "a:=b"}), TWO, "the name 'a:=b'"),
        (hornbeam.XGBClassifier(booster="gblinear"), FRAME, TWO, "not the trees of one booster"),
        (hornbeam.XGBClassifier(objective="binary:hinge"), FRAME, TWO, "objective"),
        (hornbeam.XGBClassifier(), FRAME, np.c_[TWO, ~TWO], "objective"),
        (hornbeam.XGBRegressor(objective="count:poisson"), FRAME, TWO, "objective"),
        (hornbeam.XGBRegressor(offset="o"), FRAME.assign(o=1.0), SIGNAL, "holds an offset"),
    ],
)
def test_what_the_format_cannot_hold_is_named(tmp_path, model, frame, y, part):
    with pytest.raises(ValueError, match=f"TMVA's XML cannot hold .*{part}"):
        export(model.set_params(n_estimators=2).fit(frame, y), tmp_path, "xml")
    assert list(tmp_path.iterdir()) == []


def test_trees_that_grow_too_large_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tmva_trees, "MOST_NODES", 50)
    with pytest.raises(ValueError, match="A lower max_depth"):
        export(hornbeam.XGBClassifier(**SMALL).fit(FRAME, TWO), tmp_path, "xml")
