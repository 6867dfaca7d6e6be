"""The paper's two sets of training parameters."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hornbeam._engine import ROWS_BY_NAME, listed
from hornbeam.core import HornbeamError

_COMMON = {"objective": "binary:logistic", "base_score": 0.5}
_ROUNDS = {"baseline": 120, "tuned": 3000}
_PARAMS: dict[str, dict[str, Any]] = {
    "baseline": {"tree_method": "exact", "max_depth": 6, "eta": 0.1},
    # The paper states gamma and lambda; the rest is from its authors' published script.
    "tuned": {
        "tree_method": "hist",
        "max_depth": 9,
        "eta": 0.01,
        "min_child_weight": 100,
        "gamma": 0.1,
        "lambda": 0,
        "colsample_bytree": 0.5,
    },
}


@dataclass(frozen=True, init=False)
class Recipe:
    """One of the paper's two sets of training parameters, with any changes.

    Args:
        name: `baseline` or `tuned`.
        physics: Whether to add the paper's 138 physics features to the challenge's 30.
        rounds: The number of trees, if not the recipe's own.
        params: Training parameters that replace or add to the recipe's own.

    Attributes:
        name, physics: The arguments of those names.
        rounds: The number of trees.
        params: All of the training parameters, with the changes made.

    Examples:
        >>> from hornbeam import higgs
        >>> recipe = higgs.Recipe("tuned", rounds=500, params={"eta": 0.05})
        >>> recipe.rounds, recipe.params["max_depth"], recipe.params["eta"]
        (500, 9, 0.05)
    """

    name: str
    physics: bool
    rounds: int
    params: dict[str, Any]

    def __init__(
        self,
        name: str = "baseline",
        *,
        physics: bool = False,
        rounds: int | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> None:
        if name not in _PARAMS:
            raise HornbeamError(f"the recipe must be one of {listed(list(_PARAMS))}, not {name!r}.")
        if rounds is not None and operator.index(rounds) < 1:
            raise HornbeamError(f"rounds must be 1 or more, not {rounds}.")
        if physics not in (True, False):
            raise HornbeamError(f"physics must be True or False, not {physics!r}.")
        changes = dict(params or {})
        kept = {  # A change that is made under an alias replaces the recipe's value too.
            key: value
            for key, value in _PARAMS[name].items()
            if key in changes or changes.keys().isdisjoint(ROWS_BY_NAME[key].names)
        }
        merged = _COMMON | kept | changes
        if not str(merged["objective"]).startswith("binary:"):
            raise HornbeamError(
                f"signal against background needs a binary: objective, not {merged['objective']!r}."
            )
        vars(self).update(name=name, physics=physics, rounds=rounds or _ROUNDS[name], params=merged)
