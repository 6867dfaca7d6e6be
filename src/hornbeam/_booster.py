"""`Booster`: a model, with XGBoost's interface."""

import operator
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hornbeam._dmatrix import DMatrix, dataset_of
from hornbeam._engine.arrays import F32
from hornbeam._engine.boost.learner import Learner
from hornbeam._engine.data.adapters import read_features
from hornbeam._engine.data.dataset import read_margins
from hornbeam._engine.data.layouts import shape_of
from hornbeam._engine.data.names import read_feature_names, read_feature_types
from hornbeam._engine.errors import HornbeamError, refuse_unbuilt, warn
from hornbeam._engine.model.importance import importance
from hornbeam._engine.model.reading import read_model
from hornbeam._engine.model.writing import NOTES_KEY, write_model
from hornbeam._engine.params import ParamsLike, public_values
from hornbeam._engine.runtime.files import write_atomically

Objective = Callable[[F32, DMatrix], tuple[Any, Any]]
Metric = Callable[[F32, DMatrix], tuple[str, float] | list[tuple[str, float]]]
Evals = Sequence[tuple[DMatrix, str]]
ModelSource = str | os.PathLike[str] | bytearray | bytes

BEST_ATTRIBUTES = ("best_iteration", "best_score")


def _squeezed(values: F32) -> F32:
    return values.reshape(-1) if values.shape[1] == 1 else values


