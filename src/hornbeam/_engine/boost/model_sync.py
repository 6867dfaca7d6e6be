"""Keeping a copy of a model up with its training elsewhere, a round at a time."""

from dataclasses import replace
from typing import Any, NamedTuple

from hornbeam._engine.model.forest import Model, Round
from hornbeam._engine.params.reading import Given


class ModelState(NamedTuple):
    """All that another process needs to go on with the next round."""

    model: Model
    given: Given
    to_rework: list[Round] | None


class ModelUpdate(NamedTuple):
    """What one round did to a model. Dropout also changes earlier rounds."""

    kept_rounds: int
    fields: dict[str, Any]

    def applied_to(self, model: Model) -> Model:
        rounds = model.rounds[: self.kept_rounds] + self.fields["rounds"]
        return replace(model, **self.fields | {"rounds": rounds})


def changes_since(before: dict[str, Any], model: Model) -> ModelUpdate:
    """`before` has the model's fields as they were, with a copy of its list of rounds."""
    pairs = list(zip(before["rounds"], model.rounds, strict=False))
    kept = next((at for at, (was, now) in enumerate(pairs) if was is not now), len(pairs))
    fields = {name: now for name, now in vars(model).items() if now is not before[name]}
    return ModelUpdate(kept, fields | {"rounds": model.rounds[kept:]})
