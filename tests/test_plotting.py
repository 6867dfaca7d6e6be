import io
import shutil
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
import xgboost
from matplotlib import pyplot

import hornbeam as hb

NAMES = ["$ spent ($)", r"$\frac$", 'say "hi" \\n <b>']
needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


@pytest.fixture(autouse=True)
def _without_windows():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def model():
    X = np.random.default_rng(0).normal(size=(200, 3))
    frame = pd.DataFrame(X, columns=NAMES)
    return hb.XGBRegressor(n_estimators=2, max_depth=4).fit(frame, X @ [3, 2, 1.5])


def texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def summary(ax):
    return {
        "names": [label.get_text() for label in ax.get_yticklabels()],
        "bars": [(bar.get_width(), bar.get_height(), bar.get_facecolor()) for bar in ax.patches],
        "values": [text.get_text() for text in ax.texts],
        "frame": (ax.get_xlim(), ax.get_ylim(), ax.get_title(), ax.get_xlabel(), ax.get_ylabel()),
    }


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_num_features": 2, "height": 0.5, "color": "red", "values_format": "{v:.2f}"},
        {"xlim": (0, 9), "ylim": (-2, 5), "title": None, "xlabel": "x", "show_values": False},
    ],
)
def test_the_importance_chart_is_xgboosts(options):
    scores = {"a": 3.0, "b": 7.5, "c": 1.0}
    ours, theirs = (summary(module.plot_importance(scores, **options)) for module in (hb, xgboost))
    assert ours == theirs


def test_importance_comes_from_a_booster_or_an_estimator(model):
    gains = model.get_booster().get_score(importance_type="gain")
    for source in (model, model.get_booster()):
        ax = pyplot.subplots()[1]
        assert hb.plot_importance(source, ax=ax, importance_type="gain") is ax
        assert [bar.get_width() for bar in ax.patches] == sorted(gains.values())


def test_names_are_drawn_as_text_not_formulas(model):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        hb.plot_importance(model).figure.savefig(svg := io.BytesIO(), format="svg")
    assert set(NAMES) <= set(texts(svg.getvalue()))


def test_small_and_negative_values_stay_in_view():
    ax = hb.plot_importance({"a": -0.02, "b": 0.01, "c": 0.002})
    ax.figure.canvas.draw()
    assert ax.get_xlim()[0] < -0.02
    assert ax.bbox.contains(*ax.texts[1].get_window_extent().p1)


@needs_dot
def test_names_stay_text_in_a_tree(model):
    drawn = texts(hb.to_graphviz(model).pipe(format="svg"))
    for name in NAMES:
        assert any(text.startswith(f"{name}<") for text in drawn)


def test_options_reach_the_graph(model):
    source = hb.to_graphviz(
        model,
        rankdir="LR",
        yes_color="#123456",
        no_color="#654321",
        condition_node_params={"shape": "diamond"},
        leaf_node_params={"penwidth": 7},
        with_stats=True,
        dpi=50,
    ).source.replace('"', "")
    for part in ("rankdir=LR", "#123456", "#654321", "shape=diamond", "penwidth=7", "dpi=50"):
        assert part in source
    assert "cover" in source


def test_a_tree_is_chosen_by_its_number(model):
    second = hb.to_graphviz(model, tree_idx=1).source
    assert second == hb.to_graphviz(model.get_booster()[1]).source != hb.to_graphviz(model).source
    with pytest.warns(FutureWarning, match="tree_idx"):
        assert hb.to_graphviz(model, num_trees=1).source == second


@needs_dot
def test_a_tree_is_drawn_in_the_given_direction(model):
    (rows, columns, _), (turned_rows, turned_columns, _) = (
        hb.plot_tree(model, rankdir=way).images[0].get_array().shape for way in ("TB", "LR")
    )
    assert rows / columns < turned_rows / turned_columns


def test_mistakes_are_named(model):
    with pytest.raises(IndexError, match="has 2 trees"):
        hb.to_graphviz(model, tree_idx=2)
    with pytest.raises(ValueError, match="no trees"):
        hb.plot_tree(hb.XGBRegressor(booster="gblinear", n_estimators=1).fit([[0], [1]], [0, 1]))
    with pytest.raises(ValueError, match="no splits"):
        hb.plot_importance({})
    with pytest.raises(ValueError, match="several scores"):
        hb.plot_importance({"a": [1, 2]})
    with pytest.raises(ValueError, match="xlim must be a pair"):
        hb.plot_importance(model, xlim=3)
    with pytest.raises(TypeError, match="Booster or estimator"):
        hb.plot_importance([1, 2])
    assert not pyplot.get_fignums()
