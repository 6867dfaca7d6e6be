"""The trees' inputs during a fit, and their places in the fitted ensemble."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hornbeam._auto.cross_validation import Fold
from hornbeam._auto.ensemble import Derived
from hornbeam._auto.features import FeatureEncoder
from hornbeam._auto.forest import Forest
from hornbeam._auto.formulas import Formula
from hornbeam._auto.target_encoding import TargetEncoder
from hornbeam._auto.words import WordRegression
from hornbeam._engine import F32, I64

Source = Formula | TargetEncoder | WordRegression
"""What gives a forest some inputs beyond the plain features."""


class TrainedForest(NamedTuple):
    """A forest that reads the plain features, each source's inputs, and then at most one more."""

    forest: Forest
    sources: Sequence[Source]


class Layout(NamedTuple):
    """Forests that all read the same inputs: the encoder's features, and then the derived ones."""

    encoder: FeatureEncoder
    derived: list[Derived]
    forests: list[Forest]


class TrainingInputs:
    """Makes each source's inputs once for each fold."""

    def __init__(self, encoder: FeatureEncoder, values: F32) -> None:
        self._encoder, self._values = encoder, values
        self.plain: I64 = np.flatnonzero(~encoder.is_nominal)
        self._columns: dict[tuple[Source, Fold], F32] = {}

    def matrix(self, sources: Sequence[Source], fold: Fold) -> F32:
        """The inputs of all rows."""
        blocks = [self._block(source, fold) for source in sources]
        return np.hstack([self._values[:, self.plain], *blocks])

    def _block(self, source: Source, fold: Fold) -> F32:
        if isinstance(source, Formula):
            return source.transform(self._values)
        if (source, fold) not in self._columns:
            self._columns[source, fold] = source.columns(fold)
        return self._columns[source, fold]

    def lay_out(self, forests: Sequence[TrainedForest], fold: Fold) -> Layout:
        """Fit the sources on a final fold, but for those that no tree reads."""
        widths = {
            source: self._block(source, fold).shape[1]
            for each in forests
            for source in each.sources
        }
        used: dict[Source, None] = {}
        for forest, sources in forests:
            owners = np.array(
                [at for at, each in enumerate(sources) for _ in range(widths[each])], int
            )
            is_read = np.isin(len(self.plain) + np.arange(len(owners)), forest.inputs)
            used |= dict.fromkeys(sources[at] for at in owners[is_read])
        words = [each for each in used if isinstance(each, WordRegression)]
        others = [each for each in used if not isinstance(each, WordRegression)]
        starts, start = dict.fromkeys(widths, 0), self._values.shape[1]
        for source in (*words, *others):
            starts[source], start = start, start + widths[source]

        def placed(forest: Forest, sources: Sequence[Source]) -> Forest:
            places = (starts[each] + np.arange(widths[each]) for each in sources)
            return forest.reading(np.concatenate([self.plain, *places, [start]]))

        return Layout(
            replace(self._encoder, word_scores=[each.fitted(fold) for each in words]),
            [each if isinstance(each, Formula) else each.fitted(fold) for each in others],
            [placed(*each) for each in forests],
        )
