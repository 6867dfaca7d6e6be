"""An automatic estimator's ensemble as a `FittedModel`."""

from numbers import Real
from typing import Any

import numpy as np

from hornbeam._auto.features import read_frame
from hornbeam._auto.storage import AutoState
from hornbeam._auto.targets import means_of
from hornbeam._engine import (
    DEFAULT_OBJECTIVES,
    F32,
    F64,
    I64,
    CpuDevice,
    Dataset,
    Dense,
    Device,
    HornbeamError,
    Matrix,
    TaskName,
    Tree,
    get_thread_pool,
    make_objective,
    read_features,
    resolve,
    trees_of,
)
from hornbeam.config import config_context
from hornbeam.core import Booster, DMatrix


class EnsembleModel:
    """Its model input is the encoder's features. `FittedModel` describes the methods."""

    booster: Booster | None = None
    rounds = 0

    def __init__(self, state: AutoState, threads: int = 0) -> None:
        self._state, self._threads, self._encoder = state, threads, state.ensemble.encoder
        self.schema, self.outputs = state.schema, len(state.ensemble.prior)
        self.importances: F64 | None = state.importances
        task: TaskName = "regression" if state.conformal else "binary"
        given: dict[str, Any] = {"objective": DEFAULT_OBJECTIVES[task], "nthread": threads}
        if self.outputs > 1:
            given |= {"objective": DEFAULT_OBJECTIVES["multiclass"], "num_class": self.outputs}
        self.objective = make_objective(resolve(given))

    @property
    def device(self) -> Device:
        return CpuDevice(get_thread_pool(self._threads))

    @property
    def trees(self) -> list[Tree]:
        boosters = (each for member in self._state.ensemble.members for each in member.boosters)
        return [tree for each in boosters for tree in trees_of(each._learner.model.rounds)]

    def used_columns(self) -> I64:
        return np.arange(len(self.schema.columns))

    def read(self, data: Any, missing: float | None = None, base_margin: Any = None) -> Dataset:
        estimator = "AutoRegressor" if self._state.conformal else "AutoClassifier"
        if isinstance(data, DMatrix) or base_margin is not None:
            raise HornbeamError(f"{estimator} takes a frame, not a DMatrix or base margins.")
        frame, has_names = read_frame(data)
        expected = len(self.schema.columns)
        if not (has_names and self.schema.has_names) and len(frame.columns) != expected:
            raise HornbeamError(
                f"X has {len(frame.columns)} features, but {estimator} is expecting {expected} "
                "features as input."
            )
        marker = self.schema.missing if missing is None else missing
        features = self._encoder.transform(frame, has_names, marker)
        return Dataset(read_features(features, None, copy=False, diagnose=False), self._threads)

    def column_values(self, dataset: Dataset) -> Matrix:
        return Dense(self._encoder.column_values(_features(dataset)).astype(np.float32))

    def margins(self, dataset: Dataset) -> F64:
        with config_context(nthread=self._threads):
            return self._state.unscaled(self._state.ensemble.margins(_features(dataset)))

    def predict(self, dataset: Dataset) -> F64:
        margins = self.margins(dataset)
        if self._state.conformal:
            return margins
        return means_of("binary" if self.outputs == 1 else "classes", margins)

    def shap_values(self, dataset: Dataset) -> F64:
        with config_context(nthread=self._threads):
            values = self._state.ensemble.shap_values(_features(dataset)) * self._state.unit
        values[..., -1] += self._state.origin
        return values

    def intervals(self, dataset: Dataset, coverage: float) -> F64 | None:
        ensemble, conformal = self._state.ensemble, self._state.conformal
        if conformal is None:
            return None
        if not (isinstance(coverage, Real) and 0 < coverage < 1):
            raise HornbeamError(f"coverage must be above 0 and below 1, not {coverage!r}.")
        with config_context(nthread=self._threads):
            margins, half_widths = conformal.half_widths(ensemble, _features(dataset), coverage).T
        return self._state.unscaled(np.column_stack([margins - half_widths, margins + half_widths]))


def _features(dataset: Dataset) -> F32:
    assert isinstance(dataset.features, Dense)
    return dataset.features.values
