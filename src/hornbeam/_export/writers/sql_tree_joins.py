"""A forest as a table of nodes, which each pair of a row and a tree descends by joins.

This is for DuckDB, which runs joins as fast as CASE expressions, but whose time to plan those grows
faster than their size: a thousand trees take many minutes.
"""

from collections.abc import Sequence

import numpy as np

from hornbeam._engine import I64, Array
from hornbeam._export.forest import Forest
from hornbeam._export.writers.source import spelled
from hornbeam._export.writers.sql_dialects import unnested

_MOST_LEVELS = 24  # Deeper trees go through a recursive query, which is slower.
_CHILD = (
    "CASE WHEN x[feature] IS NULL THEN if_missing\n"
    "    WHEN x[feature] < threshold OR NOT list_contains(codes, x[feature]) THEN if_left\n"
    "    ELSE if_right END"
)


def forest_tables(
    forest: Forest, margins: int, name: str, features: Sequence[str], source: str
) -> list[str]:
    """Common table expressions. The last is `name`, with `source_row`, `sum_0` and so on.

    `features` are expressions over `source`.
    """
    splits, nodes = len(forest.features), f"{name}_nodes"
    roots = unnested(spelled(_numbers(forest.roots, splits)), "INTEGER")
    start = (
        f"SELECT position, x, output, node\n"
        f"FROM (SELECT position, [{', '.join(features)}]::DOUBLE[] AS x FROM {source}),\n"
        f"(SELECT {roots} AS node, {unnested(spelled(forest.outputs), 'INTEGER')} AS output)"
    )

    def descent(paths: str) -> str:
        joined = f"FROM {paths} LEFT JOIN {nodes} ON id = node"
        return f"SELECT position, x, output, {_CHILD} AS node\n{joined}"

    tables, levels = [f"{nodes} AS MATERIALIZED ({_nodes(forest)})"], _depth(forest)
    if levels <= _MOST_LEVELS:
        steps = [start, *(descent(f"{name}_{level}") for level in range(levels))]
        tables += [f"{name}_{level} AS ({step})" for level, step in enumerate(steps)]
        ends = f"{name}_{levels}"
    else:  # It keeps the splits on the way too, which add 0.
        paths = f"paths AS ({start}\nUNION ALL {descent('paths')} WHERE node < {splits})"
        ends = f"(WITH RECURSIVE {paths}\nFROM paths)"
    if forest.leaves.shape[1] == margins:
        sums = [f"sum(leaf_{at}) AS sum_{at}" for at in range(margins)]
    else:
        sums = [f"sum(if(output = {at}, leaf_0, 0)) AS sum_{at}" for at in range(margins)]
    joined = f"FROM {ends} LEFT JOIN {nodes} ON id = node GROUP BY position"
    return [*tables, f"{name} AS (SELECT position AS source_row, {', '.join(sums)}\n{joined})"]


def _numbers(children: I64, splits: int) -> I64:
    """In the table, the leaves follow the splits."""
    return np.where(children < 0, splits + ~children, children)


def _nodes(forest: Forest) -> str:
    """The query for the table of nodes. A leaf is its own child."""
    splits, leaves = len(forest.features), len(forest.leaves)
    own, nulls = splits + np.arange(leaves), ["NULL"] * leaves

    def children(of_splits: Array) -> str:
        return unnested(spelled(np.concatenate([_numbers(of_splits, splits), own])), "INTEGER")

    sets = [str(forest.set_of(split) or "NULL").replace(" ", "") for split in range(splits)]
    pairs = zip(sets, spelled(forest.thresholds), strict=True)
    thresholds = [threshold if codes == "NULL" else "NULL" for codes, threshold in pairs]
    columns = {
        "id": f"unnest(range({splits + leaves}))::INTEGER",
        "feature": unnested([*spelled(forest.features + 1), *nulls], "INTEGER"),
        "threshold": unnested([*thresholds, *nulls], "FLOAT"),
        "codes": unnested([*sets, *nulls], "DOUBLE[]"),
        "if_left": children(forest.lefts),
        "if_right": children(forest.rights),
        "if_missing": children(np.where(forest.default_lefts, forest.lefts, forest.rights)),
    }
    for lane, values in enumerate(forest.leaves.T):
        columns[f"leaf_{lane}"] = unnested([*["0"] * splits, *spelled(values)], "FLOAT")
    return "SELECT\n" + ",\n".join(f"{sql} AS {name}" for name, sql in columns.items())


def _depth(forest: Forest) -> int:
    levels, nodes = 0, forest.roots
    while len(nodes := nodes[nodes >= 0]):
        levels, nodes = levels + 1, np.concatenate([forest.lefts[nodes], forest.rights[nodes]])
    return levels
