"""A forest as the attributes of ONNX's `TreeEnsembleRegressor`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from hornbeam._export.forest import Forest


class _Test(NamedTuple):
    """One node. Its true branch is a child in the forest, and its false branch is the next node."""

    mode: str
    feature: int = 0
    value: float = 0.0
    if_true: int | None = None
    missing_is_true: bool = False


def tree_attributes(forest: Forest) -> dict[str, Any]:
    """All but `n_targets`."""
    leaves, targets = forest.leaves.tolist(), []
    nodes: list[tuple[Any, ...]] = []
    for tree, (root, output) in enumerate(zip(forest.roots, forest.outputs.tolist(), strict=True)):
        tests: list[_Test] = []
        numbers: dict[int, int] = {}  # Of each of the forest's children, among the tests.
        pending = [int(root)]
        while pending:
            child = pending.pop()
            numbers[child] = len(tests)
            if child < 0:
                lanes = enumerate(leaves[~child], output)
                targets += [(tree, len(tests), target, weight) for target, weight in lanes]
                tests.append(_Test("LEAF"))
            else:
                own, if_true, if_false = _tests(forest, child)
                tests += own
                pending += [if_true, if_false]
        nodes += _rows(tree, tests, numbers)
    node_keys = "treeids nodeids modes featureids values truenodeids falsenodeids"
    keys = [f"nodes_{key}" for key in (*node_keys.split(), "missing_value_tracks_true")]
    keys += [f"target_{key}" for key in ("treeids", "nodeids", "ids", "weights")]
    columns = [*zip(*nodes, strict=True), *zip(*targets, strict=True)]
    return dict(zip(keys, columns, strict=True))


def _rows(tree: int, tests: list[_Test], numbers: dict[int, int]) -> Iterator[tuple[Any, ...]]:
    for number, (mode, feature, value, if_true, missing_is_true) in enumerate(tests):
        children = (0, 0) if if_true is None else (numbers[if_true], number + 1)
        yield tree, number, mode, feature, value, *children, int(missing_is_true)


def _tests(forest: Forest, split: int) -> tuple[list[_Test], int, int]:
    """A split's tests, the child where one of them is true, and the child where none is.

    The operator has no sets, so each category is a test. The side with fewer of them is listed.
    """
    feature, default_left = int(forest.features[split]), bool(forest.default_lefts[split])
    left, right, codes = int(forest.lefts[split]), int(forest.rights[split]), forest.set_of(split)
    if not codes:
        threshold = float(forest.thresholds[split])
        return [_Test("BRANCH_LT", feature, threshold, left, default_left)], left, right
    listed, other, missing_is_listed = right, left, not default_left
    count = forest.category_counts[feature]
    if count is not None and len(codes) < count < 2 * len(codes) and codes[-1] < count:
        codes = sorted(set(range(count)) - set(codes))
        listed, other, missing_is_listed = left, right, default_left
    tests = [_Test("BRANCH_EQ", feature, float(code), listed, missing_is_listed) for code in codes]
    return tests, listed, other
