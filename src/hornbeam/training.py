"""Training and cross-validation, on one loop."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple, TypeVar

from hornbeam._api.booster import BEST_ATTRIBUTES, Evals, Metric, ModelSource, Objective
from hornbeam._api.dmatrix import dataset_of
from hornbeam._api.folds import (
    CVPack,
    Folds,
    Indices,
    Preprocess,
    ending_at,
    groups_to_rows,
    mkgroupfold,
    mknfold,
    out_of_fold,
)
from hornbeam._api.positional import also_by_position
from hornbeam._api.public import publish
from hornbeam._engine import F32, HornbeamError, ParamsLike, training_run
from hornbeam.callback import (
    CallbackContainer,
    EarlyStopping,
    EvaluationMonitor,
    ProgressBar,
    TrainingCallback,
)
from hornbeam.core import Booster, DMatrix, QuantileDMatrix

__all__ = ["CVPack", "CVResult", "cv", "groups_to_rows", "mkgroupfold", "mknfold", "train"]

publish(__name__, CVPack)

_Model = TypeVar("_Model", Booster, Folds)


class CVResult(NamedTuple):
    """What `cv` gives with `return_folds`. The models end at the last round in `scores`."""

    scores: Any  # What `cv` gives otherwise.
    models: list[Booster]
    test_rows: list[Indices]  # For each model, the rows that it did not train on.
    predictions: F32  # For each row, from the model that did not train on it.


@also_by_position
def train(
    params: ParamsLike,
    dtrain: DMatrix,
    num_boost_round: int = 10,
    *,
    evals: Evals | None = None,
    obj: Objective | None = None,
    maximize: bool | None = None,
    early_stopping_rounds: int | None = None,
    evals_result: TrainingCallback.EvalsLog | None = None,
    verbose_eval: bool | int | None = True,
    xgb_model: Booster | ModelSource | None = None,
    callbacks: Sequence[TrainingCallback] | None = None,
    custom_metric: Metric | None = None,
) -> Booster:
    """Train a model, or continue a copy of `xgb_model`, for up to `num_boost_round` rounds.

    Args:
        params: Parameters by XGBoost's names, as a dict or a list of pairs.
        dtrain: The training data.
        num_boost_round: How many rounds to add. A round is one tree for each output.
        evals: (matrix, name) pairs to score after each round.
        obj: `obj(margins, dtrain)` gives each row's gradient and Hessian, weights included.
        maximize: Whether early stopping seeks a high score. Inferred for XGBoost's metrics.
        early_stopping_rounds: Stop once the last metric on the last of `evals` has not improved
            for this many rounds. The model keeps every round, and records `best_iteration`.
        evals_result: A dict that receives every score, by data name and then by metric.
        verbose_eval: Whether to print the scores, or every how many rounds.
        xgb_model: A booster, a model file or its bytes, to continue from.
        callbacks: Objects to call around each round.
        custom_metric: `custom_metric(predictions, matrix)` gives a (name, value) pair or a list
            of them. It gets margins instead of predictions where `obj` is set.
    """
    dataset_of(dtrain, "dtrain")
    evals = _checked_evals(evals, dtrain)
    callbacks = _with_usual(callbacks, verbose_eval, False, early_stopping_rounds, maximize)
    container = CallbackContainer(callbacks, custom_metric, output_margin=obj is not None)
    booster = Booster(params, [dtrain], model_file=xgb_model)
    if num_boost_round:
        booster.set_attr(**dict.fromkeys(BEST_ATTRIBUTES))  # They spoke of an earlier run.

    def update(model: Booster, epoch: int) -> None:
        model.update(dtrain, epoch, obj)

    booster, _ = _run(booster, update, num_boost_round, container, dtrain, evals)
    if evals_result is not None:
        evals_result.update(container.history)
    return booster.reset()


@also_by_position
def cv(
    params: ParamsLike,
    dtrain: DMatrix,
    num_boost_round: int = 10,
    *,
    nfold: int = 3,
    stratified: bool = False,
    folds: Any = None,
    metrics: str | Sequence[str] = (),
    obj: Objective | None = None,
    maximize: bool | None = None,
    early_stopping_rounds: int | None = None,
    fpreproc: Preprocess | None = None,
    as_pandas: bool = True,
    verbose_eval: bool | int | None = None,
    show_stdv: bool = True,
    seed: int = 0,
    callbacks: Sequence[TrainingCallback] | None = None,
    shuffle: bool = True,
    custom_metric: Metric | None = None,
    return_folds: bool = False,
) -> Any:
    """Cross-validate: each metric's mean and standard deviation across folds, round by round.

    The columns have names such as `test-rmse-mean` and `train-rmse-std`. Where early stopping
    ends the run, the last row is the best round. Arguments not listed here are those of `train`.

    Args:
        nfold: The number of folds. Query groups stay whole.
        stratified: Whether each fold gets the same share of each label.
        folds: A scikit-learn splitter, or (train, test) pairs of row numbers. It replaces `nfold`,
            `stratified`, `seed` and `shuffle`.
        metrics: Built-in metrics, in place of the parameter `eval_metric`.
        fpreproc: `fpreproc(dtrain, dtest, params)` returns those three, changed for one fold.
        as_pandas: Whether to return a frame, or a dict of lists.
        show_stdv: Whether printed scores show the standard deviation.
        seed: Keys the shuffle. Sampling within a model follows the parameter `seed`.
        shuffle: Whether to shuffle the rows before dividing them.
        return_folds: Whether to return a `CVResult`, which adds the folds' models and the
            out-of-fold predictions. A row that no fold tests gets NaN, and one that several do
            gets the prediction from their mean margin.
    """
    dataset_of(dtrain, "dtrain")
    if isinstance(dtrain, QuantileDMatrix):
        raise HornbeamError("cv needs a DMatrix, as a QuantileDMatrix cannot be cut into folds.")
    callbacks = _with_usual(callbacks, verbose_eval, show_stdv, early_stopping_rounds, maximize)
    container = CallbackContainer(callbacks, custom_metric, obj is not None, is_cv=True)
    pairs = list(params.items() if isinstance(params, Mapping) else params)
    named: Any = [value for name, value in pairs if name == "eval_metric"]
    packs = mknfold(
        dall=dtrain,
        nfold=nfold,
        param={name: value for name, value in pairs if name != "eval_metric"},
        seed=seed,
        evals=[metrics] if isinstance(metrics, str) else metrics or named,
        fpreproc=fpreproc,
        stratified=stratified,
        folds=folds,
        shuffle=shuffle,
    )

    def update(model: Folds, epoch: int) -> None:
        model.update(epoch, obj)

    model, stopped = _run(Folds(packs), update, num_boost_round, container, dtrain, None)
    rows = model.best_iteration + 1 if stopped and model.attr("best_iteration") else None
    histories = {
        f"{data}-{metric}": scores[:rows]
        for data, history in container.history.items()
        for metric, scores in history.items()
    }
    columns = {
        f"{name}-{statistic}": [score[index] for score in histories[name]]
        for name, _, _ in container.aggregated_cv or ()
        for index, statistic in enumerate(("mean", "std"))
    }
    scores: Any = columns
    if as_pandas:
        import pandas as pd

        scores = pd.DataFrame(columns)
    if not return_folds:
        return scores
    models = [ending_at(pack.bst, rows) for pack in packs]
    predictions = out_of_fold(packs, models, dtrain.num_row())
    return CVResult(scores, models, [pack.test_rows for pack in packs], predictions)


def _run(
    model: _Model,
    update: Callable[[_Model, int], None],
    rounds: int,
    container: CallbackContainer,
    dtrain: DMatrix,
    evals: Evals | None,
) -> tuple[_Model, bool]:
    """The model after up to `rounds` updates, and whether a callback stopped them."""
    if not hasattr(rounds, "__index__") or rounds < 0:
        raise HornbeamError(
            f"num_boost_round, or n_estimators, must be an integer from 0 up, not {rounds!r}."
        )
    began, stopped = time.monotonic(), False
    boosters = [model] if isinstance(model, Booster) else [fold.bst for fold in model.cvfolds]
    learners = [booster._learner for booster in boosters]
    # Progress bars give the terminal back even if a round fails.
    with training_run(learners), ExitStack() as bars:
        for callback in container.callbacks:
            if isinstance(callback, ProgressBar):
                bars.enter_context(callback._shown(rounds))
        model = container.before_training(model)
        for epoch in range(rounds):
            if stopped := container.before_iteration(model, epoch, dtrain, evals):
                break
            update(model, epoch)
            stopped = container.after_iteration(model, epoch, dtrain, evals)
            if stopped := stopped or _is_out_of_time(model, time.monotonic() - began):
                break
        return container.after_training(model), stopped


def _is_out_of_time(model: Booster | Folds, seconds: float) -> bool:
    learner = (model if isinstance(model, Booster) else model.cvfolds[0].bst)._learner
    return learner.params.time_limit is not None and seconds >= learner.params.time_limit


def _with_usual(
    callbacks: Sequence[TrainingCallback] | None,
    verbose_eval: bool | int | None,
    show_stdv: bool,
    early_stopping_rounds: int | None,
    maximize: bool | None,
) -> list[TrainingCallback]:
    """The user's callbacks, then those that the arguments ask for."""
    callbacks = list(callbacks or ())
    has_bar = any(isinstance(callback, ProgressBar) for callback in callbacks)
    if verbose_eval and not (has_bar and verbose_eval is True):
        callbacks.append(EvaluationMonitor(period=int(verbose_eval), show_stdv=show_stdv))
    if early_stopping_rounds:
        callbacks.append(EarlyStopping(rounds=early_stopping_rounds, maximize=maximize))
    return callbacks


def _checked_pairs(evals: Any, require_matrix: Callable[[Any, str], object]) -> list[Any]:
    pairs = list(evals or ())
    for pair in pairs:
        if not (isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[1], str)):
            raise TypeError("evals must be a list of (DMatrix, name) pairs.")
        require_matrix(pair[0], "The first item of each pair in evals")
    names = [name for _, name in pairs]
    if len(set(names)) < len(names):
        raise HornbeamError(f"The names in evals must differ, but they are {names}.")
    return pairs


def _own_bins(name: str) -> HornbeamError:
    return HornbeamError(
        f"The QuantileDMatrix {name!r} has bins of its own, so its scores would be wrong. "
        "Make it with the training matrix as ref."
    )


def _checked_evals(evals: Evals | None, dtrain: DMatrix) -> Evals:
    pairs = _checked_pairs(evals, dataset_of)
    for matrix, name in pairs:
        if not isinstance(matrix, QuantileDMatrix) or matrix is dtrain:
            continue
        if matrix.ref is None or matrix.ref() is not dtrain:
            raise _own_bins(name)
    return pairs
