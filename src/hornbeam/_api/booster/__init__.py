"""`Booster`: a model, with XGBoost's interface."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

from hornbeam import objective as objectives
from hornbeam._api.booster.attributes import BEST_ATTRIBUTES
from hornbeam._api.booster.custom_metrics import Metric, custom_scores
from hornbeam._api.booster.inspection import InspectionMixin
from hornbeam._api.booster.persistence import ModelSource, PersistenceMixin
from hornbeam._api.booster.prediction import PredictionMixin, predictions_from, validated
from hornbeam._api.dmatrix import DMatrix, dataset_of
from hornbeam._api.dmatrix.shares import share_of, training_share
from hornbeam._collective import collective_call, has_groups
from hornbeam._engine import (
    ALL_ROUNDS,
    ALONE,
    F32,
    Cluster,
    Dataset,
    HornbeamError,
    Learner,
    NotFiniteError,
    ParamsLike,
    UserGradients,
    evaluate,
    on_host,
    squeezed,
)

__all__ = ["BEST_ATTRIBUTES", "Booster", "Evals", "Metric", "ModelSource", "Objective"]

Objective = Callable[[F32, DMatrix], tuple[Any, Any]] | objectives.Objective
Evals = Sequence[tuple[DMatrix, str]]


class Score(NamedTuple):
    """One metric's value on one matrix."""

    data: str
    metric: str
    value: float
    is_custom: bool


def _call_objective(
    fobj: Objective, iteration: int, margins: F32, dtrain: DMatrix
) -> UserGradients:
    if not isinstance(fobj, objectives.Objective):
        return UserGradients(fobj(margins, dtrain))
    pair = fobj(iteration, margins, dtrain)
    if isinstance(fobj, objectives.TreeObjective):
        return UserGradients(pair, fobj.split_grad(iteration, *pair))
    return UserGradients(pair)


