"""`XGBModel`: fitting, for every estimator."""

import math
import operator
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from sklearn.utils import Tags

from hornbeam._api.booster import ModelSource
from hornbeam._api.estimators.functions import Function, Metrics, OneMetric, as_metric, as_objective
from hornbeam._api.estimators.inputs import (
    Rows,
    evaluation_rows,
    in_memory,
    offset_schema,
    with_offset,
    without_column,
)
from hornbeam._api.estimators.parameters import with_all_parameters
from hornbeam._api.estimators.storage import EstimatorStorage
from hornbeam._api.folds import slice_rows, split_rows
from hornbeam._api.metadata import (
    SchemaRecorder,
    schema_of,
)
from hornbeam._api.physics_options import PhysicsOptions
from hornbeam._api.positional import also_by_position
from hornbeam._api.signed_weights import refuse_negative_weights
from hornbeam._collective import collective_call, current_cluster
from hornbeam._engine import I64, HornbeamError, warn
from hornbeam._tabular.inputs import frame_of
from hornbeam._tabular.labels import Labels
from hornbeam._tabular.schema import Schema
from hornbeam._tabular.task import require_log_link
from hornbeam.config import config_context
from hornbeam.core import Booster, DMatrix, QuantileDMatrix


@with_all_parameters
class XGBModel(EstimatorStorage):
    """The base class of the estimators: gradient-boosted trees with scikit-learn's interface.

    A parameter that is None has its default.

    Args:
        n_estimators: The number of boosting rounds. Default: 100.
        objective: The loss: a built-in objective's name, a `CompiledLoss`, or a function
            `f(y_true, margins)` that returns gradients and Hessians. With weights, the function
            is also passed `sample_weight`.
        eval_metric: What to compute on `eval_set`: a built-in metric's name, a function
            `f(y_true, predictions)`, or a list of those. Default: the objective's own metric.
        early_stopping_rounds: Stop once the last metric on the last of `eval_set` has not
            improved for this many rounds. Prediction then uses the best round. Default: no stop.
        callbacks: Objects from `hornbeam.callback` to call around each round. Default: none.
        random_state: The random seed, or a NumPy generator that gives a new one to each `fit`.
            Default: 0.
        verbosity: 0 hides every warning of fitting and predicting, such as that of an unseen
            category. 2 and 3 describe each tree. Default: 1.
        importance_type: What `feature_importances_` measures: `gain`, `weight`, `cover`,
            `total_gain` or `total_cover`. Default: `gain`, or `weight` for `gblinear`.
        missing: A value that stands for a missing one, as NaN always does.
        enable_categorical: Whether columns of categories and of text are accepted.
        feature_types: A type for each feature of an array: `c` for category codes, or `q` for
            numbers. Default: a frame's own types, and numbers otherwise.
        feature_weights: Each feature's relative chance in column sampling. Default: equal.
        offset: The name of a column of `X` that is no feature, but is added to each row's margin;
            with several outputs, a list of names. Not in XGBoost. Default: no offset.
        exposure: The name of a column of `X` above 0, such as years insured, to which predictions
            are proportional. It is no feature, and needs `count:poisson`, `reg:gamma` or
            `reg:tweedie`. Not in XGBoost. Default: none.
        validation_fraction: The share of the rows that `fit` holds out for early stopping. Not in
            XGBoost. Default: none.
        negative_weights: What to train on where some of `sample_weight` is below 0. `"reweight"`
            takes each weight's size times the mean sign of rows like it, from a small model.
            `"absolute"` takes its size, and `"drop"` leaves the row out. Metrics use the signed
            weights. Not in XGBoost. Default: they are refused.
        normalize_weights: Whether to scale the training weights to a mean of 1, so that
            `min_child_weight` and `reg_lambda` act alike at any scale. Not in XGBoost. Default: no.

    Attributes:
        n_features_in_: The number of features in training.
        feature_names_in_: Their names, if they had any.
        feature_importances_: Each feature's share of the `importance_type`.
        evals_result_: Each round's scores, by evaluation set and then by metric.
        best_iteration: The best round under early stopping, counting from 0.
        best_score: The watched metric at that round.
        intercept_: The trees' `base_score`, or the bias of `gblinear`.
        coef_: Each feature's weight, for `gblinear` only.

    Examples:
        >>> import hornbeam as xgb
        >>> model = xgb.XGBModel(objective="count:poisson", n_estimators=50)
        >>> model.fit([[0], [0], [1], [1]], [1, 3, 7, 9]).predict([[0], [1]]).round()
        array([2., 8.], dtype=float32)
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.no_validation = True  # DMatrix checks the input, with its own messages.
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.categorical = bool(self.enable_categorical)
        return tags

    @also_by_position
    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        base_margin: Any = None,
        eval_set: Sequence[tuple[Any, Any]] | None = None,
        verbose: bool | int | None = True,
        xgb_model: "Booster | XGBModel | ModelSource | None" = None,
        sample_weight_eval_set: Sequence[Any] | None = None,
        base_margin_eval_set: Sequence[Any] | None = None,
        feature_weights: Any = None,
    ) -> Self:
        """Train a new model. A failure leaves the estimator as it was.

        Args:
            X: The features: an array, a sparse matrix, or a pandas, Polars or Arrow frame, whose
                columns may hold numbers, text, categories, dates and times.
            y: The target: a value a row, or a column for each output.
            sample_weight: A weight for each row. By default, all are 1.
            base_margin: What each row's trees add to, in place of the intercept.
            eval_set: (X, y) pairs to score after each round, as `validation_0` and so on.
            verbose: Whether to print those scores, or every how many rounds.
            xgb_model: An estimator, a booster or a model file, a copy of which is continued. As in
                XGBoost, parameters that are None keep an estimator's or a booster's values, but
                not a file's.
            sample_weight_eval_set: Weights for each pair in `eval_set`.
            base_margin_eval_set: Base margins for each pair in `eval_set`.
            feature_weights: The parameter of that name, for older code.

        Returns:
            The estimator itself.
        """
        evals = evaluation_rows(
            eval_set,
            sample_weight_eval_set=sample_weight_eval_set,
            base_margin_eval_set=base_margin_eval_set,
        )
        rows = Rows(X, y, sample_weight, base_margin)
        return self._fit(rows, evals, verbose, xgb_model, feature_weights)

    @collective_call("fit")
    def _fit(
        self,
        rows: Rows,
        evals: list[Rows],
        verbose: bool | int | None,
        xgb_model: "Booster | XGBModel | ModelSource | None",
        feature_weights: Any,
    ) -> Self:
        if rows.label is None:
            raise HornbeamError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        if feature_weights is None:
            feature_weights = self.feature_weights
        elif self.feature_weights is not None:
            raise HornbeamError("Give feature_weights to the constructor or to fit, not to both.")
        start = xgb_model.get_booster() if isinstance(xgb_model, XGBModel) else xgb_model
        if start is not None and not isinstance(start, Booster):
            start = Booster(model_file=start)
        metrics = Metrics.of(self.eval_metric)
        params = self.get_xgb_params() | {"eval_metric": metrics.names or None}
        offset = offset_schema(params.pop("offset", None), params.pop("exposure", None))
        schema = Schema() if start is None else schema_of(start)
        if not offset.offset and rows.base_margin is None:  # A continued model keeps its own.
            offset = Schema(offset=schema.offset, is_exposure=schema.is_exposure)
        fraction = params.pop("validation_fraction", None)
        options = PhysicsOptions.take_from(params)
        if fraction is not None or any(options):
            current_cluster().refuse([*options.in_use, "validation_fraction"][0])
        # A set that is the training set shares its matrix, and so its margins.
        is_altered = fraction is not None or params.get("class_weight") is not None or any(options)
        others = {at for at, each in enumerate(evals) if is_altered or not each.is_same(rows)}
        others = current_cluster().combine(others, operator.or_)  # It must be so on every rank.
        sets = [self._matrix_arguments(each, offset) for each in (rows, *evals)]
        variable = options.flat_column(
            frame_of(sets[0].data) if options.flat_in else None, self.missing
        )
        sets = [without_column(each, options.flat_in) for each in sets]
        log: dict[str, dict[str, list[float]]] = {}
        with config_context(verbosity=self.verbosity):
            sets, classes = self._encode_targets(sets, params, start)
            if schema.missing is not None and (self.missing is None or math.isnan(self.missing)):
                warn(
                    f"xgb_model was trained with missing={schema.missing:g}, which is a number "
                    f"from here on. To keep it, give the estimator missing={schema.missing:g}."
                )
            schema = replace(schema, classes=classes, missing=self.missing)
            schema = replace(schema, offset=offset.offset, is_exposure=offset.is_exposure)
            if schema.is_exposure:
                require_log_link(str(params.get("objective") or "reg:squarederror"), "exposure")
            schema = options.noted_in(schema)
            is_whole = start is None and fraction is None and not any(options)
            dtrain = self._training_matrix(sets[0], params, feature_weights, is_whole)
            _require_same_reading(schema)
            matrices = [
                self._matrix(each) if at in others else dtrain for at, each in enumerate(sets[1:])
            ]
            if fraction is not None:
                kept, held = self._split_rows(dtrain, fraction, params)
                matrices.append(slice_rows(dtrain, held))
                dtrain, variable = (
                    slice_rows(dtrain, kept),
                    None if variable is None else variable[kept],
                )
                verbose = False if verbose is True and not evals else verbose
            objective = as_objective(self.objective)
            if any(options):
                if objective and variable is not None:
                    raise HornbeamError("flat_in does not go with a custom objective.")
                has_classes = self._get_type() == "classifier"
                objective = options.prepare(dtrain, variable, params, has_classes) or objective
            booster = self._train(
                params,
                dtrain,
                self.get_num_boosting_rounds(),
                evals=[(matrix, f"validation_{index}") for index, matrix in enumerate(matrices)],
                obj=objective,
                maximize=metrics.maximize(),
                early_stopping_rounds=self.early_stopping_rounds,
                evals_result=log,
                verbose_eval=verbose,
                xgb_model=start,
                callbacks=[SchemaRecorder(schema), *(self.callbacks or ())],
                custom_metric=metrics.custom(self._as_metric),
            )
        fitted = self._with_model(booster, schema)
        if log:
            fitted.evals_result_ = log
        self._replace_state(fitted)
        return self

    def _matrix_arguments(self, rows: Rows, schema: Schema) -> Rows:
        """The rows as a matrix takes them: with dense labels, and offsets as base margins."""
        if self.negative_weights is None:
            refuse_negative_weights(rows.weight, "sample_weight")
        return with_offset(replace(rows, label=in_memory(rows.label)), schema)

    def _train(self, *arguments: Any, **options: Any) -> Booster:
        # MLflow replaces this name in the public module, to log each fit.
        booster: Booster = sys.modules["hornbeam.sklearn"].train(*arguments, **options)
        return booster

    def _split_rows(
        self, matrix: DMatrix, fraction: Any, params: dict[str, Any]
    ) -> tuple[I64, I64]:
        seed = params["random_state"] if params.get("seed") is None else params["seed"]
        parts = split_rows(matrix, fraction, seed, stratified=self._get_type() == "classifier")
        if not (self.early_stopping_rounds or self.callbacks):
            warn(
                "Without early_stopping_rounds, validation_fraction only takes rows from training."
            )
        return parts

    def _encode_targets(
        self, sets: list[Rows], params: dict[str, Any], start: Booster | None
    ) -> tuple[list[Rows], Labels | None]:
        """Encode the labels and set the objective in `params`. Return any class labels too."""
        if callable(self.objective):
            params["objective"] = "reg:squarederror"  # Its predictions are the margins.
        return sets, None

    def _as_metric(self, function: Function) -> OneMetric:
        return as_metric(function)

    def _training_matrix(
        self, rows: Rows, params: dict[str, Any], feature_weights: Any, is_whole: bool
    ) -> DMatrix:
        """The training matrix. It keeps only the bins for a new model that learns from all rows."""
        if (
            is_whole
            and not params.get("zero_as_missing")
            and params["tree_method"] in (None, "auto", "hist")
            and params["booster"] != "gblinear"
            and params.get("updater") is None
        ):
            return self._matrix(
                rows, QuantileDMatrix, feature_weights=feature_weights, max_bin=self.max_bin
            )
        return self._matrix(rows, feature_weights=feature_weights)


def _require_same_reading(schema: Schema) -> None:
    """Raise unless all ranks read rows alike, since the one model records how."""
    missing = None if schema.missing is None or math.isnan(schema.missing) else schema.missing
    columns = {"offset": [], "exposure": [], schema.offset_role: schema.offset}
    current_cluster().require_same("their parameters", {"missing": missing} | columns)
