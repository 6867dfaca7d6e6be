"""Dividing a matrix into folds, each with its own booster."""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hornbeam._api.booster import Metric, Objective
from hornbeam._api.booster.prediction import predictions_from
from hornbeam._api.fitted import is_linear
from hornbeam._engine import F32, HornbeamError, ParamsLike, parse_in, parse_value, random, ranges
from hornbeam.core import Booster, DMatrix

Indices = NDArray[np.integer[Any]]
Split = tuple[Indices, Indices]  # What to train on, and what to test on.
Preprocess = Callable[[DMatrix, DMatrix, dict[str, Any]], tuple[DMatrix, DMatrix, dict[str, Any]]]


class CVPack:
    """One fold: its two matrices and its booster, whose methods it offers as its own."""

    test_rows: Indices  # Where the rows of `dtest` are in the whole matrix.

    def __init__(self, dtrain: DMatrix, dtest: DMatrix, param: ParamsLike | None) -> None:
        self.dtrain, self.dtest = dtrain, dtest
        self.watchlist = [(dtrain, "train"), (dtest, "test")]
        self.bst = Booster(param, [dtrain, dtest])

    def __getattr__(self, name: str) -> Any:
        if name == "bst" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.bst, name)

    def update(self, iteration: int, fobj: Objective | None) -> None:
        self.bst.update(self.dtrain, iteration, fobj)

    def eval(self, iteration: int, feval: Metric | None, output_margin: bool) -> str:
        return self.bst.eval_set(self.watchlist, iteration, feval, output_margin)


class Folds:
    """What callbacks get as the model under `cv`. A change reaches every fold."""

    def __init__(self, cvfolds: list[CVPack]) -> None:
        self.cvfolds = cvfolds

    def update(self, iteration: int, obj: Objective | None) -> None:
        for fold in self.cvfolds:
            fold.update(iteration, obj)

    def eval(self, iteration: int, feval: Metric | None, output_margin: bool) -> list[str]:
        return [fold.eval(iteration, feval, output_margin) for fold in self.cvfolds]

    def set_param(self, params: ParamsLike | str, value: Any = None) -> None:
        for fold in self.cvfolds:
            fold.bst.set_param(params, value)

    def set_attr(self, **kwargs: Any) -> None:
        for fold in self.cvfolds:
            fold.bst.set_attr(**kwargs)

    def attr(self, key: str) -> str | None:
        return self.cvfolds[0].bst.attr(key)

    def num_boosted_rounds(self) -> int:
        return self.cvfolds[0].bst.num_boosted_rounds()

    @property
    def best_iteration(self) -> int:
        return self.cvfolds[0].bst.best_iteration

    @best_iteration.setter
    def best_iteration(self, iteration: int) -> None:
        self.set_attr(best_iteration=iteration)

    @property
    def best_score(self) -> float:
        return self.cvfolds[0].bst.best_score

    @best_score.setter
    def best_score(self, score: float) -> None:
        self.set_attr(best_score=score)


def groups_to_rows(groups: Iterable[int], boundaries: Indices) -> Indices:
    """The rows of these query groups, where group `g` starts at row `boundaries[g]`."""
    return np.concatenate([np.arange(int(boundaries[g]), int(boundaries[g + 1])) for g in groups])


def mknfold(
    *,
    dall: DMatrix,
    nfold: int,
    param: ParamsLike,
    seed: int,
    evals: Sequence[str] = (),
    fpreproc: Preprocess | None = None,
    stratified: bool = False,
    folds: Any = None,
    shuffle: bool = True,
) -> list[CVPack]:
    """The folds that `cv` trains, the same as XGBoost's for a seed. `evals` names the metrics."""
    if folds is not None:
        splits = _given_splits(dall, folds)
    elif stratified:
        from sklearn.model_selection import StratifiedKFold

        splitter = StratifiedKFold(nfold, shuffle=shuffle, random_state=seed if shuffle else None)
        splits = _given_splits(dall, splitter)
    else:
        # The legacy generator is the one that gives XGBoost's folds.
        splits = _even_splits(dall, nfold, np.random.RandomState(seed) if shuffle else None)
    return [_pack(dall, split, param, evals, fpreproc) for split in splits]


def mkgroupfold(
    *,
    dall: DMatrix,
    nfold: int,
    param: ParamsLike,
    evals: Sequence[str] = (),
    fpreproc: Preprocess | None = None,
    shuffle: bool = True,
) -> list[CVPack]:
    """Folds of whole query groups, shuffled by NumPy's global generator."""
    splits = _even_splits(dall, nfold, np.random if shuffle else None)
    return [_pack(dall, split, param, evals, fpreproc) for split in splits]


def _group_starts(matrix: DMatrix) -> Indices | None:
    starts = matrix.get_uint_info("group_ptr").astype(np.int64)
    return starts if len(starts) > 1 else None


def _even_splits(matrix: DMatrix, nfold: int, generator: Any) -> list[Split]:
    """Deal out the query groups if there are any, and otherwise the rows."""
    starts = _group_starts(matrix)
    count, unit = (matrix.num_row(), "rows") if starts is None else (len(starts) - 1, "groups")
    if not 2 <= operator.index(nfold) <= count:
        raise HornbeamError(f"nfold must be from 2 to the data's {count:,} {unit}, not {nfold}.")
    order = np.arange(count) if generator is None else generator.permutation(count)
    parts: list[Indices] = list(np.array_split(order, nfold))
    if starts is not None:
        parts = [groups_to_rows(part, starts) for part in parts]
    return [(np.concatenate(parts[:k] + parts[k + 1 :]), parts[k]) for k in range(nfold)]


