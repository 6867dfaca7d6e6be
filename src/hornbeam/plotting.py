"""Charts of a model. They need Matplotlib and Graphviz: `pip install "hornbeam[plot]"`."""

import io
import json
import os
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from hornbeam._api.fitted import booster_of, is_linear
from hornbeam._api.positional import also_by_position
from hornbeam._engine import HornbeamError
from hornbeam._extras import needing_extras

__all__ = ["plot_importance", "plot_tree", "to_graphviz"]


def _new_axes() -> Any:
    with needing_extras("Plotting"):
        from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


@also_by_position
def plot_importance(
    booster: Any,
    *,
    ax: Any = None,
    height: float = 0.2,
    xlim: tuple[float, float] | None = None,
    ylim: tuple[float, float] | None = None,
    title: str | None = "Feature importance",
    xlabel: str | None = "Importance score",
    ylabel: str | None = "Features",
    fmap: str | os.PathLike[str] = "",
    importance_type: str = "weight",
    max_num_features: int | None = None,
    grid: bool = True,
    show_values: bool = True,
    values_format: str = "{v}",
    **kwargs: Any,
) -> Any:
    """Draw a bar for each feature, with the most important on top.

    Args:
        booster: A booster, a fitted estimator, or a dict of importance by name. An automatic
            estimator shows its `feature_importances_`, in percent.
        ax: The axes to draw on. By default, those of a new figure.
        height: Each bar's thickness, as a share of its row.
        xlim, ylim: An axis's lower and upper limits. By default, they fit the bars.
        title, xlabel, ylabel: The title and the axes' labels. None leaves one out.
        fmap: A feature map file, as `Booster.get_score` takes.
        importance_type: What to measure, as `Booster.get_score` takes.
        max_num_features: Show only this many of the most important. By default, all.
        grid: Whether to draw grid lines.
        show_values: Whether to write each bar's value beside it.
        values_format: The number beside each bar, with `v` for the value: `"{v:.2f}"`, say.
        **kwargs: More arguments for `Axes.barh`.

    Returns:
        The Matplotlib axes.
    """
    if isinstance(booster, Mapping):
        scores = booster
    elif hasattr(booster, "_column_shares"):
        if fmap or importance_type != "weight":
            raise HornbeamError("An automatic estimator takes neither fmap nor importance_type.")
        scores = {name: round(100 * share, 1) for name, share in booster._column_shares().items()}
    else:
        scores = booster_of(booster, "booster").get_score(fmap, importance_type)
    if not scores:
        raise HornbeamError("There is no importance to plot: the model has no splits.")
    if any(np.ndim(score) for score in scores.values()):
        raise HornbeamError("Each feature has several scores. Pass a dict with one for each.")
    if max_num_features is not None and max_num_features < 1:
        raise HornbeamError(f"max_num_features must be 1 or more, not {max_num_features}.")
    for name, limits in {"xlim": xlim, "ylim": ylim}.items():
        if limits is not None and np.shape(limits) != (2,):
            raise HornbeamError(f"{name} must be a pair of numbers, not {limits!r}.")

    names = sorted(scores, key=scores.__getitem__)
    if max_num_features is not None:
        names = names[-max_num_features:]
    values, positions = [scores[name] for name in names], range(len(names))
    ax = _new_axes() if ax is None else ax
    bars = ax.barh(positions, values, height=height, **kwargs)
    if show_values:
        ax.bar_label(bars, [values_format.format(v=value) for value in values], padding=3)
    # A name such as "$ spent ($)" is text, not a formula.
    ax.set_yticks(positions, [str(name) for name in names], parse_math=False, usetex=False)
    if xlim is None:
        xlim = (1.1 * min(values[0], 0), 1.1 * max(values[-1], 0)) if any(values) else (0, 1)
    ax.set(xlim=xlim, ylim=(-1, len(names)) if ylim is None else ylim)
    texts = {"title": title, "xlabel": xlabel, "ylabel": ylabel}
    ax.set(**{name: text for name, text in texts.items() if text is not None})
    ax.grid(grid)
    ax.set_axisbelow(True)
    return ax


