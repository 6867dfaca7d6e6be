"""`XGBClassifier`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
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
from hornbeam._api.estimators.parameters import showing_inherited
from hornbeam._api.metadata import schema_of
from hornbeam._api.positional import also_by_position
from hornbeam._engine import F32, HornbeamError, fetched, placed_like, read_weights, warn
from hornbeam._tabular.labels import Labels, are_numbered, classes_of, encode, read_labels
from hornbeam.core import Booster

_BINARY, _MULTICLASS = "binary:logistic", "multi:softprob"
# The objectives that predict no probabilities, with what makes those from their margins.
_LINKS = {"multi:softmax": partial(softmax, axis=1), "binary:logitraw": expit}


class XGBClassifierMixIn(ClassifierMixin):  # type: ignore[misc]
    """Marks a classifier that also takes multi-label targets."""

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


@showing_inherited
class XGBClassifier(XGBClassifierMixIn, XGBModel):
    """Predicts a class, or a 0 or 1 for each column of `y`. `XGBModel` describes the parameters.

    Labels are numbers, text or anything else that sorts. A custom objective or metric gets each
    label's place in `classes_`. More than two classes train with `multi:softprob`.

    Args:
        class_weight: A dict from labels to what their rows' weights are multiplied by, or
            `"balanced"`, which gives each class the same total.
    """

    def __init__(self, *, objective: SklObjective = _BINARY, **kwargs: Any) -> None:
        super().__init__(objective=objective, **kwargs)

    def _pose(
        self, sets: list[Rows], params: dict[str, Any], start: Booster | None
    ) -> tuple[list[Rows], Labels | None]:
        names = ["y", *(f"eval_set[{index}]" for index in range(len(sets) - 1))]
        labels = [read_labels(rows.label, name) for rows, name in zip(sets, names, strict=True)]
        classes = classes_of(labels[0]) if start is None else self._continued(labels[0], start)
        encoded = [
            replace(rows, label=encode(own, classes, name))
            for rows, own, name in zip(sets, labels, names, strict=True)
        ]
        if (class_weight := params.pop("class_weight", None)) is not None:
            encoded[0] = _with_class_weight(encoded[0], class_weight, classes)
        _choose_objective(params, len(classes), is_custom=callable(self.objective))
        return encoded, None if are_numbered(classes, len(classes)) else classes

    def _continued(self, labels: Labels, start: Booster) -> Labels:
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

    def _adopt(self, booster: Booster, classes: Labels | None) -> None:
        self.n_classes_, self._classes = _class_count(booster), classes
        super()._adopt(booster, classes)

    def _probabilities(self, X: Any, **options: Any) -> F32:
        """Each class's, or where an output has two classes the second one's."""
        link = _LINKS.get(self.get_booster()._objective_name)
        return _linked(link, super().predict(X, output_margin=link is not None, **options))

    def _staged_probabilities(self, X: Any, base_margin: Any) -> Iterator[F32]:
        link = _LINKS.get(self.get_booster()._objective_name)
        stages = super().staged_predict(X, output_margin=link is not None, base_margin=base_margin)
        return (_linked(link, values) for values in stages)

    def _likeliest(self, values: F32) -> Any:
        is_multiclass = self._Booster._objective_name.startswith("multi:")
        numbers = values.argmax(1) if is_multiclass else (values > 0.5).astype(np.int64)
        return numbers if self._classes is None else self._classes[numbers]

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
        """Each row's likeliest class, or its margins. By default, up to the best round."""
        options: dict[str, Any] = {
            "validate_features": validate_features,
            "base_margin": base_margin,
            "iteration_range": iteration_range,
        }
        if output_margin:
            return super().predict(X, output_margin=True, **options)
        own = self._snapshot()
        return placed_like(X, own._likeliest(own._probabilities(X, **options)))

    def predict_proba(
        self,
        X: Any,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> F32:
        """A column of probabilities for each of `classes_`, or for each label of several."""
        values = self._snapshot()._probabilities(
            X,
            validate_features=validate_features,
            base_margin=base_margin,
            iteration_range=iteration_range,
        )
        return cast(F32, placed_like(X, _by_class(values)))

    def staged_predict(
        self, X: Any, *, output_margin: bool = False, base_margin: Any = None
    ) -> Iterator[Any]:
        """What `predict` gives after one round, after two, and so on up to the best one."""
        if output_margin:
            return super().staged_predict(X, output_margin=True, base_margin=base_margin)
        own = self._snapshot()
        return map(own._likeliest, own._staged_probabilities(X, base_margin))

    def staged_predict_proba(self, X: Any, *, base_margin: Any = None) -> Iterator[F32]:
        """Likewise, what `predict_proba` gives."""
        return map(_by_class, self._snapshot()._staged_probabilities(X, base_margin))


def _class_count(booster: Booster) -> int:
    return max(booster._learner.start().num_class, 2)


def _linked(link: Callable[[F32], F32] | None, values: F32) -> F32:
    values = fetched(values, "The predictions")
    return link(values) if link and values.size else values


def _by_class(values: F32) -> F32:
    return values if values.ndim == 2 else np.column_stack((1 - values, values))


def _with_class_weight(rows: Rows, class_weight: Any, classes: Labels) -> Rows:
    codes = rows.label
    if codes.ndim > 1:
        raise HornbeamError("class_weight needs one column of labels. Use sample_weight.")
    given = np.ones(len(codes)) if rows.weight is None else rows.weight
    weights = read_weights(given, "sample_weight", len(codes))
    if len(weights) != len(codes):
        raise HornbeamError(f"sample_weight has {len(weights):,} values for {len(codes):,} rows.")
    return replace(rows, weight=class_weighted(class_weight, classes.tolist(), codes, weights))


def _choose_objective(params: dict[str, Any], classes: int, is_custom: bool) -> None:
    """Set the objective and `num_class` that this many classes need."""
    objective = _BINARY if is_custom else params["objective"] or _BINARY
    is_multiclass = str(objective).startswith("multi:")
    if classes > 2 and not is_multiclass:
        if objective != _BINARY:
            warn(f"y has {classes} classes, so {_MULTICLASS} replaces the objective {objective}.")
        objective, is_multiclass = _MULTICLASS, True
    given = params.get("num_class")
    if given not in (None, 0, classes, classes if is_multiclass else 1):
        warn(f"y has {classes} classes, so num_class={given!r} is not used.")
    params |= {"objective": objective, "num_class": classes if is_multiclass else None}