class Booster:
    """Boosted trees. Make one with `hornbeam.train`, or load one from `model_file`.

    `cache` is checked and otherwise not needed: any matrix that is trained or evaluated on gets
    its margins cached.
    """

    def __init__(
        self,
        params: ParamsLike | None = None,
        cache: Sequence[DMatrix] | None = None,
        model_file: "Booster | ModelSource | None" = None,
    ) -> None:
        for matrix in cache or ():
            dataset_of(matrix, "Each item of cache")
        self._learner = Learner()
        if isinstance(model_file, Booster):
            self._learner = model_file._learner.copy()
        elif model_file is not None:
            self.load_model(model_file)
        self.set_param(params or {})

    def set_param(self, params: ParamsLike | str, value: Any = None) -> None:
        """Set parameters from a dict or a list of pairs, or one from its name and `value`."""
        self._learner.set_params({params: value} if isinstance(params, str) else params)

    # Training

    def update(self, dtrain: DMatrix, iteration: int, fobj: Objective | None = None) -> None:
        """Add one round. `fobj(margins, dtrain)` gives gradients and Hessians, if it is set.

        Samples follow from the model's own count of rounds, whatever `iteration` says.
        """
        dataset = dataset_of(dtrain, "dtrain")
        if fobj is None:
            self._learner.boost(dataset)
        else:
            self._learner.boost(dataset, lambda margins: fobj(_squeezed(margins), dtrain))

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

    def reset(self) -> "Booster":
        """Free the buffers and cached margins that training holds."""
        self._learner.release_buffers()
        return self

    # Evaluation

    def _scores(
        self, evals: Evals, custom: Metric | None, output_margin: bool
    ) -> Iterator[tuple[str, str, float]]:
        """The data's name, the metric's name and its value, for each of both."""
        learner = self._learner
        for matrix, name in evals:
            dataset = dataset_of(matrix, "The first item of each pair in evals")
            margins = learner.evaluation_margins(dataset)
            scores = learner.scores(dataset, margins)
            if custom is not None:
                found = custom(self._present(margins, output_margin, strict_shape=False), matrix)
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

    def _present(self, margins: F32, output_margin: bool, strict_shape: bool) -> F32:
        learner = self._learner
        values = margins if output_margin else learner.objective.predict(learner.device, margins)
        return values if strict_shape else _squeezed(values)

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

        The result has a value a row, or a column for each class. `training` matters only under
        dropout, which no model here has.
        """
        refuse_unbuilt(
            pred_leaf=pred_leaf or None,
            pred_contribs=pred_contribs or None,
            approx_contribs=approx_contribs or None,
            pred_interactions=pred_interactions or None,
        )
        learner, dataset = self._learner, dataset_of(data, "data")
        names = dataset.names if validate_features else learner.model.feature_names
        learner.check_features(dataset.features, names)
        margins = learner.dataset_margins(dataset, iteration_range)
        return self._present(margins, output_margin, strict_shape)

    def inplace_predict(
        self,
        data: Any,
        *,
        iteration_range: tuple[int, int] = (0, 0),
        predict_type: str = "value",
        missing: float = np.nan,
        validate_features: bool = True,
        base_margin: Any = None,
        strict_shape: bool = False,
    ) -> F32:
        """Like `predict`, straight from an array, a sparse matrix or a frame."""
        if predict_type not in ("value", "margin"):
            raise HornbeamError(f"predict_type must be 'value' or 'margin', not {predict_type!r}.")
        learner, table = self._learner, read_features(data, missing, copy=False)
        names = table.names if validate_features and table.names else learner.model.feature_names
        learner.check_features(table.matrix, names)
        if base_margin is not None:
            base_margin = read_margins(base_margin, "base_margin", shape_of(table.matrix)[0])
        margins = learner.margins(table.matrix, base_margin, iteration_range)
        return self._present(margins, predict_type == "margin", strict_shape)

    # Storage

    def save_raw(self, raw_format: str = "ubj") -> bytearray:
        """The model as XGBoost's `json` or `ubj`. Training parameters are not part of it."""
        self._learner.require_started()
        return bytearray(write_model(self._learner.model, raw_format))

    def save_model(self, fname: str | os.PathLike[str]) -> None:
        """Write JSON to a name that ends in `.json`, and UBJSON to any other, atomically."""
        suffix = Path(fname).suffix.lower()
        if suffix not in (".json", ".ubj"):
            warn(f"Saving '{fname}' as UBJSON. End the name in .json or .ubj to choose.")
        write_atomically(fname, self.save_raw("json" if suffix == ".json" else "ubj"))

    def load_model(self, fname: ModelSource) -> None:
        """Read a file or a buffer, from hornbeam or XGBoost. A failure changes nothing."""
        if isinstance(fname, bytes | bytearray):
            model = read_model(bytes(fname), "The buffer")
        else:
            model = read_model(Path(fname).expanduser().read_bytes(), f"'{fname}'")
        self._learner = Learner(model, self._learner.params)

    def __getstate__(self) -> dict[str, Any]:
        """Plain types and the model file's bytes, so that pickles outlive any private class."""
        learner, model = self._learner, self._learner.model
        state: dict[str, Any] = {"params": public_values(learner.params) | learner.pending}
        if model.num_features is None:
            state |= {"attributes": model.attributes}
            state |= {"feature_names": model.feature_names, "feature_types": model.feature_types}
        else:
            state["model"] = bytes(self.save_raw())
        state["extras"] = {name: item for name, item in vars(self).items() if name != "_learner"}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state["extras"])
        Booster.__init__(self, state["params"], model_file=state.get("model"))
        if "model" not in state:
            self.set_attr(**state["attributes"])
            self.feature_names, self.feature_types = state["feature_names"], state["feature_types"]

    def copy(self) -> "Booster":
        return Booster(model_file=self)

    def __copy__(self) -> "Booster":
        return self.copy()

    def __deepcopy__(self, _: object) -> "Booster":
        return self.copy()

    def __getitem__(self, val: int | slice) -> "Booster":
        """A model of some of the rounds."""
        self._learner.require_started()
        rounds = self._learner.model.rounds
        if isinstance(val, slice) and (val.stop or 0) > len(rounds):
            raise IndexError(f"The model has {len(rounds)} rounds, not {val.stop}.")
        part = self.copy()
        chosen = rounds[val] if isinstance(val, slice) else [rounds[operator.index(val)]]
        if not chosen:
            raise HornbeamError(f"{val} selects none of the model's {len(rounds)} rounds.")
        part._learner.model.rounds = chosen
        part.set_attr(**dict.fromkeys(BEST_ATTRIBUTES))
        return part

    def __iter__(self) -> Iterator["Booster"]:
        return (self[index] for index in range(self.num_boosted_rounds()))

    # Description

    def attr(self, key: str) -> str | None:
        return self._learner.model.attributes.get(key)

    def attributes(self) -> dict[str, str]:
        return dict(self._learner.model.attributes)

    def set_attr(self, **kwargs: Any) -> None:
        """Keep values, as text, in the model file. None removes one."""
        if NOTES_KEY in kwargs:
            raise HornbeamError(f"The attribute {NOTES_KEY!r} is reserved. Choose another name.")
        for key, value in kwargs.items():
            if value is None:
                self._learner.model.attributes.pop(key, None)
            else:
                self._learner.model.attributes[key] = str(value)

    def _best(self, key: str) -> str:
        value = self.attr(key)
        if value is None:
            raise AttributeError(f"{key} exists only after training with early stopping.")
        return value

    @property
    def best_iteration(self) -> int:
        return int(self._best("best_iteration"))

    @best_iteration.setter
    def best_iteration(self, iteration: int) -> None:
        self.set_attr(best_iteration=iteration)

    @property
    def best_score(self) -> float:
        return float(self._best("best_score"))

    @best_score.setter
    def best_score(self, score: float) -> None:
        self.set_attr(best_score=score)

    @property
    def feature_names(self) -> Sequence[str] | None:
        names = self._learner.model.feature_names
        return names and list(names)

    @feature_names.setter
    def feature_names(self, names: Sequence[str] | None) -> None:
        model = self._learner.model
        model.feature_names = read_feature_names(names, model.num_features)

    @property
    def feature_types(self) -> Sequence[str] | None:
        types = self._learner.model.feature_types
        return types and list(types)

    @feature_types.setter
    def feature_types(self, types: Sequence[str] | None) -> None:
        model = self._learner.model
        model.feature_types = read_feature_types(types, model.num_features)

    @property
    def _notes(self) -> dict[str, Any]:
        """What hornbeam's own tools keep in the model file, under its one hidden attribute."""
        return self._learner.model.notes

    @property
    def _objective_name(self) -> str:
        return self._learner.model.objective

    def num_boosted_rounds(self) -> int:
        return len(self._learner.model.rounds)

    def num_features(self) -> int:
        return self._learner.require_started()

    def get_score(self, fmap: str = "", importance_type: str = "weight") -> dict[str, float]:
        """Each used feature's `weight` (splits), `gain`, `cover`, `total_gain` or `total_cover`."""
        refuse_unbuilt(fmap=fmap or None)
        return importance(self._learner.model, importance_type)

    def get_fscore(self, fmap: str = "") -> dict[str, float]:
        return self.get_score(fmap)