def _given_splits(matrix: DMatrix, folds: Any) -> list[Split]:
    if hasattr(folds, "get_n_splits") or not isinstance(folds, Iterable):
        if not hasattr(folds, "split"):
            raise TypeError(
                f"folds must be a splitter or (train, test) pairs of row numbers, not {folds!r}. "
                "A number of folds goes in nfold."
            )
        labels = matrix.get_label()
        rows = np.zeros(matrix.num_row())
        starts = _group_starts(matrix)
        groups = {} if starts is None else {"groups": _group_of(np.arange(len(rows)), starts)}
        folds = folds.split(X=rows, y=labels if labels.size else None, **groups)
    splits = [(np.asarray(fold[0]), np.asarray(fold[1])) for fold in folds]
    if not splits:
        raise HornbeamError("folds is empty. A generator gives its folds only once.")
    for rows in (rows for split in splits for rows in split):
        if rows.ndim != 1 or rows.dtype.kind not in "iu" or not rows.size:
            raise HornbeamError("Each fold must be two lists of row numbers, neither one empty.")
    return splits


def _group_of(rows: Indices, starts: Indices) -> Indices:
    return np.searchsorted(starts, rows, "right") - 1


def _by_group(matrix: DMatrix, rows: Indices) -> Indices:
    """The rows as they are, unless that would scatter a query group."""
    starts = _group_starts(matrix)
    if starts is None:
        return rows
    groups = _group_of(rows, starts)
    is_scattered = len(np.unique(groups)) <= np.count_nonzero(np.diff(groups))
    return np.sort(rows) if is_scattered else rows


def _take(matrix: DMatrix, rows: Indices) -> DMatrix:
    """These rows, still in their query groups and with those groups' weights."""
    starts = _group_starts(matrix)
    if starts is None:
        return matrix.slice(rows)
    groups = _group_of(rows, starts)
    firsts = np.flatnonzero(np.diff(groups, prepend=-1))
    part = matrix.slice(rows, allow_groups=True)
    part.set_group(np.diff(firsts, append=len(rows)))
    weights = matrix.get_weight()
    if len(weights) == len(starts) - 1:
        part.set_weight(weights[groups[firsts]])
    return part


def _pack(
    matrix: DMatrix,
    split: Split,
    params: ParamsLike,
    metrics: Sequence[str],
    preprocess: Preprocess | None,
) -> CVPack:
    train_rows, test_rows = (_by_group(matrix, rows) for rows in split)
    dtrain, dtest, own = _take(matrix, train_rows), _take(matrix, test_rows), dict(params)
    if preprocess is not None:
        dtrain, dtest, own = preprocess(dtrain, dtest, own)
    pack = CVPack(dtrain, dtest, [*own.items(), *(("eval_metric", name) for name in metrics)])
    pack.test_rows = test_rows
    return pack


def ending_at(booster: Booster, rounds: int | None) -> Booster:
    """A copy with only so many rounds. A linear model has only its last."""
    if rounds is None or is_linear(booster):
        return booster.copy()
    model = booster[:rounds]
    model.set_attr(**booster.attributes())
    return model


def out_of_fold(packs: Sequence[CVPack], models: Sequence[Booster], rows: int) -> F32:
    """Each row's prediction from the mean margin of the folds that test it, or else NaN."""
    if any(pack.dtest.num_row() != len(pack.test_rows) for pack in packs):
        raise HornbeamError("Out-of-fold predictions need fpreproc to keep every row of dtest.")
    margins = [
        model.predict(pack.dtest, output_margin=True, strict_shape=True)
        for pack, model in zip(packs, models, strict=True)
    ]
    tested = np.concatenate([pack.test_rows for pack in packs], dtype=np.int64)
    totals, counts = np.zeros((rows, margins[0].shape[1])), np.bincount(tested, minlength=rows)
    np.add.at(totals, tested, np.concatenate(margins))
    means = (totals / np.maximum(counts, 1)[:, None]).astype(np.float32)
    predictions = predictions_from(
        models[0]._learner, means, output_margin=False, strict_shape=False
    )
    predictions[counts == 0] = np.nan
    return predictions


def hold_out(
    matrix: DMatrix, fraction: Any, seed: Any, *, stratified: bool
) -> tuple[DMatrix, DMatrix]:
    """The rows to train on, and a random share of rows or whole query groups to validate on.

    Where `stratified`, each class gives that share, and keeps at least one row for training.
    """
    share = parse_in(ranges.FRACTION, "validation_fraction", fraction)
    starts, labels = _group_starts(matrix), matrix.get_label()
    count, unit = (matrix.num_row(), "rows") if starts is None else (len(starts) - 1, "groups")
    strata = labels if stratified and labels.shape == (count,) else np.zeros(count)
    key = random.stream_key(parse_value("seed", seed or 0), random.HELD_OUT)
    order = np.lexsort((random.uniforms(key, np.arange(count)), strata))
    # Along that order, one is taken whenever the share of those so far reaches a whole number.
    is_taken = np.diff(np.round(np.arange(count + 1) * share)) > 0
    classes, firsts, places = np.unique(strata[order], return_index=True, return_inverse=True)
    is_taken[firsts[np.bincount(places, ~is_taken, len(classes)) == 0]] = False
    if not is_taken.any():
        raise HornbeamError(
            f"validation_fraction={fraction} holds out none of the {count:,} {unit}. Raise it."
        )
    parts = [np.sort(order[chosen]) for chosen in (~is_taken, is_taken)]
    kept, held = (part if starts is None else groups_to_rows(part, starts) for part in parts)
    return _take(matrix, kept), _take(matrix, held)
