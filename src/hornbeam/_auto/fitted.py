"""An automatic estimator's ensemble as a `FittedModel`."""

import math
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from hornbeam._auto.features import read_frame
from hornbeam._auto.intervals import central_margins
from hornbeam._auto.losses import Pinball
from hornbeam._auto.state import AutoState
from hornbeam._engine import (
    F32,
    F64,
    I64,
    Array,
    CpuDevice,
    Dataset,
    Dense,
    Device,
    HornbeamError,
    Matrix,
    ObjectiveFunction,
    Tree,
    get_thread_pool,
    make_objective,
    read_features,
    resolve,
)
from hornbeam._tabular.column_lookup import with_columns_of
from hornbeam._tabular.frames import Frame, read_column
from hornbeam._tabular.inputs import read_offset
from hornbeam._tabular.named_arrays import as_pandas, is_named_arrays
from hornbeam._tabular.records import RecordTable, records_in
from hornbeam._tabular.schema import Schema
from hornbeam.config import config_context
from hornbeam.core import Booster, DMatrix


class EnsembleModel:
    """Its model input is the encoder's features. `FittedModel` describes the methods."""

    booster: Booster | None = None
    rounds = 0

    def __init__(self, state: AutoState, threads: int = 0) -> None:
        self._state, self._threads, self._encoder = state, threads, state.ensemble.encoder
        self.schema, self.loss, self.outputs = state.schema, state.loss, state.loss.outputs
        self.importances: F64 | None = state.importances

    @cached_property
    def objective(self) -> ObjectiveFunction:
        return make_objective(resolve(self.loss.parameters | {"nthread": self._threads}))

    @property
    def device(self) -> Device:
        return CpuDevice(get_thread_pool(self._threads))

    @property
    def trees(self) -> list[Tree]:
        return [tree for forest in self._state.ensemble.forests for tree in forest.trees]

    def used_columns(self) -> I64:
        return np.arange(len(self.schema.columns))

    def read(self, data: Any, missing: float | None = None, base_margin: Any = None) -> Dataset:
        estimator = "AutoRegressor" if self.loss.is_regression else "AutoClassifier"
        if isinstance(data, DMatrix):
            raise HornbeamError(f"{estimator} takes a frame, not a DMatrix.")
        if base_margin is not None and not self.schema.offset:
            raise HornbeamError(f"This {estimator} has no offset, and so takes no base margins.")
        marker = self.schema.missing if missing is None else missing
        is_simple = not self.schema.offset and (marker is None or math.isnan(marker))
        features = self._encoder.of_plain_rows(data) if is_simple else None
        if features is None:
            features, base_margin = self._read_table(data, marker, base_margin, estimator)
        dataset = Dataset(read_features(features, None, copy=False, diagnose=False), self._threads)
        if base_margin is not None:
            dataset.set_field("base_margin", base_margin)
        return dataset

    def _read_table(
        self, data: Any, missing: float | None, base_margin: Any, estimator: str
    ) -> tuple[F32, Any]:
        """The features, and the base margins if there are any."""
        schema = self.schema
        if (records := records_in(data)) is not None:
            table, names = RecordTable(records, schema), schema.names
            if base_margin is None:
                base_margin = read_offset(schema, list(map(table.read, schema.offset)), None)
            features = self._encoder.of_columns(
                lambda at: table.read(names[at]), len(table), missing
            )
            return features, base_margin
        if is_named_arrays(data):
            data = as_pandas(data, schema.needed)
        frame, has_names = read_frame(data)
        frame = with_columns_of(schema, frame)
        if base_margin is None:
            base_margin = read_offsets(schema, frame)
        if not (has_names and schema.has_names) and len(frame.columns) != len(schema.columns):
            raise HornbeamError(
                f"X has {len(frame.columns)} features, but {estimator} is expecting "
                f"{len(schema.columns)} features as input."
            )
        return self._encoder.transform(frame, has_names, missing), base_margin

    def column_values(self, dataset: Dataset) -> Matrix:
        return Dense(self._encoder.column_values(_features(dataset)).astype(np.float32))

    def margins(self, dataset: Dataset) -> F64:
        with config_context(nthread=self._threads):
            margins = self._state.ensemble.margins(_features(dataset))
        return self._state.scale.unscaled(margins) + _offsets(dataset)

    def predict(self, dataset: Dataset) -> F64:
        means = self.loss.means(self.margins(dataset))
        return np.sort(means, axis=1) if isinstance(self.loss, Pinball) else means

    def shap_values(self, dataset: Dataset, background: Dataset | None = None) -> F64:
        if background is not None:
            raise HornbeamError(
                "An automatic estimator takes no X_background: its blend combines columns outside "
                "its trees, so exact interventional values are out of reach. Leave it out, fit an "
                "XGBClassifier or XGBRegressor, or give its predictions to a model-agnostic "
                "explainer, such as shap.PermutationExplainer."
            )
        with config_context(nthread=self._threads):
            values = self._state.ensemble.shap_values(_features(dataset)) * self._state.scale.unit
        values[..., -1] += self._state.scale.origin + _offsets(dataset)
        return values

    def intervals(self, dataset: Dataset, coverage: float) -> F64 | None:
        ensemble, conformal, scale = self._state.ensemble, self._state.conformal, self._state.scale
        if conformal is None:
            return None
        if not (isinstance(coverage, Real) and 0 < coverage < 1):
            raise HornbeamError(f"coverage must be above 0 and below 1, not {coverage!r}.")
        values, offsets = _features(dataset), _offsets(dataset) / scale.unit

        def of_block(rows: slice) -> F64:
            margins = central_margins(self.loss, ensemble.margins(values[rows]) + offsets[rows])
            errors = conformal.errors(ensemble.inputs(values[rows]), margins, coverage)
            return self.loss.means(scale.unscaled(margins)) + errors * scale.divisor(self.loss)

        with config_context(nthread=self._threads):
            return conformal.limits.limited(ensemble.in_blocks(of_block, len(values)))


def read_offsets(schema: Schema, frame: Frame) -> Array | None:
    """The base margins in a table, if the schema has an offset or an exposure."""
    if not set(schema.offset) <= set(frame.columns):
        raise HornbeamError(
            f"X lacks the column {schema.offset[0]!r}, which is the model's {schema.offset_role}."
        )
    columns = [read_column(frame.get_column(name)) for name in schema.offset]
    margins: Array | None = read_offset(schema, columns, None)
    return margins


def _offsets(dataset: Dataset) -> F64:
    given = dataset.base_margin
    return np.zeros((dataset.rows, 1)) if given is None else given.astype(np.float64)


def _features(dataset: Dataset) -> F32:
    assert isinstance(dataset.features, Dense)
    return dataset.features.values
