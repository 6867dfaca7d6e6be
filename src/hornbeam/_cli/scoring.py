"""From a model file and its features to named columns of predictions."""

from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from hornbeam._api.fitted import BoosterModel, FittedModel, best_rounds, quantiles_of
from hornbeam._cli.columns import Kinds
from hornbeam._cli.examples import read_offsets
from hornbeam._cli.features import Features, filled_columns, warn_of_empty_columns
from hornbeam._cli.messages import note, once_each
from hornbeam._cli.output import as_text
from hornbeam._engine import AUTO_KEY, Array, HornbeamError
from hornbeam._tabular.formats import Dialect, SparseTable, Table, files_in, map_pieces, open_table
from hornbeam._tabular.labels import class_names
from hornbeam._tabular.schema import Schema
from hornbeam.core import Booster, DMatrix


def open_scorer(path: str, missing: str | None) -> "Scorer":
    if not (file := Path(path).expanduser()).exists():
        raise HornbeamError(f"there is no model file '{path}'.")
    if file.is_file():  # A pipe can be read only once.
        with file.open("rb") as opened:
            if AUTO_KEY.encode() in opened.read(32):
                from hornbeam._cli.auto import AutoScorer

                return AutoScorer(file.read_bytes(), path, missing)
    return Scorer(path, missing)


def missing_of(record: Schema, given: str | None) -> str | None:
    """What is given takes the place of the value that the model remembers."""
    if given is not None:
        return given
    return record.missing_word if record.missing is None else repr(record.missing)


class Scorer:
    def __init__(self, path: str, missing: str | None) -> None:
        self.booster = booster = Booster(model_file=path)
        self.fitted: FittedModel = BoosterModel(booster)
        self.record = record = self.fitted.schema
        names = list(booster.feature_names) if booster.feature_names else None
        if self.record.physics:
            from hornbeam.higgs import FEATURES

            names = list(FEATURES)
        self.features = Features(
            names,
            len(names) if names else booster.num_features(),
            missing_of(record, missing),
            self.record.libsvm,
            self._kinds(names or []),
        )

    @property
    def objective(self) -> str:
        return self.booster._objective_name

    def intervals(self, values: Any, coverage: float) -> dict[str, Array]:
        raise HornbeamError("--coverage needs a regression model from 'hornbeam train --auto'.")

    def _kinds(self, names: list[str]) -> Kinds:
        levels, formats = self.booster.get_categories()._levels, self.record.date_formats
        named = frozenset(feature for feature, each in levels.items() if each.dtype == object)
        dates = {feature: formats[name] for feature, name in enumerate(names) if name in formats}
        return Kinds(named, frozenset(levels) - named, dates)

    def inputs(self, values: Any) -> tuple[Any, list[str] | None]:
        """What the trees take, and its names: a file's features, and any derived from them."""
        if not self.record.physics:
            return values, self.features.names
        from hornbeam.higgs._training import feature_names, feature_values

        return feature_values(values, physics=True), feature_names(physics=True)

    def columns(self, values: Any, offsets: Array | None) -> dict[str, Array]:
        objective, (values, names) = self.objective, self.inputs(values)
        # multi:softmax itself predicts only the class, so its probabilities come from the margins.
        from_margins = objective == "multi:softmax"
        scores = self.booster.predict(
            DMatrix(values, base_margin=offsets, feature_names=names),
            output_margin=from_margins,
            iteration_range=(0, self._rounds()),
        )
        if objective.startswith("multi:"):
            return self._class_columns(softmax(scores, axis=1) if from_margins else scores)
        if scores.ndim > 1:
            return dict(zip(self._output_names(scores.shape[1]), scores.T, strict=True))
        if objective == "binary:hinge":
            return {"prediction": self._cells(2)[scores.astype(int)]}
        if self.record.classes is None and not objective.startswith("binary:"):
            return {"prediction": scores}
        kind = "margin" if objective == "binary:logitraw" else "probability"
        return {f"{kind}_{self._classes(2)[1]}": scores}

    def _output_names(self, count: int) -> list[str]:
        kind, levels = quantiles_of(self.fitted)
        if len(set(levels)) == count:
            return [f"{kind}_{np.float32(level)!s}" for level in levels]
        return [f"prediction_{index}" for index in range(count)]

    def _rounds(self) -> int:
        rounds, best = self.booster.num_boosted_rounds(), best_rounds(self.booster)
        if best < rounds:
            note(f"Using the first {best:,} of {rounds:,} rounds: the best in validation.")
        return best

    def _class_columns(self, probabilities: Array) -> dict[str, Array]:
        classes = self._classes(probabilities.shape[1])
        return {
            **{f"probability_{name}": probabilities[:, at] for at, name in enumerate(classes)},
            "prediction": self._cells(len(classes))[probabilities.argmax(axis=1)],
        }

    def _cells(self, count: int) -> Array:
        return np.array([as_text(name) for name in self._classes(count)], dtype=object)

    def _classes(self, count: int) -> list[str]:
        classes = self.record.classes
        return class_names(np.arange(count) if classes is None else classes)


def scored_parts(
    scorer: Scorer,
    data: str,
    dialect: Dialect,
    memory: int | None,
    date_format: str | None,
    ignore: Sequence[str],
    coverage: float | None,
) -> Generator[dict[str, Array], None, None]:
    """The columns of results, for each piece of each file."""
    filled, rows = np.zeros(scorer.features.width, np.bool_), 0

    def score(table: Table | SparseTable) -> dict[str, Array]:
        nonlocal filled, rows
        values = scorer.features.read(table, date_format, ignore)
        offsets = read_offsets(table, scorer.record.offset)
        if isinstance(table, Table) and not table.is_whole:
            filled, rows = filled | filled_columns(values), rows + table.rows
        bounds = {} if coverage is None else scorer.intervals(values, coverage)
        return bounds | scorer.columns(values, offsets)

    if (files := files_in(data)) == [data] and memory is None:
        with open_table(data, dialect) as table:
            yield score(table)
        return
    with once_each():
        for name in files:
            yield from map_pieces(score, name, dialect, memory)
    names = scorer.features.names or range(1, scorer.features.width + 1)
    warn_of_empty_columns(data, names, filled, rows)
