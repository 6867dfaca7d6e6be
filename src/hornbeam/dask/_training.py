"""`train`, with the client as the driver."""

from collections.abc import Sequence
from typing import Any, TypedDict

from distributed import Client

from hornbeam._api.booster import Metric, ModelSource, Objective
from hornbeam._api.positional import also_by_position
from hornbeam._api.training_loop import (
    checked_evals_pairs,
    with_default_callbacks,
    wrong_bins_error,
)
from hornbeam._distributed.driver import evaluate_on, train_on
from hornbeam._distributed.worker import Scores
from hornbeam._engine import ParamsLike, warn
from hornbeam.callback import CallbackContainer, TrainingCallback
from hornbeam.core import Booster
from hornbeam.dask._client import client_or_default, run_blocking
from hornbeam.dask._matrix import DaskDMatrix, DaskQuantileDMatrix, require_matrix
from hornbeam.dask._worker_group import DaskEvals, DaskWorkerGroup


class TrainReturnT(TypedDict):
    """The type of the dict that `train` returns. `predict` takes it as a model.

    Attributes:
        booster: The trained model.
        history: Each round's scores, by the name of the evaluation matrix and then by metric.

    Examples:
        >>> from hornbeam.dask import TrainReturnT
        >>> sorted(TrainReturnT.__required_keys__)
        ['booster', 'history']
    """

    booster: Booster
    history: TrainingCallback.EvalsLog


@also_by_position
def train(
    client: Client | None,
    params: ParamsLike,
    dtrain: DaskDMatrix,
    num_boost_round: int = 10,
    *,
    evals: DaskEvals | None = None,
    obj: Objective | None = None,
    early_stopping_rounds: int | None = None,
    xgb_model: Booster | ModelSource | None = None,
    verbose_eval: bool | int | None = True,
    callbacks: Sequence[TrainingCallback] | None = None,
    custom_metric: Metric | None = None,
    coll_cfg: Any = None,
    maximize: bool | None = None,
) -> TrainReturnT:
    """Train a booster on all of a cluster's running workers. It survives the loss of any of them.

    The model is the one that `hornbeam.train` gives for the same rows in the same order.

    Args:
        client: The cluster's client, or None for Dask's default one.
        params: Parameters by XGBoost's names, as a dict or a list of pairs.
        dtrain: The training data.
        num_boost_round: The most rounds to add.
        evals: (matrix, name) pairs to score after each round. By default, none.
        obj: A custom objective, as for `hornbeam.train`. Each worker calls it on its own rows.
        early_stopping_rounds: Stop once the last metric on the last of `evals` has not improved
            for this many rounds. By default, training does not stop early.
        xgb_model: A booster or a model file, a copy of which is continued. By default, none.
        verbose_eval: Whether to print the scores, or every how many rounds.
        callbacks: Objects to call around each round. They run on the client.
        custom_metric: A custom metric, as for `hornbeam.train`. One worker calls it with all of
            the predictions, and a matrix that has all labels, weights and queries but no features.
        coll_cfg: XGBoost's settings for its own connections. Not used, and warned of if given.
        maximize: Whether early stopping seeks a high score. By default, the metric's name decides.

    Returns:
        A dict of the `booster` and the `history` of its scores. With an asynchronous client, an
        awaitable of that.

    Examples:
        >>> import dask.array as da
        >>> from distributed import Client
        >>> from hornbeam import dask as dxgb
        >>> X = da.arange(100, chunks=50).reshape(100, 1)
        >>> with Client(processes=False, protocol="tcp", dashboard_address="127.0.0.1:0") as client:
        ...     data = dxgb.DaskDMatrix(client, X, label=X[:, 0] >= 50)
        ...     result = dxgb.train(client, {"objective": "binary:logistic"}, data, 20)
        ...     dxgb.predict(client, result, X[::50]).compute().round(1)
        array([0., 1.], dtype=float32)
    """
    if coll_cfg is not None:
        warn("coll_cfg is not used: workers talk through Dask's own connections.")
    client = client_or_default(client)
    require_matrix(dtrain, "dtrain")
    evals = checked_evals_pairs(evals, require_matrix)
    for matrix, name in evals:
        if isinstance(matrix, DaskQuantileDMatrix) and dtrain not in (matrix, matrix.ref):
            raise wrong_bins_error(name)
    callbacks = with_default_callbacks(
        callbacks, verbose_eval, False, early_stopping_rounds, maximize
    )
    checked = CallbackContainer(callbacks, custom_metric).callbacks
    workers = DaskWorkerGroup(client, dtrain, evals, obj, custom_metric)
    booster = Booster(params, model_file=xgb_model)

    def run() -> TrainReturnT:
        trained, history = train_on(workers, booster, num_boost_round, checked)
        return {"booster": trained, "history": history}

    return run_blocking(client, run)


def evaluate(
    client: Client, booster: Booster, evals: DaskEvals, metric: Metric | None = None
) -> Scores:
    """Score a booster on matrices. The first of `evals` is the `ref` of any that need one."""
    return evaluate_on(DaskWorkerGroup(client, evals[0][0], evals, None, metric), booster)
