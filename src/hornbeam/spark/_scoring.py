"""On an executor: from batches of rows to the columns that `transform` adds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from hornbeam._api.dmatrix.matrix import matrix_of
from hornbeam._engine import F32, Array, on_host
from hornbeam._tabular.inputs import read_for_model
from hornbeam.core import Booster
from hornbeam.spark._batches import FeatureLayout, read_features, read_field
from hornbeam.spark._resources import task_params


def _as_arrow(values: Array) -> pa.Array:
    """Doubles or text, in a nested list for each axis after the first."""
    if values.dtype.kind in "OU":
        return pa.array(values, pa.string())
    column = pa.array(values.astype(np.float64).ravel())
    for length in values.shape[:0:-1]:
        offsets = np.arange(0, len(column) + 1, length, dtype=np.int32)
        column = pa.ListArray.from_arrays(offsets, column)
    return column


@dataclass(frozen=True)
class Scorer:
    """A booster, with how to read its rows and what to compute for them."""

    booster: Booster
    layout: FeatureLayout
    by_name: bool
    missing: float
    rounds: tuple[int, int]
    device: str
    classes: Array | None  # None unless it is a classifier's.
    has_contributions: bool

    @property
    def fields(self) -> dict[str, str]:
        """The Spark type of each result."""
        has_several = self.booster._learner.start().outputs > 1
        if self.classes is None:
            fields = {"prediction": "array<double>" if has_several else "double"}
        else:
            fields = {"prediction": "string" if self.classes.dtype.kind in "OU" else "double"}
            fields |= {"margins": "array<double>", "probabilities": "array<double>"}
        if self.has_contributions:
            is_flat = self.classes is None and not has_several
            fields["contributions"] = "array<double>" if is_flat else "array<array<double>>"
        return fields

    def score(self, batches: Iterator[pa.StructArray]) -> Iterator[pa.Array]:
        """For each batch of `features` and any `base_margin`, a struct of the `fields`."""
        self.booster.set_param(task_params(self.device))
        names = list(self.fields)
        for batch in batches:
            if len(batch):
                results = self._results(pa.RecordBatch.from_struct_array(batch))
                yield pa.StructArray.from_arrays([_as_arrow(results[at]) for at in names], names)

    def _results(self, batch: pa.RecordBatch) -> dict[str, Array]:
        data, base_margin = read_features(batch["features"], self.layout), None
        if "base_margin" in batch.schema.names:
            base_margin = read_field(batch["base_margin"], "base_margin_col")
        kind = "value" if self.classes is None else "margin"
        values = self.booster.inplace_predict(
            data, self.rounds, kind, self.missing, self.by_name, base_margin
        )
        results = {"prediction": values} if self.classes is None else self._classified(values)
        if self.has_contributions:
            results["contributions"] = self._contributions(data, base_margin)
        return results

    def _classified(self, margins: F32) -> dict[str, Array]:
        assert self.classes is not None
        learner = self.booster._learner
        by_output = margins.reshape(len(margins), -1)
        device = learner.device
        probabilities = on_host(
            learner.predictor.objective.probabilities(device, device.put(by_output.copy()))
        )
        if margins.ndim == 1:  # Spark's evaluators expect a column for each of two classes.
            margins = np.hstack([-by_output, by_output])
            probabilities = np.hstack([1 - probabilities, probabilities])
        labels = self.classes[probabilities.argmax(axis=1)]
        return {"prediction": labels, "margins": margins, "probabilities": probabilities}

    def _contributions(self, data: Any, base_margin: Array | None) -> F32:
        learner = self.booster._learner
        dataset = read_for_model(
            data, learner.model, self.missing, base_margin, self.by_name, learner.params.nthread
        )
        return self.booster.predict(
            matrix_of(dataset),
            pred_contribs=True,
            validate_features=self.by_name and dataset.names is not None,
            iteration_range=self.rounds,
            strict_shape=self.classes is not None,
        )
