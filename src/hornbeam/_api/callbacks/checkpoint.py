"""Checkpoints."""

import os
import pickle
from pathlib import Path

from hornbeam._api.callbacks.base import (
    CallbackModel,
    EvalHistory,
    TrainingCallback,
    require_one_model,
    require_positive,
)
from hornbeam._collective import current_cluster
from hornbeam._engine import file_errors, write_atomically


class TrainingCheckPoint(TrainingCallback):
    """A callback that saves the model every few rounds, as `directory/name_<round>.ubj`.

    Rounds count from 0, so `model_100.ubj` holds 101 of them. Each file is written atomically.
    In a collective group, only rank 0 writes.

    Args:
        directory: The folder for the files. It is made if it does not exist.
        name: The start of each file's name.
        as_pickle: Whether to write pickles, which keep the parameters too, as `.pkl`.
        interval: The number of rounds from one file to the next.

    Examples:
        >>> import os, hornbeam as xgb
        >>> data = xgb.DMatrix([[0.0], [1.0]] * 10, [0, 1] * 10)
        >>> saving = xgb.callback.TrainingCheckPoint("checkpoints", interval=2)
        >>> booster = xgb.train({}, data, 5, callbacks=[saving])
        >>> sorted(os.listdir("checkpoints"))
        ['model_2.ubj', 'model_4.ubj']
    """

    default_format = "ubj"

    def __init__(
        self,
        directory: str | os.PathLike[str],
        name: str = "model",
        as_pickle: bool = False,
        interval: int = 100,
    ) -> None:
        require_positive(interval=interval)
        # XGBoost's names for these, which its pickled estimators hold.
        self._path, self._name = os.fspath(directory), name
        self._as_pickle, self._iterations = as_pickle, interval

    def before_training(self, model: CallbackModel) -> CallbackModel:
        require_one_model(model, "TrainingCheckPoint")
        if current_cluster().rank == 0:
            with file_errors():
                Path(self._path).expanduser().mkdir(parents=True, exist_ok=True)
        return model

    def after_iteration(self, model: CallbackModel, epoch: int, evals_log: EvalHistory) -> bool:
        if epoch and epoch % self._iterations == 0 and current_cluster().rank == 0:
            stem = Path(self._path, f"{self._name}_{model.num_boosted_rounds() - 1}")
            if self._as_pickle:
                write_atomically(f"{stem}.pkl", pickle.dumps(model))
            else:
                model.save_model(f"{stem}.{self.default_format}")
        return False
