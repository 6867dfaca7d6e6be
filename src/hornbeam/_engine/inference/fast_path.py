"""Predicting for a few plain rows, where the usual way would spend all of its time in Python."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hornbeam._engine.arrays import F32, Array, squeezed
from hornbeam._engine.cpu.small_batch import SMALL_BATCH_ROWS, scorer
from hornbeam._engine.devices import SERIAL_CPU
from hornbeam._engine.inference.predictor import Predictor, Range
from hornbeam._engine.inference.validation import ABSENT, MISSING, ZEROS
from hornbeam._engine.objectives.base import ObjectiveFunction

ALL_ROUNDS = (0, 0)
_DTYPES = frozenset(map(np.dtype, (np.float32, np.float64)))
_ALONE = SERIAL_CPU


class FastPath:
    """Small-batch prediction for input that validation would pass unchanged, with the same bits.

    All else gets None, so that each error and warning has one home, on the usual way.
    """

    def __init__(self, predictor: Predictor, objective: ObjectiveFunction) -> None:
        self._predictor, self._objective, self._model = predictor, objective, predictor.model
        minds_zeros = self._model.notes.get(ZEROS) in (ABSENT, MISSING)
        self._row_shape = None if self._model.linear or minds_zeros else (self._model.num_features,)
        self._last: tuple[object, Callable[[Array, float], F32]] | None = None

    def predict(self, data: Any, asked: Range, missing: Any, as_margins: bool) -> F32 | None:
        """A single output comes as a vector."""
        if not (
            type(data) is np.ndarray
            and data.shape[1:] == self._row_shape
            and len(data) <= SMALL_BATCH_ROWS
            and data.dtype in _DTYPES
            and data.flags.aligned
            and isinstance(missing, float)
        ):
            return None
        predictor, objective = self._predictor, self._objective
        rounds = (0, len(self._model.rounds)) if asked is ALL_ROUNDS else predictor.resolve(asked)
        link = None if as_margins else objective.link
        key, last = (rounds, data.dtype, link), self._last  # Another thread may replace it.
        if last is None or last[0] != key:
            plan = predictor.walker_for(rounds).flat
            last = self._last = key, scorer(plan, predictor.intercept, link, data.dtype)
        values, outputs = last[1](data, missing), len(predictor.intercept)
        if as_margins or link:
            return values if outputs == 1 else values.reshape(-1, outputs)
        return squeezed(objective.predict(_ALONE, values.reshape(-1, outputs)))
