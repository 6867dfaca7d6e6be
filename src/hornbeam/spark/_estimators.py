"""The estimators: from Spark's parameters and a frame to a training job."""

import uuid
from typing import Any, ClassVar

from pyspark.ml import Estimator
from pyspark.ml.param import TypeConverters
from pyspark.ml.param.shared import HasProbabilityCol, HasRawPredictionCol
from pyspark.sql import DataFrame, is_remote

from hornbeam._api.estimators.functions import Metrics
from hornbeam._api.estimators.parameters import with_all_parameters
from hornbeam._engine import HornbeamError, HornbeamTypeError, holding_warnings
from hornbeam.collective import Config
from hornbeam.core import Booster
from hornbeam.sklearn import XGBClassifier, XGBModel, XGBRanker, XGBRegressor
from hornbeam.spark import _columns
from hornbeam.spark._batches import FeatureLayout
from hornbeam.spark._job import Placement, train_on_spark
from hornbeam.spark._models import (
    SparkModel,
    SparkXGBClassifierModel,
    SparkXGBRankerModel,
    SparkXGBRegressorModel,
    XGBoostTrainingSummary,
)
from hornbeam.spark._params import declare
from hornbeam.spark._storage import Persistent
from hornbeam.spark._task import TrainingPlan

_TRAIN_OPTIONS = ("obj", "custom_metric", "maximize")  # XGBoost hands these keywords to `train`.


