"""The fitted ensemble: its margins, and their SHAP values by column."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hornbeam._auto.additive import AdditiveModel
from hornbeam._auto.features import FeatureEncoder
from hornbeam._auto.target_encoding import Grouping, TargetEncoding
from hornbeam._engine import F32, F64, Array
from hornbeam.core import Booster, DMatrix

_CELLS_AT_ONCE = 2**21


class Member(NamedTuple):
    """One forest of the blend. A booster reads only the leading inputs that it was trained on."""

    weight: float
    boosters: list[Booster]  # One for each fold.

    def margins(self, inputs: F32, fold: int) -> F64:
        """One fold's weighted part of the ensemble's margins."""
        booster = self.boosters[fold]
        own = inputs[:, : booster.num_features()]
        margins = booster.inplace_predict(own, predict_type="margin", strict_shape=True)
        return margins.astype(np.float64) * (self.weight / len(self.boosters))

    def shap_values(self, inputs: F32, fold: int, exact: bool) -> F64:
        """SHAP values, as rows by outputs by the booster's features and then the bias."""
        booster = self.boosters[fold]
        matrix = DMatrix(inputs[:, : booster.num_features()])
        contributions = booster.predict(
            matrix, pred_contribs=True, approx_contribs=not exact, strict_shape=True
        )
        return contributions.astype(np.float64) * (self.weight / len(self.boosters))


@dataclass(frozen=True)
class Ensemble:
    """The prior, an additive model and the weighted forests, whose margins add up."""

    encoder: FeatureEncoder
    prior: F64
    encodings: list[TargetEncoding]  # For each category in turn, and then for each cross.
    additive: AdditiveModel | None
    members: list[Member]

    @property
    def categories(self) -> list[Grouping]:
        """The groups of each nominal feature."""
        return [each.grouping for each in self.encodings[: self.encoder.is_nominal.sum()]]

    @property
    def input_features(self) -> list[tuple[int, ...]]:
        """The features that each of the trees' inputs comes from."""
        plain = [(feature,) for feature in np.flatnonzero(~self.encoder.is_nominal).tolist()]
        grouped = [[each.grouping.features] * each.tables.shape[2] for each in self.encodings]
        return [*plain, *(features for each in grouped for features in each)]

    def inputs(self, values: F32, folds: int) -> Iterator[F32]:
        """The trees' inputs in each fold: the plain features, and then the target encodings."""
        plain = values[:, ~self.encoder.is_nominal]
        found = [(each.tables, each.grouping.groups(values)) for each in self.encodings]
        for fold in range(folds):
            yield np.hstack([plain, *(tables[fold, groups] for tables, groups in found)])

    def in_blocks(self, function: Callable[[F32], F64], values: F32) -> F64:
        """Apply `function` to blocks of rows, since inputs take far more room than values."""
        step = max(1, _CELLS_AT_ONCE // len(self.input_features))
        blocks = [values[start : start + step] for start in range(0, len(values) or 1, step)]
        return np.concatenate([function(block) for block in blocks])

    def _by_member(self, values: F32) -> Iterator[tuple[Member, F32, int]]:
        folds = len(self.members[0].boosters) if self.members else 0
        for fold, inputs in enumerate(self.inputs(values, folds)):
            yield from ((member, inputs, fold) for member in self.members)

    def margins(self, values: F32) -> F64:
        """The margins, as rows by outputs."""

        def of_block(block: F32) -> F64:
            margins = np.tile(self.prior, (len(block), 1))
            if self.additive:
                margins += self.additive.margins(self.additive.design(block, self.categories))
            for member, inputs, fold in self._by_member(block):
                margins += member.margins(inputs, fold)
            return margins

        return self.in_blocks(of_block, values)

    def shap_values(self, values: F32, exact: bool = True) -> F64:
        """SHAP values, as rows by outputs by columns and then the bias. They sum to the margins."""
        attribution = self._attribution_matrix([*self.input_features, ()])

        def of_block(block: F32) -> F64:
            shape = len(block), len(self.prior)
            by_input = np.zeros((*shape, attribution.shape[0]))
            by_input[..., -1] = self.prior
            for member, inputs, fold in self._by_member(block):
                own = member.shap_values(inputs, fold, exact)
                by_input[..., : own.shape[2] - 1] += own[..., :-1]
                by_input[..., -1] += own[..., -1]
            contributions = by_input.reshape(-1, attribution.shape[0]) @ attribution
            return np.asarray(
                contributions.reshape(*shape, attribution.shape[1])
                + self._additive_shap_values(block)
            )

        return self.in_blocks(of_block, values)

    def _additive_shap_values(self, values: F32) -> F64 | float:
        if not self.additive:
            return 0.0
        terms: list[tuple[int, ...]] = [(each,) for each in self.additive.splines.features.tolist()]
        terms += [each.features for each in self.categories for _ in range(each.size)]
        design, attribution = (
            self.additive.design(values, self.categories),
            self._attribution_matrix([*terms, ()]),
        )
        by_output = []
        for coefficients in self.additive.coefficients.T:
            effects = sparse.diags_array(coefficients) @ attribution
            means = self.additive.term_means @ effects
            by_output.append((design @ effects).toarray() - means)
            by_output[-1][:, -1] += means.sum()
        return np.stack(by_output, axis=1)

    def _attribution_matrix(self, sources: list[tuple[int, ...]]) -> Array:
        """A sparse matrix that shares each item equally among its features' columns.

        An item that comes from no feature goes to the bias.
        """
        bias = len(self.encoder.schema.columns)
        columns = [self.encoder.sources[list(each)].tolist() or [bias] for each in sources]
        counts = np.array([len(each) for each in columns])
        places = np.repeat(np.arange(len(columns)), counts), np.concatenate(columns)
        return sparse.csr_array((np.repeat(1 / counts, counts), places), (len(columns), bias + 1))  # type: ignore[no-any-return]
