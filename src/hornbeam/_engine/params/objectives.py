"""Which parameters belong to each objective, and where XGBoost's files keep them."""

from collections.abc import Mapping
from typing import NamedTuple


class ObjectiveParams(NamedTuple):
    """An objective's own parameters."""

    key: str = ""  # Of their section in a model file.
    names: tuple[str, ...] = ()
    defaults: Mapping[str, float] = {}  # Where they differ from the table's.


OBJECTIVE_PARAMS: dict[str, ObjectiveParams] = {}
"""By the objective's name. `objectives.register` fills it from what each one declares."""

FORMER_NAMES = {"reg:linear": "reg:squarederror"}


def objectives_with(parameter: str) -> list[str]:
    """The names of the objectives to which a parameter belongs."""
    return [name for name, own in OBJECTIVE_PARAMS.items() if parameter in own.names]
