"""`XGBClassifier`: class labels, class weights and probabilities."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any, cast

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from hornbeam._api.class_weights import class_weighted
from hornbeam._api.estimators.functions import SklObjective
from hornbeam._api.estimators.inputs import Rows
from hornbeam._api.estimators.model import XGBModel
from hornbeam._api.estimators.parameters import with_all_parameters
from hornbeam._api.metadata import schema_of
from hornbeam._api.positional import also_by_position
from hornbeam._collective import current_cluster
from hornbeam._engine import (
    DEFAULT_OBJECTIVES,
    F32,
    HornbeamError,
    objective_info,
    placed_like,
    to_host,
    warn,
)
from hornbeam._tabular.labels import (
    Labels,
    are_numbered,
    classes_of,
    distinct_labels,
    encode,
    join_labels,
    read_labels,
)
from hornbeam.core import Booster

_ONE = np.float32(1)
_BINARY, _MULTICLASS = DEFAULT_OBJECTIVES["binary"], DEFAULT_OBJECTIVES["multiclass"]


class XGBClassifierMixIn(ClassifierMixin):  # type: ignore[misc]
    """The mixin that marks an estimator as a classifier, which also takes multi-label targets.

    Examples:
        >>> import hornbeam as xgb
        >>> isinstance(xgb.XGBRFClassifier(), xgb.sklearn.XGBClassifierMixIn)
        True
    """

    n_classes_: int
    _classes: Labels | None = None  # None where they are 0, 1, 2...

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @property
    def classes_(self) -> Labels:
        """The class labels, in the order of the columns of `predict_proba`."""
        if not hasattr(self, "n_classes_"):
            raise NotFittedError(f"This {type(self).__name__} has no classes until it is fitted.")
        return np.arange(self.n_classes_) if self._classes is None else self._classes


@with_all_parameters
class XGBClassifier(XGBClassifierMixIn, XGBModel):
    """Gradient-boosted trees that predict a class, or a 0 or 1 for each column of `y`.

    Labels are numbers, text or anything else that sorts. A custom objective or metric gets each
    label's position in `classes_`. More than two classes train with `multi:softprob`, unless the
    objective is `multi:softmax`. A parameter that is None has its default.

    Args:
        class_weight: A dict from labels to what their rows' weights are multiplied by, or
            `"balanced"`, which gives each class the same total. Not in XGBoost. Default: 1 each.
        flat_in: The name of a column of `X`, such as a mass, along which the efficiency of the
            first of two classes, the background, is to stay level. It is no feature, and is not
            needed to predict. Not in XGBoost. Default: none.
        flatness: The strength of that penalty, from 0 up. More costs more accuracy. Not in XGBoost.
            Default: 6.

    Attributes:
        classes_: The class labels, in the order of the columns of `predict_proba`.
        n_classes_: The number of classes.

    Examples:
        >>> import hornbeam as xgb
        >>> X, y = [[1.0], [2.0], [8.0], [9.0]] * 10, ["low", "low", "high", "high"] * 10
        >>> model = xgb.XGBClassifier(n_estimators=10, max_depth=2).fit(X, y)
        >>> model.predict([[1.5], [8.5]]).tolist()
        ['low', 'high']
        >>> model.predict_proba([[1.5]]).shape
        (1, 2)
    """

    class_weight: Mapping[Any, float] | str | None = None
    flat_in: str | None = None
    flatness: float | None = None
    _replacement_objective: str | None = None  # What the last fit used in place of `objective`.

    def __init__(
        self,
        *,
        objective: SklObjective = "binary:logistic",
        class_weight: Mapping[Any, float] | str | None = None,
        flat_in: str | None = None,
        flatness: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(objective=objective, **kwargs)
        self._store_options(class_weight=class_weight, flat_in=flat_in, flatness=flatness)

    @property
    def objective(self) -> SklObjective:
        """The given objective, or `multi:softprob` after a fit on more than two classes.

        `get_params` keeps the given one, so a clone or a second fit chooses afresh.
        """
        return self._replacement_objective or self.__dict__["objective"]

    @objective.setter
    def objective(self, objective: SklObjective) -> None:
        self.__dict__["objective"] = objective
        self.__dict__.pop("_replacement_objective", None)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep)
        if "objective" in params:
            params["objective"] = self.__dict__["objective"]
        return params

    def get_xgb_params(self) -> dict[str, Any]:
        params = super().get_xgb_params()
        if self._replacement_objective:
            params["objective"] = self._replacement_objective
        return params

    def _encode_targets(
        self, sets: list[Rows], params: dict[str, Any], start: Booster | None
    ) -> tuple[list[Rows], Labels | None]:
        names = ["y", *(f"eval_set[{index}]" for index in range(len(sets) - 1))]
        labels = [read_labels(rows.label, name) for rows, name in zip(sets, names, strict=True)]
        cluster, seen = current_cluster(), labels[0]
        if cluster.size > 1:
            seen = join_labels(cluster.gather(distinct_labels(seen)))
        classes = classes_of(seen) if start is None else self._classes_when_continuing(seen, start)
        encoded = [
            replace(rows, label=encode(own, classes, name))
            for rows, own, name in zip(sets, labels, names, strict=True)
        ]
        class_weight = params.pop("class_weight", None)
        cluster.require_same("their parameters", {"class_weight": class_weight})
        if class_weight is not None:
            weight = class_weighted(
                class_weight, classes.tolist(), encoded[0].label, sets[0].weight, cluster
            )
            encoded[0] = replace(encoded[0], weight=weight)
        if self._replacement_objective and params["objective"] == self._replacement_objective:
            params["objective"] = self.__dict__["objective"]
        _choose_objective(params, len(classes), is_custom=callable(self.objective))
        return encoded, None if are_numbered(classes, len(classes)) else classes

    def _classes_when_continuing(self, labels: Labels, start: Booster) -> Labels:
        """The classes of a model that is trained further, of which `labels` may lack some."""
        count = _class_count(start)
        known = schema_of(start).classes
        if known is not None:
            # Labels that a file keeps only as text, such as intervals, are known by that text.
            if labels.dtype == object and len(set(labels.ravel().tolist())) == count:
                found = classes_of(labels)
                return found if list(map(str, found)) == list(map(str, known)) else known
            return known
        found = classes_of(labels)
        if are_numbered(found, count):
            return np.arange(count)
        if len(found) != count:
            raise HornbeamError(f"y has {len(found)} classes, but xgb_model has {count}.")
        return found

    def _set_fitted_attributes(self, booster: Booster, classes: Labels | None) -> None:
        self.n_classes_, self._classes = _class_count(booster), classes
        given, used = self.__dict__["objective"], booster._objective_name
        is_replaced = self.n_classes_ > 2 and not callable(given) and given != used
        self._replacement_objective = used if is_replaced else None
        super()._set_fitted_attributes(booster, classes)

    def _probabilities(self, X: Any, *options: Any) -> F32:
        """Each class's probability or, for an output with two classes, the second one's.

        `options` are those of `predict_proba`.
        """
        link = _probability_link(self.get_booster()._objective_name)
        return _apply_link(link, self._predict(X, link is not None, *options))

    def _staged_probabilities(self, X: Any, base_margin: Any) -> Iterator[F32]:
        link = _probability_link(self.get_booster()._objective_name)
        stages = super().staged_predict(X, output_margin=link is not None, base_margin=base_margin)
        return (_apply_link(link, values) for values in stages)

    def _most_probable(self, probabilities: F32) -> Any:
        """The label of each row's most probable class."""
        if _is_multiclass(self._Booster._objective_name):
            codes = probabilities.argmax(1)
        else:
            codes = (probabilities > 0.5).astype(np.int64)
        return codes if self._classes is None else self._classes[codes]

    @also_by_position
    def predict(
        self,
        X: Any,
        *,
        output_margin: bool = False,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> Any:
        """Predict each row's class.

        Args:
            X: An array or a sparse matrix with the features in the order of training, or a frame
                that holds the model's columns, in any order and among any others. Or one row as a
                dict from column names to raw values, or a list of such dicts.
            output_margin: Whether to give the margins, before the link function, in its place.
            validate_features: Whether a frame's columns go by name. Otherwise, by position.
            base_margin: What each row's trees add to, in place of the intercept or the offset.
            iteration_range: The first round to use, and the one after the last. By default, all
                up to the best one.

        Returns:
            The label of each row's most probable class. For a multi-label target, a column of 0s
            and 1s for each label.
        """
        own, options = self._snapshot(), (validate_features, base_margin, iteration_range)
        if output_margin:
            return own._predict(X, True, *options)
        return placed_like(X, own._most_probable(own._probabilities(X, *options)))

    def predict_proba(
        self,
        X: Any,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> F32:
        """Predict each row's probability of each class.

        Args:
            X: An array or a sparse matrix with the features in the order of training, or a frame
                that holds the model's columns, in any order and among any others. Or one row as a
                dict from column names to raw values, or a list of such dicts.
            validate_features: Whether a frame's columns go by name. Otherwise, by position.
            base_margin: What each row's trees add to, in place of the intercept or the offset.
            iteration_range: The first round to use, and the one after the last. By default, all
                up to the best one.

        Returns:
            A column for each of `classes_`. For a multi-label target, a column for each label.
        """
        values = self._snapshot()._probabilities(X, validate_features, base_margin, iteration_range)
        return cast(F32, placed_like(X, _column_per_class(values)))

    def staged_predict(
        self, X: Any, *, output_margin: bool = False, base_margin: Any = None
    ) -> Iterator[Any]:
        if output_margin:
            return super().staged_predict(X, output_margin=True, base_margin=base_margin)
        own = self._snapshot()
        return map(own._most_probable, own._staged_probabilities(X, base_margin))

    def staged_predict_proba(self, X: Any, *, base_margin: Any = None) -> Iterator[F32]:
        """Predict probabilities after one round, after two, and so on up to the best one.

        Args:
            X: The rows, as `predict_proba` takes them.
            base_margin: What each row's trees add to, in place of the intercept or the offset.

        Returns:
            An iterator over what `predict_proba` would give at each round.
        """
        return map(_column_per_class, self._snapshot()._staged_probabilities(X, base_margin))


def _class_count(booster: Booster) -> int:
    return max(booster._learner.start().num_class, 2)


# Both are cached, since the prediction of a single row calls them.
@cache
def _is_multiclass(objective_name: str) -> bool:
    return objective_info(objective_name).task == "multiclass"


@cache
def _probability_link(objective_name: str) -> Callable[[F32], F32] | None:
    """The function from margins to probabilities, where the objective does not apply it itself."""
    objective = objective_info(objective_name)
    if not objective.has_probabilities or objective.predicts == "probability":
        return None
    link: Callable[[F32], F32] = (
        partial(softmax, axis=1) if objective.task == "multiclass" else expit
    )
    return link


def _apply_link(link: Callable[[F32], F32] | None, values: F32) -> F32:
    values = to_host(values, "The predictions")
    return link(values) if link and values.size else values


def _column_per_class(values: F32) -> F32:
    if values.ndim == 2:
        return values
    both = np.empty((len(values), 2), values.dtype)  # `column_stack` is slow for one row.
    both[:, 0], both[:, 1] = _ONE - values, values
    return both


def _choose_objective(params: dict[str, Any], classes: int, is_custom: bool) -> None:
    """Set the objective and `num_class` that this many classes need."""
    objective = _BINARY if is_custom else params["objective"] or _BINARY
    is_multiclass = str(objective).startswith("multi:")
    if classes > 2 and not is_multiclass:
        if objective != _BINARY:
            warn(f"y has {classes} classes, so {_MULTICLASS} replaces the objective {objective}.")
        objective, is_multiclass = _MULTICLASS, True
    given = params.get("num_class")
    is_single_output = given == 1 and not is_multiclass
    if given not in (None, 0, classes) and not is_single_output:
        warn(f"y has {classes} classes, so num_class={given!r} is not used.")
    params |= {"objective": objective, "num_class": classes if is_multiclass else None}
