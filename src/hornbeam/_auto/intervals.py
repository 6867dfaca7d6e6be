"""Conformal intervals, scaled by a second model that predicts the size of each row's error."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hornbeam._auto.cross_validation import CrossValidation, FoldSplit, LearningRateSchedule
from hornbeam._auto.deadline import Deadline
from hornbeam._auto.ensemble import Ensemble, Member
from hornbeam._auto.targets import WeightedTarget
from hornbeam._engine import F32, F64, HornbeamError

_PARAMS = {"max_depth": 4, "max_bin": 64, "min_child_weight": 20, "lambda": 30}
_SCHEDULE = LearningRateSchedule(0.15, 0.3, 60)
_FLOOR = 0.02  # Of the mean error, since the gamma deviance of an exact fit is infinite.


@dataclass(frozen=True)
class ConformalModel:
    """A model of the size of errors, with the conformal scores that calibrate it."""

    member: Member  # It reads the prediction, and then the ensemble's inputs.
    scores: F32  # Ascending: each validated row's error, over the size predicted out of fold.

    def half_widths(self, ensemble: Ensemble, values: F32, coverage: float) -> F64:
        """Two columns: each row's margin, and half the width of its interval."""
        rank, count = math.ceil(coverage * (len(self.scores) + 1) - 1e-9), len(self.scores)
        if rank > count:
            raise HornbeamError(
                f"coverage={coverage} needs more than the {count:,} rows that were validated. "
                f"It can be at most {count}/{count + 1}."
            )

        def of_block(block: F32) -> F64:
            margins = ensemble.margins(block)
            inputs = _prepended(margins, next(ensemble.inputs(block, 1)))
            sizes = sum(self.member.margins(inputs, at) for at in range(len(self.member.boosters)))
            return np.hstack([margins, np.exp(sizes) * self.scores[max(rank, 1) - 1]])

        return ensemble.in_blocks(of_block, values)


def _prepended(margins: F64, inputs: F32) -> F32:
    return np.hstack([margins, inputs], dtype=np.float32)


def fit_conformal(
    inputs: F32, margins: F64, errors: F64, validation: CrossValidation, deadline: Deadline
) -> ConformalModel:
    """Fit to the inputs, the margins and the errors that rows had while they were held out."""
    sizes = np.abs(errors) + max(_FLOOR * np.abs(errors).mean(), 1e-12)
    target = WeightedTarget("gamma", sizes / sizes.mean(), np.ones(len(sizes)))
    groups = validation.folds.groups[validation.folds.validated]
    validation = replace(validation, folds=FoldSplit.of(target.labels, groups, validation.random))
    values = _prepended(margins, inputs)
    boosted = validation.boost(target, lambda _: values, _PARAMS, _SCHEDULE, deadline)
    scores = np.abs(errors[validation.folds.validated]) * np.exp(-boosted.margins)
    return ConformalModel(Member(1.0, boosted.boosters), np.sort(scores[:, 0]).astype(np.float32))
