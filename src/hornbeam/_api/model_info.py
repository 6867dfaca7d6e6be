"""Facts about a booster, for the layers above it."""

import json
from typing import NamedTuple

import numpy as np

from hornbeam._engine import F32
from hornbeam.core import Booster


class Description(NamedTuple):
    booster: str
    objective: str
    num_class: int
    base_score: list[float]

    @property
    def classes(self) -> int:
        """How many there are, if the model is a classifier."""
        return max(self.num_class, 2)


def describe(booster: Booster) -> Description:
    learner = json.loads(booster.save_config())["learner"]
    shape = learner["learner_model_param"]
    return Description(
        learner["gradient_booster"]["name"],
        learner["objective"]["name"],
        int(shape["num_class"]),
        json.loads(shape["base_score"]),
    )


def is_linear(booster: Booster) -> bool:
    """Apart from `describe`, which would take longer than the prediction of a row."""
    return booster._learner.start().linear is not None


def linear_weights(booster: Booster) -> F32:
    """A row for each feature and a last one for the bias, by a column for each output."""
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    return np.array(model["weights"], np.float32).reshape(booster.num_features() + 1, -1)


def best_rounds(booster: Booster) -> int:
    """How many rounds to score with: all, or those up to the one that early stopping found best."""
    rounds, best = booster.num_boosted_rounds(), booster.attr("best_iteration")
    if best is None or not best.isdecimal() or is_linear(booster):  # It keeps only its last round.
        return rounds
    return min(int(best) + 1, rounds)


def levels_of(booster: Booster) -> tuple[str, tuple[float, ...]]:
    """`quantile` or `expectile` with the levels, of which any other model has none."""
    params = booster._learner.params
    kind = params.objective.removeprefix("reg:").removesuffix("error")
    return kind, tuple(getattr(params, f"{kind}_alpha", ()))


def booster_of(model: object, argument: str) -> Booster:
    """The booster itself, or a fitted estimator's."""
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    if not isinstance(booster, Booster):
        raise TypeError(
            f"{argument} must be a hornbeam Booster or estimator, "
            f"not {type(model).__module__}.{type(model).__name__}."
        )
    return booster
