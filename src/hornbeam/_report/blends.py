"""The models of `AutoClassifier` and `AutoRegressor`, which blend many boosters."""

from typing import Any

import numpy as np

from hornbeam._api.metadata import Record
from hornbeam._auto.base import AutoModel
from hornbeam._auto.columns import UNSEEN
from hornbeam._engine import F32, I64, Dataset, Dense, HornbeamError, trees_of
from hornbeam._report.subject import Subject
from hornbeam._tabular.formats.dates import ISO
from hornbeam.config import config_context
from hornbeam.core import Booster, DMatrix


class Blend(Subject):
    """An untrained booster stands for its task and its columns. Only the margins are its own."""

    def __init__(self, model: AutoModel, evals_result: Any = None) -> None:
        self.fitted = fitted = model._fitted
        columns, outputs = fitted.ensemble.schema.columns, len(fitted.ensemble.prior)
        params: dict[str, Any] = {"nthread": model._threads}
        if outputs > 1:
            params |= {"objective": "multi:softprob", "num_class": outputs}
        elif fitted.record.classes is not None:
            params["objective"] = "binary:logistic"
        blank = DMatrix(
            np.zeros((1, len(columns))),
            feature_names=[each.name for each in columns],
            feature_types=["c" if each.kind == "category" else "q" for each in columns],
        )
        stand_in = Booster(params, [blank])
        stand_in._learner.start().levels = {
            at: each.levels for at, each in enumerate(columns) if each.kind == "category"
        }
        super().__init__(stand_in, evals_result)
        dates = {each.name: ISO for each in columns if each.kind == "date"}
        self.given, self.record = model, Record(fitted.record.classes, dates=dates)
        boosters = (each for member in fitted.ensemble.members for each in member.boosters)
        self.trees = [tree for each in boosters for tree in trees_of(each._learner.model.rounds)]

    def read(self, X: Any) -> F32:
        if isinstance(X, DMatrix):
            raise HornbeamError(f"{type(self.given).__name__} takes a frame, not a DMatrix.")
        values: F32 = self.given._read(X)
        return values

    def admit(self, given: Dataset) -> Dataset:
        """Keep the rows' features, and put in their place one number for each column, to plot."""
        assert isinstance(given.features, Dense)
        schema, self._values = self.fitted.ensemble.schema, given.features.values
        shown = self._values[:, np.unique(schema.sources, return_index=True)[1]]
        shown[(np.array(self.features.types) == "c") & (shown == UNSEEN)] = np.nan
        dataset = DMatrix(shown + np.array([each.origin for each in schema.columns]))._dataset
        dataset.fields = given.fields
        return dataset

    def facts(self) -> dict[str, str]:
        ensemble = self.fitted.ensemble
        trees = f"{len(self.trees):,}" + ", and an additive model" * bool(ensemble.additive)
        return {"Model": type(self.given).__name__, "Trees": trees}

    def usage(self) -> tuple[I64, int]:
        return np.arange(len(self.features.names)), sum(len(each.nodes) for each in self.trees)

    def margins(self, dataset: Dataset, places: I64) -> F32:
        with config_context(nthread=self.given._threads):
            margins = self.fitted.ensemble.margins(self._values[places])
        return self.fitted.unscaled(margins).astype(np.float32)

    def shap(self, dataset: Dataset, places: I64) -> F32:
        with config_context(nthread=self.given._threads):
            shares = self.fitted.ensemble.shap_values(self._values[places])
        return (shares * self.fitted.unit).astype(np.float32)


def subject_of(model: Any, evals_result: Any = None) -> Subject:
    return (Blend if isinstance(model, AutoModel) else Subject)(model, evals_result)