@with_all_parameters
class SparkEstimator(Estimator, Persistent):  # type: ignore[misc]
    """The base class of the estimators.

    Args:
        features_col: The name of a column of vectors or of arrays. Or a list of names, of columns
            that hold numbers, booleans, text, dates or times.
        label_col: The name of the target's column.
        prediction_col: The name of the column of predictions that `transform` adds.
        pred_contrib_col: The name of a column of SHAP values for it to add. Default: none.
        validation_indicator_col: The name of a boolean column. Rows where it is true are not
            trained on, but scored after each round. Default: none.
        weight_col: The name of a column of weights. Default: all are 1.
        base_margin_col: The name of a column that each row's trees add to, in place of the
            intercept. `transform` needs it too. Default: none.
        num_workers: The number of tasks that train together, each with `spark.task.cpus` threads.
        device: `"cuda"` or `"gpu"` for the GPU that Spark gives each task. Default: the CPU.
        force_repartition: Whether to share out the rows evenly even if the frame has a partition
            for each worker already.
        repartition_random_shuffle: Whether rows that are shared out take a random order, in place
            of their own.
        enable_sparse_data_optim: Whether to keep vectors sparse. It needs `missing=0`.
        launch_tracker_on_driver: Whether the workers find each other through the driver, in place
            of the first of them. Default: only if `coll_cfg` has a `tracker_host_ip`.
        coll_cfg: A `hornbeam.collective.Config` with the ports and timeouts of the workers'
            connections. Default: any free ports.
        checkpoint_dir: A folder for checkpoints that every executor has mounted. Not in XGBoost.
            Default: each executor keeps its own.
        checkpoint_interval: The rounds from one checkpoint to the next. Not in XGBoost. Default:
            as often as takes 1% of the time, and at most every 2 seconds.
        **kwargs: The parameters of the estimator in memory and of `train`, such as `max_depth`.
            One that cannot apply on Spark is an error, which says what to use in its place.

    Attributes:
        params: Spark's `Param` for each parameter. Each is an attribute too, such as `max_depth`.
    """

    _model: ClassVar[type[SparkModel]]

    def __init__(
        self,
        *,
        features_col: str | list[str] = "features",
        label_col: str = "label",
        prediction_col: str = "prediction",
        pred_contrib_col: str | None = None,
        validation_indicator_col: str | None = None,
        weight_col: str | None = None,
        base_margin_col: str | None = None,
        num_workers: int = 1,
        device: str | None = None,
        force_repartition: bool = False,
        repartition_random_shuffle: bool = False,
        enable_sparse_data_optim: bool = False,
        launch_tracker_on_driver: bool | None = None,
        coll_cfg: Config | None = None,
        checkpoint_dir: str | None = None,
        checkpoint_interval: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__()
        self.setParams(
            features_col=features_col,
            label_col=label_col,
            prediction_col=prediction_col,
            pred_contrib_col=pred_contrib_col,
            validation_indicator_col=validation_indicator_col,
            weight_col=weight_col,
            base_margin_col=base_margin_col,
            num_workers=num_workers,
            device=device,
            force_repartition=force_repartition,
            repartition_random_shuffle=repartition_random_shuffle,
            enable_sparse_data_optim=enable_sparse_data_optim,
            launch_tracker_on_driver=launch_tracker_on_driver,
            coll_cfg=coll_cfg,
            checkpoint_dir=checkpoint_dir,
            checkpoint_interval=checkpoint_interval,
        )
        self.setParams(**kwargs)

    def _fit(self, dataset: DataFrame) -> SparkModel:
        self._check_params()
        frame, layout = self._training_frame(dataset)
        outcome = train_on_spark(frame, self._plan(layout), self._placement(dataset))
        assert outcome.booster is not None
        assert outcome.history is not None
        outcome.booster.set_param({"nthread": 0, "device": "cpu"})  # Those were the task's.
        model = self._model(None, XGBoostTrainingSummary.from_metrics(outcome.history))
        model._booster = outcome.booster
        self._copyValues(model._resetUid(self.uid))
        return model

    def _check_params(self) -> None:
        for name in ("num_workers", "checkpoint_interval"):
            if (count := self._value(name)) is not None and count < 1:
                raise HornbeamError(f"{name} must be 1 or more, not {count}.")
        if self._value("features_cols") and self.getFeaturesCol() != "features":
            raise HornbeamError(
                f"featuresCol is {self.getFeaturesCol()!r}, but the features are a list of "
                "columns. To search over lists, vary the Param features_cols."
            )
        if self._value("early_stopping_rounds") and not self._value("validationIndicatorCol"):
            raise HornbeamError("early_stopping_rounds needs validation_indicator_col.")
        if ":/" in (folder := self._value("checkpoint_dir") or ""):
            raise HornbeamError(
                f"checkpoint_dir must be a folder that the executors have mounted, not {folder!r}."
            )
        start = self._value("xgb_model")
        if not (start is None or isinstance(start, Booster)):
            raise HornbeamTypeError(
                f"xgb_model must be a Booster, as get_booster returns, not {type(start).__name__}."
            )

    def _label_column(self, dataset: DataFrame) -> Any:
        return _columns.number_column(dataset, self._value("labelCol"), "label_col")

    def _training_frame(self, dataset: DataFrame) -> tuple[DataFrame, FeatureLayout]:
        """Only the columns that training reads, under the names that the tasks know."""
        features, layout = _columns.feature_column(
            dataset,
            self._value("features_cols") or self._value("featuresCol"),
            self._value("missing"),
            self._value("enable_sparse_data_optim"),
        )
        columns = {"features": features, "label": self._label_column(dataset)}
        if name := self._value("weightCol"):
            columns["weight"] = _columns.number_column(dataset, name, "weight_col")
        if name := self._value("base_margin_col"):
            columns["base_margin"] = _columns.number_column(dataset, name, "base_margin_col")
        if name := self._value("qid_col"):
            columns["qid"] = _columns.identifier_column(dataset, name, "qid_col")
        if name := self._value("validationIndicatorCol"):
            flags = _columns.flag_column(dataset, name, "validation_indicator_col")
            columns["is_validation"] = flags
        return dataset.select(*(column.alias(name) for name, column in columns.items())), layout

    def _checked_for_workers(self, params: dict[str, Any]) -> dict[str, Any]:
        """The parameters, with one seed for all workers. A bad one fails before any job runs."""
        for_booster = self._local(**params).get_xgb_params()
        for_booster.pop("eval_metric", None)  # It may list functions.
        with holding_warnings():  # The workers issue the same ones.
            checked = Booster(for_booster)._learner.params
        if checked.is_linear or checked.tree_method == "exact":
            what = "gblinear" if checked.is_linear else "tree_method='exact'"
            raise HornbeamError(f"{what} needs all of the rows in memory, so not on Spark.")
        return params | {"random_state": for_booster["random_state"]}

    def _plan(self, layout: FeatureLayout) -> TrainingPlan:
        params = {name: self._value(name) for name in self._local_defaults()}
        if params["objective"] is None:  # As in a classifier that XGBoost saved.
            del params["objective"]
        params |= self._value("arbitrary_params_dict")
        options = {name: params.pop(name) for name in _TRAIN_OPTIONS if name in params}
        if "obj" in options and callable(params.get("objective")):
            raise HornbeamError("Give a function as objective or as obj, not as both.")
        if "custom_metric" in options and Metrics.of(params["eval_metric"]).functions:
            raise HornbeamError("Give functions in eval_metric or as custom_metric, not as both.")
        return TrainingPlan(
            fit_id=uuid.uuid4().hex,
            estimator=self._local,
            params=self._checked_for_workers(params),
            train_options=options,
            layout=layout,
            feature_names=self._value("feature_names"),
            has_validation=bool(self._value("validationIndicatorCol")),
            start=self._value("xgb_model"),
            verbose=self._value("verbose"),
            checkpoint_dir=self._value("checkpoint_dir"),
            checkpoint_interval=self._value("checkpoint_interval"),
            config=self._value("coll_cfg") or Config(),
            driver_trackers={},
        )

    def _placement(self, dataset: DataFrame) -> Placement:
        host = (self._value("coll_cfg") or Config()).tracker_host_ip
        is_on_driver = self._value("launch_tracker_on_driver")
        if host and is_on_driver is False:
            raise HornbeamError(
                "tracker_host_ip is an address of the driver, so it needs launch_tracker_on_driver."
            )
        if is_on_driver and not host:
            if is_remote():
                raise HornbeamError(
                    "Under Spark Connect, launch_tracker_on_driver needs a tracker_host_ip in "
                    "coll_cfg: an address of this machine that the executors can reach."
                )
            host = dataset.sparkSession.conf.get("spark.driver.host")
        return Placement(
            workers=self._value("num_workers"),
            always_shuffles=self._value("force_repartition"),
            is_random=self._value("repartition_random_shuffle"),
            tracker_host=host,
        )


@with_all_parameters
class SparkXGBRegressor(SparkEstimator):
    """`XGBRegressor` as a Spark ML estimator, whose `fit` returns a `SparkXGBRegressorModel`.

    It also takes the parameters of `XGBRegressor`, such as `n_estimators` and `callbacks`, and
    `feature_names`, `xgb_model`, `verbose` and `iteration_range`. A label may be an array, with
    a value for each output.

    Examples:
        >>> from pyspark.ml.tuning import ParamGridBuilder
        >>> from hornbeam.spark import SparkXGBRegressor
        >>> regressor = SparkXGBRegressor(features_col=["town", "area"], label_col="price")
        >>> grid = ParamGridBuilder().addGrid(regressor.max_depth, [3, 6]).build()
        >>> [regressor.copy(each).getOrDefault("max_depth") for each in grid]
        [3, 6]
    """

    _local: ClassVar[type[XGBModel]] = XGBRegressor
    _model = SparkXGBRegressorModel


@with_all_parameters
class SparkXGBClassifier(SparkEstimator, HasProbabilityCol, HasRawPredictionCol):  # type: ignore[misc]
    """`XGBClassifier` as a Spark ML estimator, whose `fit` returns a `SparkXGBClassifierModel`.

    It also takes the parameters of `XGBClassifier`, such as `n_estimators` and `class_weight`, and
    `feature_names`, `xgb_model`, `verbose` and `iteration_range`. Labels are any numbers, booleans
    or text.

    Args:
        probability_col: The name of the column of class probabilities that `transform` adds.
        raw_prediction_col: The name of its column of margins.

    Examples:
        >>> from hornbeam.spark import SparkXGBClassifier
        >>> classifier = SparkXGBClassifier(label_col="default", num_workers=4, n_estimators=300)
        >>> classifier.getLabelCol(), classifier.getOrDefault("n_estimators")
        ('default', 300)
    """

    _local: ClassVar[type[XGBModel]] = XGBClassifier
    _model = SparkXGBClassifierModel

    def __init__(
        self,
        *,
        probability_col: str = "probability",
        raw_prediction_col: str = "rawPrediction",
        **kwargs: Any,
    ) -> None:
        super().__init__(
            probability_col=probability_col, raw_prediction_col=raw_prediction_col, **kwargs
        )

    def _label_column(self, dataset: DataFrame) -> Any:
        return _columns.identifier_column(dataset, self._value("labelCol"), "label_col")


@with_all_parameters
class SparkXGBRanker(SparkEstimator):
    """`XGBRanker` as a Spark ML estimator, whose `fit` returns a `SparkXGBRankerModel`.

    It also takes the parameters of `XGBRanker`, such as `n_estimators` and `objective`, and
    `feature_names`, `xgb_model`, `verbose` and `iteration_range`. The rows of a query may be
    anywhere in the frame, and must share one weight.

    Args:
        qid_col: The name of the column of query ids, which are numbers or text. `fit` needs it.

    Examples:
        >>> from hornbeam.spark import SparkXGBRanker
        >>> ranker = SparkXGBRanker(qid_col="search", label_col="clicks")
        >>> ranker.setParams(objective="rank:pairwise").getOrDefault("objective")
        'rank:pairwise'
    """

    _local: ClassVar[type[XGBModel]] = XGBRanker
    _model = SparkXGBRankerModel

    qid_col = declare("qid_col", "The column of query ids.", TypeConverters.toString)

    def __init__(self, *, qid_col: str | None = None, **kwargs: Any) -> None:
        super().__init__(qid_col=qid_col, **kwargs)

    def _check_params(self) -> None:
        super()._check_params()
        if not self._value("qid_col"):
            raise HornbeamError("SparkXGBRanker needs qid_col, the column of query ids.")
