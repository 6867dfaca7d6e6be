"""`AutoClassifier` and `AutoRegressor`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin

from hornbeam._api.public import publish
from hornbeam._auto import options, storage
from hornbeam._auto.base import AutoModel, RandomState
from hornbeam._auto.losses import Tweedie
from hornbeam._auto.targets import TargetScale, WeightedTarget
from hornbeam._engine import F64, Array, HornbeamError, require, squeezed
from hornbeam._tabular.labels import classes_of, encode, read_labels
from hornbeam._tabular.schema import Schema

_MOST_CLASSES = 1000


class AutoClassifier(ClassifierMixin, AutoModel):  # type: ignore[misc]
    """A classifier of raw tables that needs no tuning.

    It cross-validates several kinds of boosted trees, an additive model and a kernel model, and
    blends them. The table needs no preparation: it may hold text, categories, dates and nulls.

    Args:
        effort: `"default"`, or `"best"`, which tries more models, in up to 20 times as long.
        time_limit: About the most seconds for `fit`, or None for no limit. With a limit, the model
            depends on the machine's speed.
        cv: The folds on which models are chosen and measured: their number, any of scikit-learn's
            splitters, or a list of pairs of training and test rows. None leaves it to `effort`.
        time: The column of dates or numbers that orders the rows, if the model is to predict later
            ones. Folds then run forward, and a trend is carried on where they support it.
        offset: A column of log-odds to start from, which is no feature. It needs two classes.
        monotone_constraints: 1 for a column that predictions must not fall with, and -1 for one
            that they must not rise with: a dict by name, or a list. It needs two classes.
        n_jobs: The number of threads: by default, every core that the process may use. The model
            is the same for any number.
        random_state: The random seed of the folds and all sampling. None differs from fit to fit.
        verbose: Whether `fit` shows a progress bar on standard error.

    Attributes:
        classes_: The class labels, in the order of the columns of `predict_proba`.
        n_features_in_: The number of columns in training.
        feature_names_in_: Their names, if they had names.
        feature_importances_: Each column's share in how far predictions move.
        validation_loss_: The log loss on rows while they were held out.

    Examples:
        >>> import hornbeam as xgb
        >>> import pandas as pd
        >>> X = pd.DataFrame({"plan": ["basic", "plus"] * 20, "months": range(40)})
        >>> model = xgb.AutoClassifier().fit(X, ["left", "stayed"] * 20)
        >>> model.predict(X[:2]).tolist()
        ['left', 'stayed']
    """

    def _read_target(self, y: Any) -> Array:
        return read_labels(y, "y")

    def _target(
        self, y: Array, weights: F64, offsets: F64
    ) -> tuple[WeightedTarget, TargetScale, Array | None]:
        classes, has_weight = classes_of(y), weights > 0
        classes = classes.astype(y.dtype) if y.dtype.kind in "biuf" else classes
        if len(classes) > _MOST_CLASSES:
            raise HornbeamError(
                f"y has {len(classes):,} classes, and the limit is {_MOST_CLASSES:,}. "
                "Use AutoRegressor if it is a quantity."
            )
        labels = encode(y, classes, "y")[has_weight]
        if labels.min() == labels.max():
            only = classes[int(labels[0])]
            raise HornbeamError(f"y has only one class, '{only}', but a classifier needs two.")
        if len(classes) > 2 and (self.offset is not None or self.monotone_constraints is not None):
            raise HornbeamError(
                f"offset and monotone_constraints need two classes, but y has {len(classes):,}."
            )
        target = WeightedTarget.of_classes(labels, len(classes), weights[has_weight], offsets)
        return target, TargetScale(), classes

    @property
    def classes_(self) -> Array:
        """The class labels, in the order of the columns of `predict_proba`."""
        return np.array(self._fitted.schema.classes)

    def predict_proba(self, X: Any) -> F64:
        """Predict the probability of each class.

        Args:
            X: A table that holds the columns of training, among any others. Or one row as a dict,
                or a list of dicts.

        Returns:
            Rows by the classes in `classes_`.
        """
        model = self._fitted_model()
        margins = model.margins(model.read(X))
        return model.loss.means(np.hstack([-margins, margins]) if model.outputs == 1 else margins)

    def predict(self, X: Any) -> Array:
        """Predict the most probable class of each row.

        Args:
            X: A table that holds the columns of training, among any others. Or one row as a dict,
                or a list of dicts.

        Returns:
            One of `classes_` for each row.
        """
        pinned = object.__new__(type(self))  # Another thread may load a model meanwhile.
        pinned.__dict__ = self.__dict__.copy()
        return np.asarray(pinned.classes_[pinned.predict_proba(X).argmax(axis=1)])


class AutoRegressor(RegressorMixin, AutoModel):  # type: ignore[misc]
    """A regressor of raw tables that needs no tuning, and gives prediction intervals.

    It cross-validates several kinds of boosted trees, an additive model and a kernel model, and
    blends them. The table needs no preparation: it may hold text, categories, dates and nulls.

    Args:
        objective: The loss: `reg:squarederror`, `count:poisson`, `reg:gamma`, `reg:tweedie`,
            `reg:absoluteerror` or `reg:quantileerror`, or for short `squared_error`, `poisson`,
            `gamma`, `tweedie`, `absolute_error` or `quantile`. None is Poisson if there is an
            `exposure`, and else the squared error.
        quantile_alpha: The level of the quantile objective, or an ascending list of them.
        tweedie_variance_power: That of the Tweedie objective, from 1 and below 2. None is 1.5.
        exposure: A column above 0, such as years insured, to which predictions are proportional.
            It is no feature, and needs the Poisson, gamma or Tweedie objective.
        effort: `"default"`, or `"best"`, which tries more models, in up to 20 times as long.
        time_limit: About the most seconds for `fit`, or None for no limit. With a limit, the model
            depends on the machine's speed.
        cv: The folds on which models are chosen and measured: their number, any of scikit-learn's
            splitters, or a list of pairs of training and test rows. None leaves it to `effort`.
        time: The column of dates or numbers that orders the rows, if the model is to predict later
            ones. Folds then run forward, and a trend is carried on where they support it.
        offset: A column that is added to the margin, and is no feature.
        monotone_constraints: 1 for a column that predictions must not fall with, and -1 for one
            that they must not rise with: a dict by name, or a list.
        n_jobs: The number of threads: by default, every core that the process may use. The model
            is the same for any number.
        random_state: The random seed of the folds and all sampling. None differs from fit to fit.
        verbose: Whether `fit` shows a progress bar on standard error.

    Attributes:
        n_features_in_: The number of columns in training.
        feature_names_in_: Their names, if they had names.
        feature_importances_: Each column's share in how far predictions move.
        validation_loss_: The loss on rows while they were held out: the root mean squared error,
            or the mean deviance, absolute error or pinball loss.

    Examples:
        >>> import hornbeam as xgb
        >>> import pandas as pd
        >>> X = pd.DataFrame({"town": ["Ely", "York"] * 20, "area": range(40, 80)})
        >>> model = xgb.AutoRegressor().fit(X, 3 * X["area"])
        >>> model.predict(X).shape, model.predict_interval(X, coverage=0.8).shape
        ((40,), (40, 2))
    """

    def __init__(
        self,
        *,
        objective: str | None = None,
        quantile_alpha: float | Sequence[float] | None = None,
        tweedie_variance_power: float | None = None,
        exposure: str | None = None,
        effort: str = "default",
        time_limit: float | None = None,
        cv: Any = None,
        time: str | None = None,
        offset: str | None = None,
        monotone_constraints: Any = None,
        n_jobs: int | None = None,
        random_state: RandomState = 0,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            effort=effort,
            time_limit=time_limit,
            cv=cv,
            time=time,
            offset=offset,
            monotone_constraints=monotone_constraints,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.objective = objective
        self.quantile_alpha = quantile_alpha
        self.tweedie_variance_power = tweedie_variance_power
        self.exposure = exposure

    def _set_defaults(self) -> None:
        AutoRegressor.__init__(self)

    def _read_target(self, y: Any) -> Array:
        cells = np.ma.filled(y.astype(object), np.nan) if np.ma.isMaskedArray(y) else np.asarray(y)
        try:
            if cells.dtype.kind not in "biufO":
                raise TypeError(f"its type is {cells.dtype}")
            numbers = np.where(pd.isna(cells), np.nan, cells).astype(np.float64).ravel()
        except (TypeError, ValueError) as error:
            raise HornbeamError(
                f"y must hold real numbers, but {error}. Use AutoClassifier for classes."
            ) from None
        require(np.isfinite(numbers), numbers, "y must not be NaN or inf")
        return numbers

    def _with_offset(self, schema: Schema, columns: list[str]) -> Schema:
        if self.exposure is None:
            return super()._with_offset(schema, columns)
        if self.offset is not None:
            raise HornbeamError("Give exposure or offset, not both: an offset is its logarithm.")
        options.require_column("exposure", self.exposure, columns)
        return replace(schema, offset=[self.exposure], is_exposure=True)

    def _target(
        self, y: Array, weights: F64, offsets: F64
    ) -> tuple[WeightedTarget, TargetScale, Array | None]:
        usual = "reg:squarederror" if self.exposure is None else "count:poisson"
        objective = usual if self.objective is None else self.objective
        loss = options.read_loss(objective, self.quantile_alpha, self.tweedie_variance_power)
        if isinstance(loss, Tweedie):
            if loss.power == 2:
                require(y > 0, y, f"y must be above 0 for the objective {objective}")
            require(y >= 0, y, f"y must be from 0 up for the objective {objective}")
            if not y[weights > 0].any():
                raise HornbeamError(f"y is 0 in every row, so {objective} has nothing to learn.")
        elif self.exposure is not None:
            raise HornbeamError(
                f"exposure needs the Poisson, gamma or Tweedie objective, not {objective}."
            )
        return *WeightedTarget.of_numbers(loss, y[weights > 0], weights[weights > 0], offsets), None

    def predict(self, X: Any) -> F64:
        """Predict the target's mean, or the median or quantiles that the objective asks for.

        Args:
            X: A table that holds the columns of training, among any others. Or one row as a dict,
                or a list of dicts.

        Returns:
            A number for each row, or rows by levels for several quantiles, which never cross.
        """
        model = self._fitted_model()
        return squeezed(model.predict(model.read(X)))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> F64:
        """Predict a conformal interval for each row. Rows that are harder get wider ones.

        A new row is as likely to lie above it as below, and it stays within the target's range.

        Args:
            X: A table that holds the columns of training, among any others. Or one row as a dict,
                or a list of dicts.
            coverage: The share of new rows, like those of training, that are to lie within their
                bounds: above 0 and below 1.

        Returns:
            Two columns: each row's lower and upper bound.
        """
        model = self._fitted_model()
        return np.asarray(model.intervals(model.read(X), coverage))


publish("hornbeam.auto", AutoClassifier, AutoRegressor)  # Here, as `load` never imports that.


def estimator_in(content: bytes, origin: str) -> AutoModel:
    """The fitted estimator that a model file holds, of whichever class."""
    model = storage.read(content, origin)
    estimator = AutoRegressor() if model.loss.is_regression else AutoClassifier()
    estimator._model = model
    return estimator
