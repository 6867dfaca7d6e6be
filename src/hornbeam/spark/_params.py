"""The Spark `Param`s that an estimator and its model share."""

from typing import Any, ClassVar, Self

import numpy as np
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import (
    HasFeaturesCol,
    HasLabelCol,
    HasPredictionCol,
    HasValidationIndicatorCol,
    HasWeightCol,
)

from hornbeam._api.estimators.parameters import DEFAULT_N_ESTIMATORS, constructor_parameters
from hornbeam._api.physics_options import PhysicsOptions
from hornbeam._engine import ROWS_BY_NAME, HornbeamError, HornbeamTypeError
from hornbeam.collective import Config
from hornbeam.sklearn import XGBModel

_SPARK_NAMES = {
    "features_col": "featuresCol",
    "label_col": "labelCol",
    "prediction_col": "predictionCol",
    "probability_col": "probabilityCol",
    "raw_prediction_col": "rawPredictionCol",
    "validation_indicator_col": "validationIndicatorCol",
    "weight_col": "weightCol",
}

# What the estimators in memory or `train` take and these do not, by what to do instead.
_REFUSALS = {
    "Set spark.task.cpus, which is each worker's number of threads.": ("n_jobs", "nthread"),
    "Use weight_col.": ("sample_weight", "sample_weight_eval_set"),
    "Use base_margin_col.": ("base_margin", "base_margin_eval_set", "offset", "exposure"),
    "Use validation_indicator_col.": ("eval_set", "evals", "validation_fraction"),
    "Use SparkXGBRanker with qid_col.": ("group", "qid", "eval_group", "eval_qid", "qid_col"),
    "Read the model's training_summary.": ("evals_result",),
    "Use n_estimators.": ("num_boost_round",),
    "Use verbose.": ("verbose_eval",),
    "A classifier's raw_prediction_col holds its margins.": ("output_margin",),
    "A list in features_col is always matched by name.": ("validate_features",),
    "It is for SparkXGBClassifier.": ("probabilityCol", "rawPredictionCol", "class_weight"),
    "It needs all of the rows in memory.": PhysicsOptions._fields,
    "Give each parameter as a keyword.": ("arbitrary_params_dict",),
}
_REMEDIES = {name: remedy for remedy, names in _REFUSALS.items() for name in names}


def _plain(value: Any) -> Any:
    """The value with Python's types in place of NumPy's, which Spark cannot save."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, dict):
        return {_plain(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value


def _config(value: Any) -> Config:
    if not isinstance(value, Config):
        raise HornbeamTypeError(f"It must be a hornbeam.collective.Config, not {value!r}.")
    return value


def _device(value: Any) -> str:
    if value not in ("cpu", "cuda", "gpu"):
        raise HornbeamError(
            f"device must be 'cpu', 'cuda' or 'gpu', not {value!r}. Spark gives each task its GPU."
        )
    return str(value)


def declare(name: str, doc: str, convert: Any = _plain) -> Any:
    """A `Param` for a class's body. Spark gives each instance a copy."""
    return Param(Params._dummy(), name, doc, convert)


