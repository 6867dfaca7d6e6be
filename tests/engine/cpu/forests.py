"""Random forests of any shape, and the NumPy twin of a walk through them."""

import numpy as np

from hornbeam._engine.model.forest import LEAF, TREE_NODE, Tree, by_depth

WIDTH, CODES = 6, (5, 300)  # The last two features are categorical, with so many codes.


def random_tree(rng, splits, *, output=0, outputs=0, sets=True, chain=False, codes=CODES):
    """`outputs` asks for vector leaves. Thresholds are coarse enough to be met exactly."""
    nodes = np.zeros(2 * splits + 1, TREE_NODE)
    nodes["left"] = nodes["right"] = LEAF
    nodes["value"], nodes["cover"][0] = rng.normal(size=len(nodes)), 1000
    leaves, categories = [0], []
    for left in range(1, len(nodes), 2):
        node = nodes[leaves.pop(-1 if chain else rng.integers(len(leaves)))]
        node["left"], node["right"], node["default_left"] = left, left + 1, rng.integers(2)
        node["feature"] = rng.integers(WIDTH - 2 * (not sets))
        node["value"], share = round(rng.normal(), 2), rng.uniform(0.1, 0.9)
        nodes["cover"][left : left + 2] = node["cover"] * share, node["cover"] * (1 - share)
        leaves += [left, left + 1]
    for node in nodes:
        if node["feature"] >= WIDTH - 2:
            count = codes[node["feature"] - WIDTH]
            chosen = np.unique(rng.integers(count, size=min(count, 300)))
            node["first_category"], node["category_count"] = len(categories), len(chosen)
            categories += chosen.tolist()
    vectors = rng.normal(size=(len(nodes), outputs)).astype("f4") if outputs else None
    depth = len(by_depth(nodes)) - 1
    return Tree(nodes, depth, output, np.array(categories, np.int32), vectors)


def random_rows(rng, count):
    """With missing values, both zeros, and codes that are negative, fractional or too high."""
    rows = rng.normal(size=(count, WIDTH)).round(2)
    rows[:, -2:] = rng.integers(-1, np.add(CODES, 3), (count, 2))
    rows[:, -2] += rng.choice([0, 0, 0.5], count)
    odd = rng.choice([np.nan, np.nan, np.nan, 0.0, -0.0, 1e30, -1e30], rows.shape)
    return np.where(rng.random(rows.shape) < 0.2, odd, rows).astype("f4")


def goes_right(tree, node, values):
    split = tree.nodes[node]
    if split["category_count"]:
        right = (values >= 0) & np.isin(np.floor(values), tree.categories_of(node))
    else:
        right = values >= split["value"]
    return np.where(np.isnan(values), not split["default_left"], right)


def leaves_of(tree, rows):
    places = np.zeros(len(rows), int)
    for node in (node for level in by_depth(tree.nodes) for node in level):
        split, here = tree.nodes[node], places == node
        if split["left"] != LEAF and here.any():
            right = goes_right(tree, node, rows[here, split["feature"]])
            places[here] = np.where(right, split["right"], split["left"])
    return places


def margins_of(trees, rows, intercept):
    """Summed in float32, tree by tree."""
    margins = np.tile(np.float32(intercept), (len(rows), 1))
    for tree in trees:
        leaves, scale = leaves_of(tree, rows), np.float32(tree.scale)
        if tree.vectors is None:
            margins[:, tree.output] += tree.nodes["value"][leaves] * scale
        else:
            margins += tree.vectors[leaves] * scale
    return margins
