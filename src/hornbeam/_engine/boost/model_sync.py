"""Keeping a copy of a model up with its training elsewhere, a round at a time."""

from dataclasses import replace
from typing import Any, NamedTuple

from hornbeam._engine.model.forest import Model, Round
from hornbeam._engine.params.reading import Given


class ModelState(NamedTuple):
    """All that another process needs to go on with the next round."""

    model: Model
    given: Given
    to_update: list[Round] | None


class ModelUpdate(NamedTuple):
    """What one round did to a model. Dropout also changes earlier rounds."""

    kept_rounds: int
    fields: dict[str, Any]  # Those that changed. `rounds` has the ones that follow the kept ones.
    why_constant: str | None

    def applied_to(self, model: Model) -> Model:
        rounds = model.rounds[: self.kept_rounds] + self.fields["rounds"]
        return replace(model, **self.fields | {"rounds": rounds})


def changes_between(before: Model, after: Model) -> tuple[int, dict[str, Any]]:
    """How many rounds a model has kept from an earlier copy of itself, and its changed fields."""
    pairs = list(zip(before.rounds, after.rounds, strict=False))
    kept = next((at for at, (was, now) in enumerate(pairs) if was is not now), len(pairs))
    fields = {name: now for name, now in vars(after).items() if now is not getattr(before, name)}
    del fields["attributes"]  # Callbacks set those, on the driver.
    if after.notes == before.notes:
        del fields["notes"]
    return kept, fields | {"rounds": after.rounds[kept:]}
