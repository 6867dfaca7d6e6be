"""The weights to train on, in place of those that are negative or of an awkward scale."""

import numpy as np
from scipy import sparse

from hornbeam._api.dmatrix.matrix import dataset_of
from hornbeam._api.folds import hold_out
from hornbeam._engine import F32, F64, Dense, HornbeamError, as_scipy, on_host, ranges
from hornbeam.core import DMatrix
from hornbeam.training import train

METHODS = ranges.one_of("reweight", "absolute", "drop")

_SIGN_MODEL = {
    "objective": "binary:logistic",
    "max_depth": 3,
    "eta": 0.1,
    "min_child_weight": 10,
    "verbosity": 0,
}
_MOST_ROUNDS, _PATIENCE, _HELD_OUT = 300, 10, 0.25
_LEAST_OF_A_SIGN = 20  # Rows. With fewer, their share is all that can be learned.


def set_training_weights(
    matrix: DMatrix, method: str | None, normalizes: bool, has_classes: bool
) -> None:
    """Replace a matrix's signed weights with those to train on, by one of `METHODS`."""
    weights = matrix.get_weight().astype(np.float64)
    if not weights.any():
        return
    if weights.min() < 0:
        match method:
            case "reweight":
                weights = np.abs(weights) * _mean_signs(matrix, weights, has_classes)
            case "absolute":
                weights = np.abs(weights)
            case "drop":
                weights = np.maximum(weights, 0)
    matrix.set_weight(weights / weights[weights > 0].mean() if normalizes else weights)


def _mean_signs(matrix: DMatrix, weights: F64, has_classes: bool) -> F64:
    """Each row's 2 P(w > 0 | x, y) - 1, under the absolute weights. Below 0, it is 0."""
    labels = matrix.get_label().reshape(len(weights), -1)
    if not has_classes:
        return _fitted_signs(_with_labels_as_features(matrix, labels), weights)
    signs = np.empty(len(weights))
    for label in np.unique(labels, axis=0):
        rows = np.flatnonzero((labels == label).all(axis=1))
        if weights[rows].min() < 0 and weights[rows].sum() <= 0:
            raise HornbeamError(
                f"The signed weights of class number {label[0]:g} add up to 0 or less, so nothing "
                "is left of it to learn from."
            )
        signs[rows] = _fitted_signs(matrix.slice(rows), weights[rows])
    return signs


def _with_labels_as_features(matrix: DMatrix, labels: F32) -> DMatrix:
    dataset = dataset_of(matrix, "The training data")
    values = dataset.require_values("negative_weights")
    if isinstance(values, Dense):
        joined = np.hstack([on_host(values.values), labels])
    else:
        joined = sparse.hstack([as_scipy(values), labels], "csr")
    types = ["c" if each else "q" for each in dataset.categorical] + ["q"] * labels.shape[1]
    return DMatrix(joined, feature_types=types, enable_categorical=True, nthread=dataset.nthread)


def _fitted_signs(matrix: DMatrix, weights: F64) -> F64:
    """The mean sign near each row, from a small model. It overwrites the matrix's labels."""
    sizes, is_negative = np.abs(weights), weights < 0
    if min(is_negative.sum(), (weights > 0).sum()) < _LEAST_OF_A_SIGN:
        return np.full(len(weights), weights.sum() / (sizes.sum() or 1))
    matrix.set_info(label=~is_negative, weight=sizes / sizes.mean(), base_margin=[])
    trained, held_out = hold_out(matrix, _HELD_OUT, 0, stratified=True)
    params = _SIGN_MODEL | {"nthread": dataset_of(matrix, "The training data").nthread}
    evals = [(held_out, "held_out")]
    stopped = train(
        params,
        trained,
        _MOST_ROUNDS,
        evals=evals,
        early_stopping_rounds=_PATIENCE,
        verbose_eval=False,
    )
    chances = train(params, matrix, stopped.best_iteration + 1).predict(matrix)
    return np.asarray(np.maximum(2 * chances - 1, 0), np.float64)
