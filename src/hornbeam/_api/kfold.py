"""A k-fold model: for each fold of event numbers, a booster that was trained without it."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hornbeam._api.dmatrix.matrix import matrix_of
from hornbeam._api.fitted import BoosterModel, gain_shares
from hornbeam._engine import (
    F32,
    F64,
    I64,
    Array,
    Dataset,
    Dense,
    Device,
    HornbeamError,
    Matrix,
    NewerFormatError,
    Tree,
    check,
    holding_warnings,
    read_document,
    read_features,
    reading,
    refuse_infinities,
    require,
    select_rows,
    text_in,
    to_json,
    ubjson,
    warn,
    write_atomically,
)
from hornbeam._tabular.columns import Column
from hornbeam._tabular.inputs import frame_of, read_for_model
from hornbeam._tabular.schema import Schema
from hornbeam.core import Booster, DMatrix

KFOLD_KEY = "hornbeam_kfold"
_FORMAT = 1
_LARGEST_EXACT_FLOAT = 2**53
_NAME_OR_NUMBER = re.compile(r"(\B'[^']*'|[Cc]olumn \d+)|-?\b\d[\d,.]*(?:e[-+]\d+)?")


def kfold_schema(member: Schema, by: str) -> Schema:
    """A k-fold model's schema: that of a member, with the column of event numbers last."""
    return replace(member, columns=(*member.columns, Column(by)))


def fold_numbers(data: Any, by: str, folds: int) -> I64:
    """Each row's fold: its event number modulo `folds`."""
    frame = None if isinstance(data, DMatrix) else frame_of(data)
    if frame is None or by not in frame.columns:
        raise HornbeamError(
            f"A k-fold model needs a table with the column of event numbers, {by!r}."
        )
    from hornbeam._tabular.frames import read_column

    column = read_column(frame.get_column(by))
    numbers, rule = column.values, f"Column {by!r} must hold event numbers"
    if column.kind not in ("number", "empty"):
        raise HornbeamError(f"{rule}, and not text, categories or dates.")
    if numbers.dtype.kind == "f":
        require(numbers == np.round(numbers), numbers, f"{rule}, which are whole and never missing")
        # Beyond this, a float has rounded the number, and with it the fold.
        limit = min(_LARGEST_EXACT_FLOAT, 2.0 ** (np.finfo(numbers.dtype).nmant + 1))
        require(
            abs(numbers) < limit, numbers, f"{rule} that its type, {numbers.dtype}, has exactly"
        )
    exact = numbers if numbers.dtype == np.uint64 else numbers.astype(np.int64)
    return np.asarray(exact % exact.dtype.type(folds), np.int64)


def require_filled_folds(numbers: I64, by: str, folds: int) -> None:
    """Raise unless every fold has some rows."""
    if len(empty := np.setdiff1d(np.arange(folds), numbers)):
        raise HornbeamError(
            f"No event has {by!r} % {folds} == {empty[0]}, so that fold is empty. Choose another "
            "number of folds."
        )


class FoldWarnings:
    """Issues a warning for the first fold that has it, though others have it with other numbers."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    @contextmanager
    def of_fold(self) -> Iterator[None]:
        """Around the training of one fold's model."""
        with holding_warnings() as held:
            yield
        for message in held:
            wording = _NAME_OR_NUMBER.sub(r"\1", message)
            if wording not in self._seen:
                self._seen.add(wording)
                warn(message)


