"""Training and cross-validation, on one loop."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from hornbeam._api.booster import BEST_ATTRIBUTES, Evals, Metric, ModelSource, Objective
from hornbeam._api.dmatrix import dataset_of
from hornbeam._api.dmatrix.shares import share_of
from hornbeam._api.folds import (
    CVBooster,
    CVPack,
    Indices,
    Preprocess,
    groups_to_rows,
    mkgroupfold,
    mknfold,
    out_of_fold,
    truncated,
)
from hornbeam._api.positional import also_by_position
from hornbeam._api.public import publish
from hornbeam._api.training_loop import (
    checked_evals_pairs,
    run_rounds,
    with_default_callbacks,
    wrong_bins_error,
)
from hornbeam._collective import collective_call, current_cluster
from hornbeam._engine import F32, HornbeamError, ParamsLike
from hornbeam.callback import CallbackContainer, TrainingCallback
from hornbeam.core import Booster, DMatrix, QuantileDMatrix

__all__ = ["CVPack", "CVResult", "cv", "groups_to_rows", "mkgroupfold", "mknfold", "train"]

publish(__name__, CVPack)


class CVResult(NamedTuple):
    """What `cv` returns with `return_folds=True`: the scores, the models and their predictions.

    Attributes:
        scores: What `cv` returns otherwise.
        models: Each fold's booster, up to the last round in `scores`.
        test_rows: For each model, the numbers of the rows that it did not train on.
        predictions: For each row, the prediction of the model that did not train on it.

    Examples:
        >>> import hornbeam as xgb
        >>> data = xgb.DMatrix([[0.0], [1.0]] * 15, [2, 6] * 15)
        >>> result = xgb.cv({}, data, 30, return_folds=True)
        >>> len(result.models), result.predictions[:2].round()
        (3, array([2., 6.], dtype=float32))
    """

    scores: Any
    models: list[Booster]
    test_rows: list[Indices]
    predictions: F32


@also_by_position
@collective_call("train")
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

    In a `collective.CommunicatorContext`, every rank calls it, and it learns from all their rows.

    Args:
        params: Parameters by XGBoost's names, as a dict or a list of pairs.
        dtrain: The training data.
        num_boost_round: How many rounds to add. A round is one tree for each output.
        evals: (matrix, name) pairs to score after each round.
        obj: `obj(margins, dtrain)` gives each row's gradient and Hessian, weights included.
            By default, the parameter `objective` gives them.
        maximize: Whether early stopping seeks a high score. By default, the metric's name decides.
        early_stopping_rounds: Stop once the last metric on the last of `evals` has not improved
            for this many rounds. The model keeps every round, and records `best_iteration`.
        evals_result: A dict that receives every score, by data name and then by metric.
        verbose_eval: Whether to print the scores, or every how many rounds.
        xgb_model: A booster, a model file or its bytes, to continue from.
        callbacks: Objects to call around each round.
        custom_metric: `custom_metric(predictions, matrix)` gives a (name, value) pair or a list
            of them. It gets margins instead of predictions where `obj` is set.

    Returns:
        The trained booster.

    Examples:
        >>> import hornbeam as xgb
        >>> data = xgb.DMatrix([[1.0], [2.0], [8.0], [9.0]] * 10, [0, 0, 1, 1] * 10)
        >>> params = {"objective": "binary:logistic", "eval_metric": "error"}
        >>> booster = xgb.train(params, data, 2, evals=[(data, "train")])
        [0] train-error:0.00000
        [1] train-error:0.00000
        >>> (booster.predict(xgb.DMatrix([[1.5], [8.5]])) > 0.5).tolist()
        [False, True]
    """
    dataset, cluster = dataset_of(dtrain, "dtrain"), current_cluster()
    evals = _checked_evals(evals, dtrain)
    arguments = {
        "num_boost_round": num_boost_round,
        "the names of evals": [name for _, name in evals],
        "having obj": obj is not None,
        "early_stopping_rounds": early_stopping_rounds,
        "maximize": maximize,
    }
    cluster.require_same("the arguments of train", arguments)
    callbacks = with_default_callbacks(
        callbacks, verbose_eval, False, early_stopping_rounds, maximize
    )
    container = CallbackContainer(callbacks, custom_metric, output_margin=obj is not None)
    booster = Booster(params, model_file=xgb_model)
    booster._learner.offer(share_of(cluster, dataset))
    if num_boost_round:
        booster.set_attr(**dict.fromkeys(BEST_ATTRIBUTES))  # They spoke of an earlier run.

    def update(model: Booster, epoch: int) -> None:
        model.update(dtrain, epoch, obj)

    booster, _ = run_rounds(booster, update, num_boost_round, container, dtrain, evals, cluster)
    if cluster.size > 1:  # A callback may have changed the model on only some ranks.
        booster._learner.require_agreement(cluster)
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

    Args:
        params: Parameters by XGBoost's names, as a dict or a list of pairs.
        dtrain: The data to divide into folds. It cannot be a `QuantileDMatrix`.
        num_boost_round: The most rounds to train in each fold.
        nfold: The number of folds. Query groups stay whole.
        stratified: Whether each fold gets the same share of each label.
        folds: A scikit-learn splitter, or (train, test) pairs of row numbers. It replaces `nfold`,
            `stratified`, `seed` and `shuffle`.
        metrics: Built-in metrics, in place of the parameter `eval_metric`.
        obj: A custom objective, as in `train`.
        maximize: Whether early stopping seeks a high score. By default, the metric's name decides.
        early_stopping_rounds: Stop once the last metric's mean over the test folds has not improved
            for this many rounds.
        fpreproc: `fpreproc(dtrain, dtest, params)` returns those three, changed for one fold.
        as_pandas: Whether to return a frame, or a dict of lists. As in XGBoost, it is a dict if
            pandas is not installed.
        verbose_eval: Whether to print the scores, or every how many rounds. By default, not.
        show_stdv: Whether printed scores show the standard deviation.
        seed: The random seed of the shuffle. Sampling within a model follows the parameter `seed`.
        callbacks: Objects to call around each round, once for all the folds.
        shuffle: Whether to shuffle the rows before dividing them.
        custom_metric: A custom metric, as in `train`.
        return_folds: Whether to return a `CVResult`, which adds the folds' models and the
            out-of-fold predictions. A row that no fold tests gets NaN, and one that several do
            gets the prediction from their mean margin.

    Returns:
        A row for each round, with columns such as `test-rmse-mean` and `train-rmse-std`. Where
        early stopping ends the run, the last row is the best round.

    Examples:
        >>> import hornbeam as xgb
        >>> data = xgb.DMatrix([[0.0], [1.0]] * 15, [2, 6] * 15)
        >>> scores = xgb.cv({"max_depth": 1}, data, 20, nfold=3)
        >>> len(scores), list(scores)
        (20, ['train-rmse-mean', 'train-rmse-std', 'test-rmse-mean', 'test-rmse-std'])
    """
    dataset_of(dtrain, "dtrain")
    current_cluster().refuse("cv")
    if isinstance(dtrain, QuantileDMatrix):
        raise HornbeamError("cv needs a DMatrix, as a QuantileDMatrix cannot be cut into folds.")
    callbacks = with_default_callbacks(
        callbacks, verbose_eval, show_stdv, early_stopping_rounds, maximize
    )
    container = CallbackContainer(callbacks, custom_metric, obj is not None, is_cv=True)
    pairs = list(params.items() if isinstance(params, Mapping) else params)
    own_metrics: Any = [value for name, value in pairs if name == "eval_metric"]
    packs = mknfold(
        dall=dtrain,
        nfold=nfold,
        param={name: value for name, value in pairs if name != "eval_metric"},
        seed=seed,
        evals=[metrics] if isinstance(metrics, str) else metrics or own_metrics,
        fpreproc=fpreproc,
        stratified=stratified,
        folds=folds,
        shuffle=shuffle,
    )

    def update(model: CVBooster, epoch: int) -> None:
        model.update(epoch, obj)

    model, stopped = run_rounds(CVBooster(packs), update, num_boost_round, container, dtrain, None)
    rounds = model.best_iteration + 1 if stopped and model.attr("best_iteration") else None
    scores: Any = _score_columns(container, rounds)
    if as_pandas:
        with suppress(ModuleNotFoundError):
            import pandas as pd

            scores = pd.DataFrame(scores)
    if not return_folds:
        return scores
    models = [truncated(pack.bst, rounds) for pack in packs]
    predictions = out_of_fold(packs, models, dtrain.num_row())
    return CVResult(scores, models, [pack.test_rows for pack in packs], predictions)


def _score_columns(container: CallbackContainer, rounds: int | None) -> dict[str, list[float]]:
    """The mean and the standard deviation of each metric, for the first `rounds` rounds."""
    histories = {
        f"{data}-{metric}": scores[:rounds]
        for data, history in container.history.items()
        for metric, scores in history.items()
    }
    columns = {}
    for name, _, _ in container.aggregated_cv or ():
        columns[f"{name}-mean"] = [mean for mean, _ in histories[name]]
        columns[f"{name}-std"] = [deviation for _, deviation in histories[name]]
    return columns


def _checked_evals(evals: Evals | None, dtrain: DMatrix) -> Evals:
    pairs = checked_evals_pairs(evals, dataset_of)
    for matrix, name in pairs:
        if not isinstance(matrix, QuantileDMatrix) or matrix is dtrain:
            continue
        if matrix.ref is None or matrix.ref() is not dtrain:
            raise wrong_bins_error(name)
    return pairs
