"""The fitted ensemble: its margins, and their SHAP values by column."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from hornbeam._auto.additive import AdditiveModel
from hornbeam._auto.features import FeatureEncoder
from hornbeam._auto.forest import Forest
from hornbeam._auto.formulas import Formula
from hornbeam._auto.kernel import KernelModel
from hornbeam._auto.target_encoding import GroupFinder, TargetEncoding
from hornbeam._auto.trend import Trend
from hornbeam._engine import F32, F64, Array

Derived = Formula | TargetEncoding
"""Inputs of the trees that come from the features."""

_CELLS_AT_ONCE = 2**21


@dataclass(frozen=True)
class Ensemble:
    """An intercept and the blend's members, whose margins add up. They leave out any offset."""

    encoder: FeatureEncoder
    intercept: F64
    derived: list[Derived]
    forests: list[Forest]
    additive: AdditiveModel | None
    kernels: list[KernelModel]
    trend: Trend | None

    @cached_property
    def input_features(self) -> list[tuple[int, ...]]:
        """The features that each of the trees' inputs comes from."""
        own = [(feature,) for feature in range(len(self.encoder.sources))]
        return [*own, *(each.features for each in self.derived for _ in range(each.width))]

    def inputs(self, values: F32) -> F32:
        """The trees' inputs: the features, and then those that are derived from them."""
        groups = iter(self._finder.groups(values).T)
        derived = (
            each.transform(values) if isinstance(each, Formula) else each.table[next(groups)]
            for each in self.derived
        )
        return np.concatenate([values, *derived], axis=1)

    @cached_property
    def _finder(self) -> GroupFinder:
        return GroupFinder([x.grouping for x in self.derived if isinstance(x, TargetEncoding)])

    def in_blocks(self, function: Callable[[slice], F64], rows: int) -> F64:
        """Apply `function` to blocks of rows, since inputs take far more room than features."""
        step = max(1, _CELLS_AT_ONCE // len(self.input_features))
        if rows <= step:
            return function(slice(0, rows))
        blocks = (slice(start, start + step) for start in range(0, rows, step))
        return np.concatenate([function(block) for block in blocks])

    @property
    def _feature_models(self) -> list[AdditiveModel | KernelModel | Trend]:
        return [each for each in (self.additive, *self.kernels, self.trend) if each is not None]

    def margins(self, values: F32) -> F64:
        """The margins, as rows by outputs."""

        def of_block(rows: slice) -> F64:
            inputs = self.inputs(values[rows])
            margins = self.intercept[None].repeat(len(inputs), axis=0)
            for model in self._feature_models:
                margins += model.margins(values[rows])
            for forest in self.forests:
                margins += forest.margins(inputs)
            return margins

        return self.in_blocks(of_block, len(values))

    def shap_values(self, values: F32, exact: bool = True) -> F64:
        """SHAP values, as rows by outputs by columns and then the bias. They sum to the margins."""
        attribution = self._attribution_matrix()

        def of_block(rows: slice) -> F64:
            inputs = self.inputs(values[rows])
            shape = len(inputs), len(self.intercept)
            by_input = np.zeros((*shape, attribution.shape[0]))
            by_input[..., -1] = self.intercept

            def add(own: F64) -> None:
                by_input[..., : own.shape[2] - 1] += own[..., :-1]
                by_input[..., -1] += own[..., -1]

            for model in self._feature_models:
                add(model.shap_values(values[rows]))
            for forest in self.forests:
                add(forest.shap_values(inputs, exact))
            by_column = by_input.reshape(-1, attribution.shape[0]) @ attribution
            return np.asarray(by_column.reshape(*shape, attribution.shape[1]))

        return self.in_blocks(of_block, len(values))

    def _attribution_matrix(self) -> Array:
        """A sparse matrix that shares each input equally among its columns, and keeps the bias."""
        bias = len(self.encoder.schema.columns)
        columns = [self.encoder.sources[list(each)].tolist() for each in self.input_features]
        columns.append([bias])
        counts = np.array([len(each) for each in columns])
        places = np.repeat(np.arange(len(columns)), counts), np.concatenate(columns)
        return sparse.csr_array((np.repeat(1 / counts, counts), places), (len(columns), bias + 1))  # type: ignore[no-any-return]
