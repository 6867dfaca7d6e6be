"""The options that change a training matrix's weights or its loss, for every front end."""

from dataclasses import replace
from typing import Any, NamedTuple

from hornbeam._api.flatness import FlatnessLoss, read_flat_column
from hornbeam._api.training_weights import METHODS, set_training_weights
from hornbeam._engine import F64, HornbeamError, parse_in, ranges
from hornbeam._tabular.frames import Frame
from hornbeam._tabular.schema import Schema
from hornbeam.core import DMatrix


class PhysicsOptions(NamedTuple):
    """The estimators' options of these names. All are false where none is in use."""

    negative_weights: str | None
    normalize_weights: bool
    flat_in: str | None
    flatness: float | None

    @classmethod
    def take_from(cls, params: dict[str, Any]) -> "PhysicsOptions":
        """Remove the options from the parameters, and check them."""
        method, normalizes, flat_in, flatness = (params.pop(name, None) for name in cls._fields)
        if flatness is not None and flat_in is None:
            raise HornbeamError("flatness needs flat_in, the column to be flat in.")
        if not (flat_in is None or (isinstance(flat_in, str) and flat_in)):
            raise HornbeamError("flat_in must be the name of a column of the table.")
        return cls(
            None if method is None else parse_in(METHODS, "negative_weights", method),
            normalizes is not None and parse_in(ranges.FLAG, "normalize_weights", normalizes),
            flat_in,
            None if flatness is None else parse_in(ranges.number(), "flatness", flatness),
        )

    @property
    def in_use(self) -> list[str]:
        return [name for name, value in self._asdict().items() if value]

    def flat_column(self, frame: Frame | None, missing: float | None) -> F64 | None:
        """The values of `flat_in`, if it is given."""
        return None if self.flat_in is None else read_flat_column(frame, self.flat_in, missing)

    def noted_in(self, schema: Schema) -> Schema:
        """The schema with `flat_in` among its roles, where a report finds it."""
        if self.flat_in is None:
            return schema
        return replace(schema, roles=schema.roles | {"flat_in": self.flat_in})

    def prepare(
        self, matrix: DMatrix, variable: F64 | None, params: dict[str, Any], has_classes: bool
    ) -> FlatnessLoss | None:
        """Set the matrix's weights for training. Return any objective, and add its parameters."""
        set_training_weights(matrix, self.negative_weights, self.normalize_weights, has_classes)
        if variable is None:
            return None
        loss = FlatnessLoss(matrix, variable, self.flatness, params)
        params |= loss.params
        return loss
