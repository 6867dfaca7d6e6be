"""`Booster`: a model, with XGBoost's interface."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, cast

import numpy as np

from hornbeam import objective as objectives
from hornbeam._api.booster.inspection import InspectionMixin
from hornbeam._api.booster.persistence import BEST_ATTRIBUTES, ModelSource
from hornbeam._api.dmatrix import DMatrix, dataset_of
from hornbeam._api.positional import also_by_position
from hornbeam._engine import (
    ALL_ROUNDS,
    F32,
    Dataset,
    Device,
    HornbeamError,
    Learner,
    NotFiniteError,
    ParamsLike,
    Supplied,
    device_holding,
    evaluate,
    explain,
    on_host,
    placed_like,
    read_features,
    squeezed,
)

__all__ = ["BEST_ATTRIBUTES", "Booster", "Evals", "Metric", "ModelSource", "Objective"]

Objective = Callable[[F32, DMatrix], tuple[Any, Any]] | objectives.Objective
Metric = Callable[[F32, DMatrix], tuple[str, float] | list[tuple[str, float]]]
Evals = Sequence[tuple[DMatrix, str]]


def _supplied(fobj: Objective, iteration: int, margins: F32, dtrain: DMatrix) -> Supplied:
    if not isinstance(fobj, objectives.Objective):
        return Supplied(fobj(margins, dtrain))
    pair = fobj(iteration, margins, dtrain)
    is_for_trees = isinstance(fobj, objectives.TreeObjective)
    return Supplied(pair, fobj.split_grad(iteration, *pair) if is_for_trees else None)  # type: ignore[attr-defined]


class Booster(InspectionMixin):
    """A boosted model. Make one with `hornbeam.train`, or load one from `model_file`.

    The first matrix in `cache` gives a new model its features, so that it can predict before it
    is trained. Any matrix that is trained or evaluated on gets its margins cached.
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
        """Add one round. `fobj(margins, dtrain)` gives gradients and Hessians, if it is set.

        Samples follow from the model's own count of rounds, whatever `iteration` says.
        """
        dataset = dataset_of(dtrain, "dtrain")
        if fobj is None:
            self._learner.boost(dataset)
        elif isinstance(fobj, objectives.CompiledLoss):
            try:
                self._learner.boost(dataset, fobj._loss())
            except NotFiniteError:
                raise HornbeamError(
                    f"{fobj!r} gave a derivative that is NaN, or not finite in float32. Look for "
                    "a division by 0 or a logarithm of 0, or lower eta if training has diverged."
                ) from None
        else:
            self._learner.boost(
                dataset, lambda each: _supplied(fobj, iteration, squeezed(each), dtrain)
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
        """Add one round from `grad` and `hess`, or from those that `fobj` gives."""
        if (grad is None) != (hess is None) or (grad is None) == (fobj is None):
            raise HornbeamError("boost needs either both grad and hess, or fobj.")
        self.update(dtrain, iteration, fobj or (lambda *_: (grad, hess)))

    def reset(self) -> Self:
        """Free the buffers and cached margins that training holds."""
        self._learner.start()
        self._learner = self._learner.copy()
        return self

    # Evaluation

    def _scores(
        self, evals: Evals, custom: Metric | None, output_margin: bool
    ) -> Iterator[tuple[str, str, float]]:
        """The data's name, the metric's name and its value, for each of both."""
        learner = self._learner
        for matrix, name in evals:
            dataset = learner.admit(dataset_of(matrix, "The first item of each pair in evals"))
            margins = learner.device_margins(dataset, (0, 0), keep=True)
            scores = evaluate(learner.device, learner.params, learner.objective, dataset, margins)
            if custom is not None:
                values = self._present(margins, output_margin, strict_shape=False)
                found = custom(on_host(values), matrix)
                scores += found if isinstance(found, list) else [found]
            yield from ((name, metric, float(value)) for metric, value in scores)

    def eval_set(
        self,
        evals: Evals,
        iteration: int = 0,
        feval: Metric | None = None,
        output_margin: bool = True,
    ) -> str:
        """One line with every metric on each (matrix, name) pair."""
        scores = self._scores(evals, feval, output_margin)
        return f"[{iteration}]" + "".join(
            f"\t{name}-{metric}:{value:.17g}" for name, metric, value in scores
        )

    def eval(self, data: DMatrix, name: str = "eval", iteration: int = 0) -> str:
        return self.eval_set([(data, name)], iteration)

    # Prediction

    def _present(
        self, margins: F32, output_margin: bool, strict_shape: bool, device: Device | None = None
    ) -> F32:
        device = device or self._learner.device
        values = margins if output_margin else self._learner.objective.predict(device, margins)
        return values if strict_shape else squeezed(values)

    @also_by_position
    def predict(
        self,
        data: DMatrix,
        *,
        output_margin: bool = False,
        pred_leaf: bool = False,
        pred_contribs: bool = False,
        approx_contribs: bool = False,
        pred_interactions: bool = False,
        validate_features: bool = True,
        training: bool = False,
        iteration_range: tuple[int, int] = (0, 0),
        strict_shape: bool = False,
    ) -> F32:
        """Predict with the rounds in `iteration_range`, where an end of 0 means all of them.

        Args:
            data: The rows to score.
            output_margin: Give margins, before the objective's link.
            pred_leaf: Give the number of each row's leaf in each tree.
            pred_contribs: Give SHAP values, with the expected margin as a last column.
            approx_contribs: With `pred_contribs`, credit only the splits on the row's own path.
            pred_interactions: Give SHAP interaction values, a square for each row.
            validate_features: Check the features' names against the model's.
            training: Leave out the trees that the next round's dropout will.
            iteration_range: The first round to use, and the one after the last.
            strict_shape: Keep the axis of the outputs even where there is one. Leaves then come
                as rows by rounds by outputs by parallel trees.
        """
        if sum(map(bool, (output_margin, pred_leaf, pred_contribs, pred_interactions))) > 1:
            raise HornbeamError(
                "Ask for one of output_margin, pred_leaf, pred_contribs and pred_interactions."
            )
        if approx_contribs and not (pred_contribs or pred_interactions):
            raise HornbeamError("approx_contribs needs pred_contribs or pred_interactions.")
        learner = self._learner
        dataset = learner.admit(dataset_of(data, "data"), by_name=validate_features)
        if not (pred_leaf or pred_contribs or pred_interactions):
            margins = learner.device_margins(dataset, iteration_range, training=training)
            return on_host(self._present(margins, output_margin, strict_shape))
        predictor = learner.predictor
        rounds = predictor.resolve(iteration_range)
        if pred_leaf:
            leaves = predictor.leaves(learner.device, dataset, rounds).astype(np.float32)
            return (
                self._by_round(leaves, rounds[1] - rounds[0]) if strict_shape else squeezed(leaves)
            )
        values = explain(
            learner.device,
            predictor,
            dataset,
            rounds,
            exact=not approx_contribs,
            pairs=bool(pred_interactions),
        )
        return values if strict_shape else squeezed(values)

    def staged_predict(
        self,
        data: DMatrix,
        *,
        output_margin: bool = False,
        validate_features: bool = True,
        strict_shape: bool = False,
    ) -> Iterator[F32]:
        """What `predict` gives after one round, after two, and so on. Each tree is walked once."""
        learner = self._learner
        dataset = learner.admit(dataset_of(data, "data"), by_name=validate_features)
        stages = learner.predictor.stages(learner.device, dataset)
        return (self._present(margins, output_margin, strict_shape) for margins in stages)

    def _by_round(self, leaves: F32, rounds: int) -> F32:
        model = self._learner.model
        shape = (rounds, 1 if model.has_vector_leaves else model.outputs, model.parallel_trees)
        if np.prod(shape) != leaves.shape[1]:
            raise HornbeamError("strict_shape needs rounds that all have as many trees.")
        return leaves.reshape(len(leaves), *shape)

    def inplace_predict(
        self,
        data: Any,  # No star: `also_by_position` would add to the time of a one-row call.
        iteration_range: tuple[int, int] = ALL_ROUNDS,
        predict_type: str = "value",
        missing: float = np.nan,
        validate_features: bool = True,
        base_margin: Any = None,
        strict_shape: bool = False,
    ) -> F32:
        """Like `predict`, straight from an array, a sparse matrix or a frame.

        An array on a GPU is scored there, and its predictions stay there.
        """
        if predict_type not in ("value", "margin"):
            raise HornbeamError(f"predict_type must be 'value' or 'margin', not {predict_type!r}.")
        learner, as_margins = self._learner, predict_type == "margin"
        if base_margin is None and learner.shortcut:
            values = learner.shortcut.predict(data, iteration_range, missing, as_margins)
            if values is not None:
                return values[:, None] if strict_shape and values.ndim == 1 else values
        table = read_features(data, missing, copy=False, survey=False)
        dataset = Dataset(table, learner.params.nthread)
        if base_margin is not None:
            dataset.set_field("base_margin", base_margin)
        dataset = learner.admit(dataset, by_name=validate_features and table.names is not None)
        predictor, device = learner.predictor, learner.device
        device = device if learner.model.linear else device_holding(dataset, device)
        margins = predictor.margins(device, dataset, predictor.resolve(iteration_range))
        values = self._present(margins, as_margins, strict_shape, device)
        return cast(F32, placed_like(data, values))
