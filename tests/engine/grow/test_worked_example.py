"""The numbers in docs/algorithm.md, read from the page, are what the library gives."""

import re
from pathlib import Path

import numpy as np
import pytest

import hornbeam
from tests.models import trees
from tests.samples import Table

PAGE = Path(__file__).parents[3] / "docs" / "algorithm.md"
PARAMS = {"tree_method": "exact", "max_depth": 2, "eta": 1}


def cells(block):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in block.splitlines()[2:]]


SECTION = PAGE.read_text(encoding="utf-8").partition("## One tree by hand")[2]
ROWS, CANDIDATES, NODES = map(cells, re.findall(r"(?m)(?:^\|.*\n)+", SECTION))
X, Y, GRAD = np.array([[cell.replace("missing", "nan") for cell in row] for row in ROWS], float).T


def test_the_gradients_are_those_at_the_intercept():
    assert (Table(X[:, None], label=Y).fitted(hornbeam, {"eta": 0}, 1) - Y == GRAD).all()


@pytest.mark.parametrize("candidate", CANDIDATES, ids=lambda row: "-".join(row[:2]))
def test_each_candidate_has_its_sums_and_gain(candidate):
    threshold, direction, *sums, gain = candidate
    left = np.where(np.isnan(X), direction == "left", float(threshold) > X)
    assert [*map(float, sums)] == [GRAD[left].sum(), left.sum(), GRAD[~left].sum(), (~left).sum()]
    [tree] = trees(Table(left[:, None], label=Y).train(hornbeam, PARAMS, 1))
    assert f"{tree['loss_changes'][0]:.2f}" == gain


def test_the_grown_tree_has_these_nodes():
    [tree] = trees(Table(X[:, None], label=Y).train(hornbeam, PARAMS, 1))
    assert tree["left_children"] == [1, -1, 3, -1, -1]
    assert tree["default_left"][0]
    for node, (_, threshold, grad, hess, gain, weight) in enumerate(NODES):
        assert tree["sum_hessian"][node] == float(hess)
        assert float(weight) == pytest.approx(-float(grad) / (float(hess) + 1), abs=0.005)
        assert tree["split_conditions"][node] == pytest.approx(
            float(threshold or weight), abs=0.005
        )
        if gain:
            assert f"{tree['loss_changes'][node]:.2f}" == gain