class Booster(PredictionMixin, InspectionMixin, PersistenceMixin):
    """A boosted model: trees or linear weights, with the parameters that train them.

    Most programs get one from `hornbeam.train`, or load one from a file. Any number of threads may
    predict with it at once. A prediction comes from one model, even while another thread loads a
    new one or changes parameters.

    Args:
        params: Training parameters by XGBoost's names, as a dict or a list of pairs. They are set
            after `model_file` is loaded. None leaves all at their defaults.
        cache: Matrices, of which the first gives a new model its features, so that it can predict
            before it is trained. Any matrix that is trained or evaluated on has its margins cached,
            listed here or not.
        model_file: A model to start from: a file's name, its bytes, or a `Booster` to copy. None
            makes an untrained model.

    Attributes:
        feature_names: The name of each feature, or None.
        feature_types: The type of each feature, or None.
        best_iteration: The best round, counting from 0. It exists only after early stopping.
        best_score: The validation score in that round. It exists only after early stopping.

    Examples:
        >>> import numpy as np
        >>> import hornbeam as xgb
        >>> X = np.arange(100.0).reshape(-1, 1)
        >>> data = xgb.DMatrix(X, label=X[:, 0] >= 50)
        >>> booster = xgb.train({"objective": "binary:logistic"}, data, 20)
        >>> booster.inplace_predict([[10.0], [90.0]]).round(1)
        array([0., 1.], dtype=float32)
        >>> booster.save_model("model.json")
        >>> xgb.Booster(model_file="model.json").num_boosted_rounds()
        20
        >>> booster[:5].num_boosted_rounds()
        5
    """

    def __init__(
        self,
        params: ParamsLike | None = None,
        cache: Sequence[DMatrix] | None = None,
        model_file: "Booster | ModelSource | None" = None,
    ) -> None:
        datasets = [dataset_of(matrix, "Each item of cache") for matrix in cache or ()]
        self._learner = Learner()
        if isinstance(model_file, Booster):
            vars(self).update(vars(model_file.copy()))
        elif model_file is not None:
            self.load_model(model_file)
        self.set_param(params or {})
        if datasets:
            self._learner.offer(datasets[0])

    # Training

    def update(self, dtrain: DMatrix, iteration: int, fobj: Objective | None = None) -> None:
        """Add one boosting round. A round that fails leaves the model as it was.

        Args:
            dtrain: The training data.
            iteration: The round's number, which is passed to an `Objective`. Random samples follow
                from the model's own count of rounds, whatever this says.
            fobj: A custom objective: `fobj(margins, dtrain)` returns each row's gradient and
                Hessian, weights included. None uses the parameter `objective`.
        """
        if not has_groups():  # On a small table, the contexts below are a tenth of a round.
            self._boost(dataset_of(dtrain, "dtrain"), dtrain, iteration, fobj)
            return
        with collective_call("Booster.update") as group:
            share = share_of(group, dataset_of(dtrain, "dtrain"))
            if group.size > 1:
                self._learner.offer(share)
            with self._learner.in_cluster(group):
                self._boost(share, dtrain, iteration, fobj)

    def _boost(
        self, share: Dataset, dtrain: DMatrix, iteration: int, fobj: Objective | None
    ) -> None:
        learner = self._learner
        dataset = training_share(learner.cluster, share, learner.model)
        if fobj is None:
            learner.boost(dataset)
        elif isinstance(fobj, objectives.CompiledLoss):
            try:
                learner.boost(dataset, fobj._loss())
            except NotFiniteError:
                raise HornbeamError(
                    f"{fobj!r} gave a derivative that is NaN, or not finite in float32. Look for "
                    "a division by 0 or a logarithm of 0, or lower eta if training has diverged."
                ) from None
        else:
            learner.boost(
                dataset, lambda margins: _call_objective(fobj, iteration, squeezed(margins), dtrain)
            )

    def boost(
        self,
        dtrain: DMatrix,
        iteration: int,
        *,
        grad: Any = None,
        hess: Any = None,
        fobj: Objective | None = None,
    ) -> None:
        """Add one boosting round from gradients that you supply.

        Args:
            dtrain: The training data.
            iteration: The round's number, as in `update`.
            grad, hess: The first and second derivatives of the loss by the margins, weights
                included: a value for each row, or rows by outputs. Give both, or `fobj`.
            fobj: A custom objective that computes them, as in `update`.
        """
        if (grad is None) != (hess is None) or (grad is None) == (fobj is None):
            raise HornbeamError("boost needs either both grad and hess, or fobj.")
        self.update(dtrain, iteration, fobj or (lambda *_: (grad, hess)))

    def reset(self) -> Self:
        """Free the buffers, cached margins and threads that training holds. The model stays.

        Returns:
            This booster.
        """
        self._learner.reset()
        return self

    # Evaluation

    def _scores(self, evals: Evals, custom: Metric | None, output_margin: bool) -> list[Score]:
        """Each matrix's scores: the built-in metrics, and then the custom ones."""
        if not evals:
            return []
        if not has_groups():
            return self._scores_in(ALONE, evals, custom, output_margin)
        with collective_call("Booster.eval") as group, self._learner.in_cluster(group):
            names = [name for _, name in evals]
            asked = {"the list of names": names, "having a custom metric": custom is not None}
            group.require_same("what they evaluate", asked)
            return self._scores_in(group, evals, custom, output_margin)

    def _scores_in(
        self, group: Cluster, evals: Evals, custom: Metric | None, output_margin: bool
    ) -> list[Score]:
        learner, found = self._learner.pinned(), []
        device, objective = learner.device, learner.predictor.objective
        for matrix, name in evals:
            share = share_of(group, dataset_of(matrix, "The first item of each pair in evals"))
            dataset = validated(learner, share, by_name=True)
            margins = learner.margins(dataset, ALL_ROUNDS, keep=True)
            scores = evaluate(device, learner.params, objective, dataset, margins)
            found += [Score(name, metric, float(value), False) for metric, value in scores]
            if custom is not None:
                values = predictions_from(learner, margins, output_margin, strict_shape=False)
                scores = custom_scores(device.cluster, custom, on_host(values), matrix, share)
                found += [Score(name, metric, value, True) for metric, value in scores]
        return found

    def eval_set(
        self,
        evals: Evals,
        iteration: int = 0,
        feval: Metric | None = None,
        output_margin: bool = True,
    ) -> str:
        """Score the model on several matrices, by `eval_metric` or the objective's own metric.

        Args:
            evals: (matrix, name) pairs.
            iteration: The number that opens the line.
            feval: A custom metric to add: `feval(predictions, matrix)` returns a (name, value)
                pair or a list of them.
            output_margin: Whether `feval` gets margins, or else predictions.

        Returns:
            One line, with `[iteration]` and then a tab and `name-metric:value` for each score.
        """
        scores = self._scores(evals, feval, output_margin)
        return f"[{iteration}]" + "".join(
            f"\t{name}-{metric}:{value:.17g}" for name, metric, value, _ in scores
        )

    def eval(self, data: DMatrix, name: str = "eval", iteration: int = 0) -> str:
        """Score the model on one matrix, by `eval_metric` or the objective's own metric.

        Args:
            data: The rows to score, with their labels.
            name: What the line calls them.
            iteration: The number that opens the line.

        Returns:
            One line, as from `eval_set`.
        """
        return self.eval_set([(data, name)], iteration)