@also_by_position
def to_graphviz(
    booster: Any,
    *,
    fmap: str | os.PathLike[str] = "",
    num_trees: int | None = None,
    rankdir: str | None = None,
    yes_color: str | None = None,
    no_color: str | None = None,
    condition_node_params: Mapping[str, str] | None = None,
    leaf_node_params: Mapping[str, str] | None = None,
    with_stats: bool = False,
    tree_idx: int = 0,
    **kwargs: Any,
) -> Any:
    """Describe one tree as a Graphviz graph.

    Args:
        booster: A booster, or a fitted estimator.
        fmap: A feature map file, as `Booster.get_dump` takes.
        num_trees: The older name of `tree_idx`.
        rankdir: The direction in which the tree grows: `TB`, the default, or `LR`.
        yes_color: The colour of the edge that a true condition takes.
        no_color: The colour of the other edge.
        condition_node_params: Graphviz attributes for the splits.
        leaf_node_params: Graphviz attributes for the leaves.
        with_stats: Whether to show each node's gain and cover.
        tree_idx: Which tree, counting from 0 over all rounds and outputs.
        **kwargs: Graphviz attributes for the graph.

    Returns:
        A `graphviz.Source`, which a notebook shows as a picture.
    """
    model = booster_of(booster, "booster")
    if is_linear(model):
        raise HornbeamError("A gblinear model has no trees to draw.")
    if num_trees is not None:
        warnings.warn("num_trees is now called tree_idx.", FutureWarning, stacklevel=3)
        if tree_idx not in (0, num_trees):
            raise HornbeamError("num_trees and tree_idx disagree. Pass only tree_idx.")
        tree_idx = num_trees
    groups = {
        "graph_attrs": {"rankdir": rankdir, **kwargs},
        "edge": {"yes_color": yes_color, "no_color": no_color},
        "condition_node_params": condition_node_params or {},
        "leaf_node_params": leaf_node_params or {},
    }
    options = {
        group: {name: str(value) for name, value in attributes.items() if value is not None}
        for group, attributes in groups.items()
    }
    dump_format = "dot:" + json.dumps({group: given for group, given in options.items() if given})
    trees = model.get_dump(fmap, with_stats, dump_format)
    if not -len(trees) <= tree_idx < len(trees):
        raise IndexError(f"tree_idx is {tree_idx}, but the model has {len(trees):,} trees.")
    with needing_extras("Drawing a tree"):
        import graphviz

    return graphviz.Source(trees[tree_idx])


@also_by_position
def plot_tree(
    booster: Any,
    *,
    fmap: str | os.PathLike[str] = "",
    num_trees: int | None = None,
    rankdir: str | None = None,
    ax: Any = None,
    with_stats: bool = False,
    tree_idx: int = 0,
    **kwargs: Any,
) -> Any:
    """Draw one tree on Matplotlib axes. It needs Graphviz's program `dot`.

    Args:
        booster: A booster, or a fitted estimator.
        fmap: A feature map file, as `Booster.get_dump` takes.
        num_trees: The older name of `tree_idx`.
        rankdir: The direction in which the tree grows: `TB`, the default, or `LR`.
        ax: The axes to draw on. By default, those of a new figure.
        with_stats: Whether to show each node's gain and cover.
        tree_idx: Which tree, counting from 0 over all rounds and outputs.
        **kwargs: More arguments for `to_graphviz`, such as `yes_color`.

    Returns:
        The Matplotlib axes.
    """
    graph = to_graphviz(
        booster,
        fmap=fmap,
        num_trees=num_trees,
        rankdir=rankdir,
        with_stats=with_stats,
        tree_idx=tree_idx,
        **kwargs,
    )
    with needing_extras("Plotting"):
        from matplotlib.image import imread

    picture = imread(io.BytesIO(graph.pipe(format="png")))
    ax = _new_axes() if ax is None else ax
    ax.imshow(picture)
    ax.set_axis_off()
    return ax
