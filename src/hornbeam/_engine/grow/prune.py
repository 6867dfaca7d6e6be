"""Post-pruning (Chen and He, section 3.3)."""

import numpy as np

from hornbeam._engine.arrays import I64
from hornbeam._engine.model.forest import LEAF, Tree, by_depth


def prune(tree: Tree, gamma: float, max_depth: int, eta: float) -> tuple[Tree, I64]:
    """From the bottom up, undo each split above two leaves that gains less than `gamma`.

    So a weak split survives when a strong one lies below it. Splits past `max_depth` go too.
    Also returns the node of the new tree in which each old node's rows now are.
    """
    nodes = tree.nodes.copy()
    left, right, levels = nodes["left"], nodes["right"], list(map(np.array, by_depth(nodes)))
    splits = [level[left[level] != LEAF] for level in levels]
    for depth, level in reversed(list(enumerate(splits))):
        is_above_leaves = (left[left[level]] == LEAF) & (left[right[level]] == LEAF)
        is_weak = (nodes["gain"][level] < gamma) | (0 < max_depth <= depth)
        undone = level[is_above_leaves & is_weak]
        cover, value = nodes["cover"][undone], eta * nodes["weight"][undone].astype(np.float64)
        nodes[undone] = 0
        left[undone] = right[undone] = LEAF
        nodes["cover"][undone] = cover
        nodes["value"][undone] = nodes["weight"][undone] = value

    kept = np.concatenate(by_depth(nodes))
    places = np.zeros(len(nodes), np.int64)
    places[kept] = np.arange(len(kept))
    for level in splits:
        gone = level[left[level] == LEAF]
        places[tree.nodes["left"][gone]] = places[tree.nodes["right"][gone]] = places[gone]
    out = nodes[kept]
    for side in ("left", "right"):
        out[side] = np.where(out[side] == LEAF, LEAF, places[out[side]])
    counts = out["category_count"]
    sets = [tree.categories_of(node) for node in kept[counts > 0]]
    out["first_category"] = np.where(counts > 0, np.cumsum(counts) - counts, 0)
    categories = np.concatenate([tree.categories[:0], *sets])
    return tree._replace(nodes=out, depth=len(by_depth(out)) - 1, categories=categories), places
