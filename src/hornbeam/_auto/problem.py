"""A problem to fit: the training rows, their folds, and what each feature may be used for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hornbeam._auto.duplicates import fold_groups, merge_duplicates
from hornbeam._auto.features import FeatureEncoder
from hornbeam._auto.folds import FoldSplit
from hornbeam._auto.portfolio import Effort
from hornbeam._auto.row_ids import find_row_ids
from hornbeam._auto.targets import WeightedTarget
from hornbeam._auto.words import WordRegression, find_vocabulary
from hornbeam._engine import F32, I64, Array, HornbeamError, Mask

_LEAST_TIMES = 3
_MOST_UNIQUE_TEXTS = 0.5  # As a share of the rows. With more, whole texts are no categories.


class Structure(NamedTuple):
    """What the user knows of the rows and columns."""

    monotone: dict[str, int]
    time: str | None
    groups: I64 | None  # For the rows that have any weight.
    folds: int | None
    split: Callable[[I64, F32 | None], FoldSplit] | None  # From the rows' groups and times.
    times: F32 | None = None  # For the rows that have any weight, where `time` is no feature.


@dataclass(frozen=True)
class Problem:
    """All that the search for members needs."""

    encoder: FeatureEncoder
    values: F32
    target: WeightedTarget
    split: FoldSplit
    has_random_folds: bool  # If not, held-out rows may lie at another level than training rows.
    words: list[WordRegression]
    monotone: I64  # For each feature: 1, -1 or 0.
    is_free: Mask  # Whether a feature's column has no constraint. Only trees see the others.
    time: int | None  # The feature.

    @property
    def is_number(self) -> Mask:
        """The features that formulas, splines and kernels may use as numbers."""
        return self.is_free & ~self.encoder.is_nominal

    @classmethod
    def of(
        cls,
        encoder: FeatureEncoder,
        values: F32,
        target: WeightedTarget,
        structure: Structure,
        effort: Effort,
        random: np.random.Generator,
    ) -> "Problem":
        """Merge copies, find the free text and make the folds."""
        first_features = dict(
            zip(encoder.schema.names, encoder.first_features.tolist(), strict=True)
        )
        time = None if structure.time is None else first_features.get(structure.time)
        # A user's groups, folds or times already say which rows belong together.
        has_structure = any(
            each is not None for each in (structure.groups, structure.split, structure.time)
        )
        if not has_structure:
            values, target = merge_duplicates(values, target)

        texts = _free_texts(encoder, values)
        unique = [each.column for each in texts if each.is_mostly_unique]
        with_texts, values, encoder = values, values.copy(), encoder.without_categories(unique)
        values[:, encoder.first_features[unique]] = np.nan

        given = structure.times if time is None else values[:, time]
        times = None if given is None else _times(given, str(structure.time))
        is_row_id = find_row_ids(encoder, values, time)
        if structure.groups is not None:
            groups = structure.groups
        elif has_structure:
            groups = np.arange(len(values))
        else:
            groups = fold_groups(with_texts, target, is_row_id)
        if structure.split is not None:
            split = structure.split(groups, times)
        elif times is not None:
            split = FoldSplit.forward(times, structure.folds or effort.folds)
        else:
            most_rows = np.inf if structure.folds else effort.rows_for(target)
            folds = structure.folds or effort.folds
            split = FoldSplit.at_random(target.labels, groups, folds, most_rows, random)

        monotone = np.zeros(values.shape[1], np.int64)
        for name, sign in structure.monotone.items():
            monotone[first_features[name]] = sign
        is_free = ~np.isin(encoder.sources, encoder.sources[monotone != 0])
        # A date's weekday and season would break a constraint on the date.
        values[:, ~is_free & (monotone == 0)] = np.nan
        words = [
            WordRegression(each.column, each.words, each.texts, each.codes, split) for each in texts
        ]
        return cls(
            encoder, values, target, split, not has_structure, words, monotone, is_free, time
        )


class _FreeText(NamedTuple):
    column: int
    words: list[str]
    texts: Array
    codes: F32

    @property
    def is_mostly_unique(self) -> bool:
        present = self.codes[~np.isnan(self.codes)].astype(np.int64)
        return bool((np.bincount(present) == 1).sum() > _MOST_UNIQUE_TEXTS * len(present))


def _free_texts(encoder: FeatureEncoder, values: F32) -> list[_FreeText]:
    found = []
    for at, (column, feature) in enumerate(
        zip(encoder.schema.columns, encoder.first_features, strict=True)
    ):
        if column.categories is None or not encoder.is_nominal[feature]:
            continue
        if words := find_vocabulary(column.categories):
            found.append(_FreeText(at, words, column.categories, values[:, feature]))
    return found


def _times(times: F32, name: str) -> F32:
    if missing := np.count_nonzero(np.isnan(times)):
        raise HornbeamError(
            f"The time column {name!r} is missing in {missing:,} row(s), which so fit no fold. "
            "Fill them in, or leave them out."
        )
    if len(np.unique(times)) < _LEAST_TIMES:
        raise HornbeamError(
            f"The time column {name!r} needs {_LEAST_TIMES} distinct values or more, for folds "
            "that run forward."
        )
    return times.copy()