class SharedParams(
    HasFeaturesCol,  # type: ignore[misc]
    HasLabelCol,  # type: ignore[misc]
    HasPredictionCol,  # type: ignore[misc]
    HasValidationIndicatorCol,  # type: ignore[misc]
    HasWeightCol,  # type: ignore[misc]
):
    """Spark's own parameters, and one for each parameter of the class's estimator in memory."""

    _local: ClassVar[type[XGBModel]]

    features_cols = declare(
        "features_cols", "The feature columns, in place of a vector.", TypeConverters.toListString
    )
    feature_names = declare("feature_names", "A name for each feature.")
    base_margin_col = declare(
        "base_margin_col", "The column of base margins.", TypeConverters.toString
    )
    pred_contrib_col = declare(
        "pred_contrib_col", "The output column of SHAP values.", TypeConverters.toString
    )
    enable_sparse_data_optim = declare(
        "enable_sparse_data_optim", "Whether vectors are kept sparse.", TypeConverters.toBoolean
    )
    num_workers = declare("num_workers", "The number of tasks that train.", TypeConverters.toInt)
    device = declare("device", "Where tasks train and predict: cpu, cuda or gpu.", _device)
    force_repartition = declare(
        "force_repartition", "Whether rows are always shared out anew.", TypeConverters.toBoolean
    )
    repartition_random_shuffle = declare(
        "repartition_random_shuffle",
        "Whether rows that are shared out anew take a random order.",
        TypeConverters.toBoolean,
    )
    launch_tracker_on_driver = declare(
        "launch_tracker_on_driver", "Whether workers meet at the driver.", TypeConverters.toBoolean
    )
    coll_cfg = declare("coll_cfg", "The ports and timeouts of the workers' connections.", _config)
    checkpoint_dir = declare("checkpoint_dir", "A folder that every executor has mounted.", str)
    checkpoint_interval = declare(
        "checkpoint_interval", "The rounds from one checkpoint to the next.", TypeConverters.toInt
    )
    xgb_model = declare("xgb_model", "A model, a copy of which is continued.")
    verbose = declare("verbose", "Whether the first worker logs scores, or every how many rounds.")
    iteration_range = declare("iteration_range", "The rounds to predict with.")
    arbitrary_params_dict = declare("arbitrary_params_dict", "The keywords that are no Param.")

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "_local" not in vars(cls):
            return
        for name in cls._local_defaults().keys() - dir(cls):
            row = ROWS_BY_NAME.get(name)
            setattr(cls, name, declare(name, row.doc if row else f"As for {cls._local.__name__}."))

    @classmethod
    def _local_defaults(cls) -> dict[str, Any]:
        """The parameters of the estimator in memory that apply on Spark."""
        return {
            name: parameter.default
            for name, parameter in constructor_parameters(cls._local).items()
            if name not in _REMEDIES or name == "class_weight"
        }

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(**self._local_defaults())
        self._setDefault(
            arbitrary_params_dict={},
            device="cpu",
            enable_sparse_data_optim=False,
            feature_names=None,
            features_cols=[],
            force_repartition=False,
            iteration_range=None,
            n_estimators=DEFAULT_N_ESTIMATORS,
            num_workers=1,
            repartition_random_shuffle=False,
            verbose=True,
            xgb_model=None,
        )

    def _value(self, name: str) -> Any:
        """A parameter's value, or None if it has none or this class lacks it."""
        return self.getOrDefault(name) if self.hasParam(name) and self.isDefined(name) else None

    def setParams(self, **kwargs: Any) -> Self:
        """Set parameters by the names that the estimator's constructor takes.

        Args:
            **kwargs: The values. None puts a parameter back to its default.

        Returns:
            The estimator or the model itself.
        """
        for given, value in kwargs.items():
            name = _SPARK_NAMES.get(given, given)
            if name == "featuresCol":
                self._set(features_cols=[])
                self.clear(self.featuresCol)
                name = "features_cols" if isinstance(value, list | tuple) else name
                if name == "features_cols" and not value:
                    raise HornbeamError("features_col is an empty list: name at least one column.")
            if self.hasParam(name) and name != "arbitrary_params_dict":
                if value is None:
                    self.clear(self.getParam(name))
                else:
                    self._set(**{name: value})
            elif name not in _REMEDIES:
                others = self._value("arbitrary_params_dict") | {name: value}
                if value is None:
                    del others[name]
                self._set(arbitrary_params_dict=others)
            elif value is not None:
                raise HornbeamError(
                    f"{type(self).__name__} does not take {given}. {_REMEDIES[name]}"
                )
        return self

    def set_device(self, value: str) -> Self:
        """Set where the tasks train and predict.

        Args:
            value: `"cpu"`, or `"cuda"` or `"gpu"` for the GPU that Spark gives each task.

        Returns:
            The estimator or the model itself.
        """
        return self.setParams(device=value)

    def set_coll_cfg(self, value: Config) -> Self:
        """Set the ports and timeouts of the workers' connections.

        Args:
            value: A `hornbeam.collective.Config`.

        Returns:
            The estimator or the model itself.
        """
        return self.setParams(coll_cfg=value)
