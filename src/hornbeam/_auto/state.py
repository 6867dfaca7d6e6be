"""All that a fitted automatic estimator knows."""

from typing import NamedTuple

from hornbeam._auto.ensemble import Ensemble
from hornbeam._auto.intervals import ConformalModel
from hornbeam._auto.losses import Loss
from hornbeam._auto.targets import TargetScale
from hornbeam._engine import F64
from hornbeam._tabular.schema import Schema


class TrialRecord(NamedTuple):
    """What became of one candidate for the blend."""

    name: str
    loss: float  # Out of fold, in the usual form.
    weight: float
    rounds: int  # Of a forest on the folds. Other members have none.


class AutoState(NamedTuple):
    """A model. Its margin is `scale.unscaled` of the ensemble's, plus any offset."""

    ensemble: Ensemble
    conformal: ConformalModel | None  # A regressor's.
    loss: Loss
    scale: TargetScale
    validation_loss: float
    importances: F64
    trials: list[TrialRecord]

    @property
    def schema(self) -> Schema:
        return self.ensemble.encoder.schema
