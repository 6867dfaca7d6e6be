"""Dividing a matrix into folds, each with its own booster."""

import operator
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hornbeam._api.booster import Metric, Objective
from hornbeam._api.booster.prediction import predictions_from
from hornbeam._api.fitted import is_linear
from hornbeam._engine import (
    F32,
    I64,
    HornbeamError,
    ParamsLike,
    parse_in,
    parse_value,
    random,
    ranges,
)
from hornbeam._extras import needing_extras
from hornbeam.core import Booster, DMatrix

Indices = NDArray[np.integer[Any]]
Split = tuple[Indices, Indices]  # What to train on, and what to test on.
Preprocess = Callable[[DMatrix, DMatrix, dict[str, Any]], tuple[DMatrix, DMatrix, dict[str, Any]]]


class CVPack:
    """One fold of `cv`: its two matrices, and its booster, whose methods it offers as its own.

    Args:
        dtrain: The rows to train on.
        dtest: The rows to evaluate on.
        param: The booster's parameters, as `train` takes them.

    Attributes:
        bst: The fold's booster.
        dtrain: The rows to train on.
        dtest: The rows to evaluate on.
        watchlist: Both matrices, under the names `train` and `test`.

    Examples:
        >>> import hornbeam as xgb
        >>> data = xgb.DMatrix([[0.0], [1.0]] * 10, [0, 1] * 10)
        >>> fold = xgb.training.CVPack(data, data, {"eta": 1, "lambda": 0})
        >>> fold.update(0, None)
        >>> fold.eval(0, None, False).split()
        ['[0]', 'train-rmse:0', 'test-rmse:0']
    """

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
        """Add one round to the fold's booster.

        Args:
            iteration: The round's number, counting from 0.
            fobj: A custom objective, or None for the one in the parameters.
        """
        self.bst.update(self.dtrain, iteration, fobj)

    def eval(self, iteration: int, feval: Metric | None, output_margin: bool) -> str:
        """Evaluate the fold's booster on both of its matrices.

        Args:
            iteration: The round's number, which opens the line.
            feval: A custom metric, or None.
            output_margin: Whether `feval` gets margins in place of predictions.

        Returns:
            One line with every metric, as `Booster.eval_set` writes it.
        """
        return self.bst.eval_set(self.watchlist, iteration, feval, output_margin)


class CVBooster:
    """The boosters of all folds, as the one model that callbacks get under `cv`."""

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
    """List the rows of some query groups.

    Args:
        groups: The groups' numbers.
        boundaries: The first row of each group, and last the number of rows.

    Returns:
        The rows' numbers, group by group.
    """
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
    """Make the folds that `cv` trains. For the same seed, they have the rows of XGBoost's.

    Args:
        dall: The matrix to divide.
        nfold: The number of folds. Query groups stay whole.
        param: The boosters' parameters.
        seed: The random seed of the shuffle.
        evals: The names of built-in metrics. By default, those in `param`.
        fpreproc: `fpreproc(dtrain, dtest, params)` returns those three, changed for one fold.
        stratified: Whether each fold gets the same share of each label.
        folds: A scikit-learn splitter, or (train, test) pairs of row numbers. It replaces `nfold`,
            `stratified`, `seed` and `shuffle`.
        shuffle: Whether to shuffle the rows before dividing them.

    Returns:
        A `CVPack` for each fold, with an untrained booster.
    """
    if folds is not None:
        splits = _given_splits(dall, folds)
    elif stratified:
        with needing_extras("stratified=True"):
            from sklearn.model_selection import StratifiedKFold

        splitter = StratifiedKFold(nfold, shuffle=shuffle, random_state=seed if shuffle else None)
        splits = _given_splits(dall, splitter)
    else:
        # The legacy generator is the one that gives XGBoost's folds.
        splits = _even_splits(dall, nfold, np.random.RandomState(seed) if shuffle else None)
    return [_make_fold(dall, split, param, evals, fpreproc) for split in splits]


def mkgroupfold(
    *,
    dall: DMatrix,
    nfold: int,
    param: ParamsLike,
    evals: Sequence[str] = (),
    fpreproc: Preprocess | None = None,
    shuffle: bool = True,
) -> list[CVPack]:
    """Make folds of whole query groups.

    Args:
        dall: The matrix to divide.
        nfold: The number of folds.
        param: The boosters' parameters.
        evals: The names of built-in metrics. By default, those in `param`.
        fpreproc: `fpreproc(dtrain, dtest, params)` returns those three, changed for one fold.
        shuffle: Whether to shuffle the groups first, with NumPy's global generator.

    Returns:
        A `CVPack` for each fold, with an untrained booster.
    """
    splits = _even_splits(dall, nfold, np.random if shuffle else None)
    return [_make_fold(dall, split, param, evals, fpreproc) for split in splits]


def _group_starts(matrix: DMatrix) -> Indices | None:
    starts = matrix.get_uint_info("group_ptr").astype(np.int64)
    return starts if len(starts) > 1 else None


def _even_splits(matrix: DMatrix, nfold: int, generator: Any) -> list[Split]:
    """Equal folds of the query groups if there are any, and otherwise of the rows."""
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
    """The checked folds of a scikit-learn splitter, or of a list of (train, test) pairs."""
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
    for rows in chain.from_iterable(splits):
        if rows.ndim != 1 or rows.dtype.kind not in "iu" or not rows.size:
            raise HornbeamError("Each fold must be two lists of row numbers, neither one empty.")
    return splits


def _group_of(rows: Indices, starts: Indices) -> Indices:
    return np.searchsorted(starts, rows, "right") - 1


def _keeping_groups_together(matrix: DMatrix, rows: Indices) -> Indices:
    """The row numbers, sorted if their order would scatter a query group."""
    starts = _group_starts(matrix)
    if starts is None:
        return rows
    groups = _group_of(rows, starts)
    is_scattered = len(np.unique(groups)) <= np.count_nonzero(np.diff(groups))
    return np.sort(rows) if is_scattered else rows


def slice_rows(matrix: DMatrix, rows: Indices) -> DMatrix:
    """A matrix of these rows, still in their query groups and with those groups' weights."""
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


def _make_fold(
    matrix: DMatrix,
    split: Split,
    params: ParamsLike,
    metrics: Sequence[str],
    preprocess: Preprocess | None,
) -> CVPack:
    train_rows, test_rows = (_keeping_groups_together(matrix, rows) for rows in split)
    dtrain, dtest = slice_rows(matrix, train_rows), slice_rows(matrix, test_rows)
    own = dict(params)
    if preprocess is not None:
        dtrain, dtest, own = preprocess(dtrain, dtest, own)
    pack = CVPack(dtrain, dtest, [*own.items(), *(("eval_metric", name) for name in metrics)])
    pack.test_rows = test_rows
    return pack


def truncated(booster: Booster, rounds: int | None) -> Booster:
    """A copy of the booster with only its first `rounds`. A linear model is copied whole."""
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
    """Split a matrix into the two sets of rows that `split_rows` gives."""
    kept, held = split_rows(matrix, fraction, seed, stratified=stratified)
    return slice_rows(matrix, kept), slice_rows(matrix, held)


def split_rows(matrix: DMatrix, fraction: Any, seed: Any, *, stratified: bool) -> tuple[I64, I64]:
    """The training rows, and a random `fraction` of rows, or of query groups.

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
    return np.asarray(kept, np.int64), np.asarray(held, np.int64)