class KFoldModel:
    """Its model input is the members' features, and then each row's fold, in the event's column.

    Member k was trained without fold k. `FittedModel` describes the methods.
    """

    booster: Booster | None = None
    rounds = 0

    def __init__(self, by: str, members: Sequence[BoosterModel]) -> None:
        self.by, self.members, first = by, members, members[0]
        self.schema = kfold_schema(first.schema, by)
        self.objective, self.outputs = first.objective, first.outputs
        self.importances: F64 | None = gain_shares(self.trees, len(self.schema.columns))

    @property
    def device(self) -> Device:
        return self.members[0].device

    @property
    def trees(self) -> list[Tree]:
        return [tree for member in self.members for tree in member.trees]

    @property
    def boosters(self) -> list[Booster]:
        return [each.booster for each in self.members if each.booster is not None]

    def used_columns(self) -> I64:
        return np.unique(np.concatenate([each.used_columns() for each in self.members]))

    def read(self, data: Any, missing: float | None = None, base_margin: Any = None) -> Dataset:
        frame = frame_of(data, self.schema)
        data = data if frame is None else frame.to_native()
        numbers, learner = fold_numbers(data, self.by, len(self.members)), self.boosters[0]._learner
        assert frame is not None
        if lacking := [name for name in self.schema.names if name not in frame.columns]:
            raise HornbeamError(
                f"The table lacks the column {lacking[0]!r}, which the model needs."
            )
        schema = self.schema if missing is None else replace(self.schema, missing=missing)
        dataset = read_for_model(
            data, learner.model, schema.missing, base_margin, True, learner.params.nthread, schema
        )
        refuse_infinities(dataset)
        values = np.hstack([_values(dataset)[:, :-1], numbers[:, None]], dtype=np.float32)
        dataset.features = read_features(values, None, copy=False, diagnose=False).matrix
        return dataset

    def column_values(self, dataset: Dataset) -> Matrix:
        features = _values(self.members[0].read(matrix_of(dataset)))
        return Dense(np.hstack([features, _values(dataset)[:, -1:]]))

    def margins(self, dataset: Dataset) -> Array:
        return self._by_fold(BoosterModel.margins, dataset)

    def predict(self, dataset: Dataset) -> Array:
        return self._by_fold(BoosterModel.predict, dataset)

    def shap_values(self, dataset: Dataset, background: Dataset | None = None) -> Array:
        """Each row is explained by its fold's member, against the whole background."""

        def explain(member: BoosterModel, rows: Dataset) -> F32:
            own = None if background is None else member.read(matrix_of(background))
            return member.shap_values(rows, own)

        return np.insert(self._by_fold(explain, dataset), -1, 0, axis=-1)

    def intervals(self, dataset: Dataset, coverage: float) -> None:
        return None

    def as_in_training(self, dataset: Dataset) -> Dataset:
        """The rows, each moved to the next fold, whose member was trained on its own."""
        values = _values(dataset).copy()
        values[:, -1] = (values[:, -1] + 1) % len(self.members)
        return dataset.with_features(read_features(values, None, copy=False, diagnose=False).matrix)

    def _by_fold(self, method: Callable[[BoosterModel, Dataset], F32], dataset: Dataset) -> Array:
        folds = _values(dataset)[:, -1]
        by_fold = [np.flatnonzero(folds == fold) for fold in range(len(self.members))]
        parts = [
            method(member, member.read(matrix_of(select_rows(dataset, rows))))
            for member, rows in zip(self.members, by_fold, strict=True)
        ]
        return np.concatenate(parts)[np.argsort(np.concatenate(by_fold))]


def _values(dataset: Dataset) -> F32:
    assert isinstance(dataset.features, Dense)
    return dataset.features.values


def save_kfold(path: str | os.PathLike[str], by: str, boosters: Sequence[Booster]) -> None:
    """Write the one file, atomically: JSON for a name that ends in `.json`, and else UBJSON."""
    as_json = Path(path).suffix.lower() == ".json"
    files = [
        each.save_raw("json").decode() if as_json else np.frombuffer(each.save_raw(), np.uint8)
        for each in boosters
    ]
    document = {KFOLD_KEY: _FORMAT, "by": by, "models": files}
    write_atomically(path, to_json(document).encode() if as_json else ubjson.dumps(document))


def read_kfold(content: bytes, origin: str) -> tuple[str, list[Booster]]:
    """The column of event numbers and the boosters in a file. `origin` names it in an error."""
    with reading(origin, "k-fold model"):
        document = read_document(content)
        if document[KFOLD_KEY] > _FORMAT:
            raise NewerFormatError(origin, document[KFOLD_KEY], _FORMAT)
        by, files = text_in(document, "by"), document["models"]
        check(isinstance(files, list) and len(files) > 1, "it has fewer than two models")
        check(all(isinstance(each, str | np.ndarray) for each in files), "a model is not a file")
        boosters = [
            Booster(model_file=each.encode() if isinstance(each, str) else each.tobytes())
            for each in files
        ]
        models = [each._learner.model for each in boosters]
        kinds = {json.dumps([each.feature_names, each.objective, each.outputs]) for each in models}
        check(len(kinds) == 1, "its models differ in their features or their objective")
        check(
            by not in (models[0].feature_names or [by]), "its features have no names of their own"
        )
        return by, boosters
