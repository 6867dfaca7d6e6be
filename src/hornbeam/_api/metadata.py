"""What the front ends keep in a `Booster`: its schema, and the type of its estimator."""

import json

from hornbeam._engine import HornbeamError
from hornbeam._tabular.schema import Schema
from hornbeam.callback import TrainingCallback
from hornbeam.core import Booster

ESTIMATOR_ATTRIBUTE = "scikit_learn"  # Where XGBoost notes the type of estimator that saved a file.


def schema_of(booster: Booster) -> Schema:
    """The schema of a trained booster."""
    return Schema.of(booster._learner.start())


def store_schema(booster: Booster, schema: Schema) -> None:
    """Save all of the schema but its columns, which the booster takes from its training data."""
    schema.store(booster._learner.model)


class SchemaRecorder(TrainingCallback):
    """Stores a schema before the first round, so that checkpoints have it too."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema

    def before_training(self, model: Booster) -> Booster:
        store_schema(model, self._schema)
        return model


def saved_estimator_type(booster: Booster) -> str | None:
    """Whether a `classifier`, a `regressor` or a `ranker` saved the booster's file, if any did."""
    try:
        kind = json.loads(booster.attr(ESTIMATOR_ATTRIBUTE) or "{}").get("_estimator_type")
    except (ValueError, AttributeError, RecursionError):
        raise HornbeamError(f"The model's attribute {ESTIMATOR_ATTRIBUTE!r} is damaged.") from None
    return None if kind is None else str(kind)
