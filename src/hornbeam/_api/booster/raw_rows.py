"""The fast path from records, or a frame of a few rows, to the array that a booster scores."""

import math
import weakref
from typing import Any

from hornbeam._engine import F64, Model, Predictor, is_matrix
from hornbeam._tabular.cell_readers import NotPlainError
from hornbeam._tabular.records import RecordEncoder, records_in
from hornbeam._tabular.schema import RECORD_KEY, Schema

# A model gets a new predictor with new columns, but the rest of its schema is replaced in place.
_ENCODERS: weakref.WeakKeyDictionary[Predictor, tuple[object, RecordEncoder]]
_ENCODERS = weakref.WeakKeyDictionary()


def as_array(predictor: Predictor, data: Any, missing: Any, by_name: bool) -> F64 | None:
    """The rows in the model's own numbers, or None where they need the general path."""
    if type(data) is not dict and is_matrix(data) and records_in(data) is None:
        return None  # A sparse model may be too wide to be worth an encoder.
    record, kept = predictor.model.notes.get(RECORD_KEY), _ENCODERS.get(predictor)
    if kept is None or kept[0] is not record:
        kept = _ENCODERS[predictor] = record, _encoder_for(predictor.model)
    encoder, schema = kept[1], kept[1].schema
    if schema.offset or not (missing is None or isinstance(missing, float | int)):
        return None
    values = encoder.encode(data, missing, frames_too=by_name)
    if values is None or schema.missing is None or schema.missing == missing:
        return values
    return None if encoder.holding(values, schema.missing).any() else values  # It needs a warning.


def _encoder_for(model: Model) -> RecordEncoder:
    reported: set[str] = set()

    def on_unseen(name: str) -> float:
        """The general path warns of a column's first unseen category, and then no more."""
        if name in reported:
            return math.nan
        reported.add(name)
        raise NotPlainError

    return RecordEncoder(Schema.of(model), on_unseen)
