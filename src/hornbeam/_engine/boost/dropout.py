"""DART (Rashmi and Gilad-Bachrach, 2015): each round is fitted with some earlier trees left out."""

import math

import numpy as np

from hornbeam._engine.arrays import Mask
from hornbeam._engine.maths import random
from hornbeam._engine.model.forest import Round, trees_of
from hornbeam._engine.params import Params


def choose_dropped(params: Params, rounds: list[Round]) -> Mask | None:
    """Which trees the next round leaves out, or None if it leaves out none."""
    if not (params.has_dropout and rounds):
        return None
    scales = np.array([abs(tree.scale) for tree in trees_of(rounds)])
    key = random.stream_key(params.seed, len(rounds), random.DROPOUT)
    draws = random.uniforms([key], np.arange(len(scales) + 2))
    if draws[0] < params.skip_drop:
        return None
    weights = scales if params.sample_type == "weighted" and scales.any() else np.ones_like(scales)
    dropped: Mask = draws[2:] * math.fsum(weights) < params.rate_drop * len(weights) * weights
    if params.one_drop and not dropped.any():
        running = np.cumsum(weights)
        dropped[np.searchsorted(running, draws[1] * running[-1])] = True
    return dropped if dropped.any() else None


def rescaled(params: Params, rounds: list[Round], dropped: Mask, new: Round) -> list[Round]:
    """All rounds, weighted so that the new one and the dropped trees do not overshoot together."""
    count = int(dropped.sum()) if params.normalize_type == "tree" else 1
    factor, is_dropped = count / (count + params.eta), iter(dropped.tolist())
    earlier = [
        tuple(
            tree._replace(scale=float(np.float32(tree.scale * factor)))
            if next(is_dropped)
            else tree
            for tree in trees
        )
        for trees in rounds
    ]
    return [*earlier, tuple(tree._replace(scale=float(np.float32(factor / count))) for tree in new)]
