"""An estimator's parameters: holding them for scikit-learn, and handing them to the booster."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator

from hornbeam._api.estimators.documenting import complete_docstring
from hornbeam._api.estimators.functions import Function, SklObjective
from hornbeam._api.positional import also_by_position
from hornbeam.callback import TrainingCallback

DEFAULT_N_ESTIMATORS = 100

# The keywords that XGBoost's estimators lack. `get_params` lists one only while it is set, so that
# the parameters of an estimator that uses none can be handed to XGBoost's.
OWN_OPTIONS = (
    "class_weight",
    "offset",
    "exposure",
    "validation_fraction",
    "min_samples_leaf",
    "extra_trees",
    "cat_smooth",
    "zero_as_missing",
    "time_limit",
    "packed_sums",
    "negative_weights",
    "normalize_weights",
    "flat_in",
    "flatness",
)

Class = TypeVar("Class", bound=type)


@functools.lru_cache  # `get_params` would otherwise spend most of its time here.
def _declared_parameters(init: Callable[..., None]) -> list[inspect.Parameter]:
    """The parameters after `self`, as the source declares them."""
    return list(inspect.signature(inspect.unwrap(init)).parameters.values())[1:]


def constructor_parameters(cls: type) -> dict[str, inspect.Parameter]:
    """The parameters that a class's `__init__` names, and those that it hands on to its bases."""
    found: dict[str, inspect.Parameter] = {}
    for base in cls.__mro__:
        if "__init__" not in vars(base) or base is object:
            continue
        declared = _declared_parameters(vars(base)["__init__"])
        for each in declared:
            if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
                found.setdefault(each.name, each)
        if base is Parameters or all(each.kind is not each.VAR_KEYWORD for each in declared):
            break
    # Our own options come last, so that the others keep their positions.
    return dict(sorted(found.items(), key=lambda item: item[0] in OWN_OPTIONS))


def with_all_parameters(cls: Class) -> Class:
    """Class decorator: list the inherited parameters in the signature and in the docstring.

    Editors read the same from the stubs that `make docs` writes.
    """
    init = inspect.getattr_static(cls, "__init__")
    signature = inspect.signature(init)
    this, *_, kwargs = signature.parameters.values()
    parameters = constructor_parameters(cls)

    @functools.wraps(init)
    def full_init(self: object, **given: Any) -> None:
        init(self, **given)

    listed = [this, *parameters.values(), kwargs]
    vars(full_init)["__signature__"] = signature.replace(parameters=listed)
    type.__setattr__(cls, "__init__", also_by_position(full_init))
    complete_docstring(cls, parameters)
    return cls


class Parameters(BaseEstimator):  # type: ignore[misc]
    """The constructor that all estimators share, and the methods that get and set its parameters.

    As scikit-learn requires, values are kept as given and checked only by `fit`.
    """

    offset: str | Sequence[str] | None = None
    exposure: str | None = None
    validation_fraction: float | None = None
    min_samples_leaf: int | None = None
    extra_trees: bool | None = None
    cat_smooth: float | None = None
    zero_as_missing: bool | None = None
    time_limit: float | None = None
    packed_sums: bool | None = None
    negative_weights: str | None = None
    normalize_weights: bool | None = None

    @also_by_position
    def __init__(
        self,
        *,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        max_bin: int | None = None,
        grow_policy: str | None = None,
        learning_rate: float | None = None,
        n_estimators: int | None = None,
        verbosity: int | None = None,
        objective: SklObjective = None,
        booster: str | None = None,
        tree_method: str | None = None,
        n_jobs: int | None = None,
        gamma: float | None = None,
        min_child_weight: float | None = None,
        max_delta_step: float | None = None,
        subsample: float | None = None,
        sampling_method: str | None = None,
        colsample_bytree: float | None = None,
        colsample_bylevel: float | None = None,
        colsample_bynode: float | None = None,
        reg_alpha: float | None = None,
        reg_lambda: float | None = None,
        scale_pos_weight: float | None = None,
        base_score: float | Sequence[float] | None = None,
        random_state: np.random.RandomState | np.random.Generator | int | None = None,
        missing: float = np.nan,
        num_parallel_tree: int | None = None,
        monotone_constraints: Mapping[str, int] | Sequence[int] | str | None = None,
        interaction_constraints: Sequence[Sequence[str | int]] | str | None = None,
        importance_type: str | None = None,
        device: str | None = None,
        validate_parameters: bool | None = None,
        enable_categorical: bool = True,
        feature_types: Sequence[str] | None = None,
        feature_weights: Any = None,
        max_cat_to_onehot: int | None = None,
        max_cat_threshold: int | None = None,
        multi_strategy: str | None = None,
        eval_metric: str | Function | Sequence[str | Function] | None = None,
        early_stopping_rounds: int | None = None,
        callbacks: Sequence[TrainingCallback] | None = None,
        offset: str | Sequence[str] | None = None,
        exposure: str | None = None,
        validation_fraction: float | None = None,
        min_samples_leaf: int | None = None,
        extra_trees: bool | None = None,
        cat_smooth: float | None = None,
        zero_as_missing: bool | None = None,
        time_limit: float | None = None,
        packed_sums: bool | None = None,
        negative_weights: str | None = None,
        normalize_weights: bool | None = None,
        **kwargs: Any,
    ) -> None:
        self.max_depth = max_depth
        self.max_leaves = max_leaves
        self.max_bin = max_bin
        self.grow_policy = grow_policy
        self.learning_rate = learning_rate
        self.n_estimators = n_estimators
        self.verbosity = verbosity
        self.objective = objective
        self.booster = booster
        self.tree_method = tree_method
        self.n_jobs = n_jobs
        self.gamma = gamma
        self.min_child_weight = min_child_weight
        self.max_delta_step = max_delta_step
        self.subsample = subsample
        self.sampling_method = sampling_method
        self.colsample_bytree = colsample_bytree
        self.colsample_bylevel = colsample_bylevel
        self.colsample_bynode = colsample_bynode
        self.reg_alpha = reg_alpha
        self.reg_lambda = reg_lambda
        self.scale_pos_weight = scale_pos_weight
        self.base_score = base_score
        self.random_state = random_state
        self.missing = missing
        self.num_parallel_tree = num_parallel_tree
        self.monotone_constraints = monotone_constraints
        self.interaction_constraints = interaction_constraints
        self.importance_type = importance_type
        self.device = device
        self.validate_parameters = validate_parameters
        self.enable_categorical = enable_categorical
        self.feature_types = feature_types
        self.feature_weights = feature_weights
        self.max_cat_to_onehot = max_cat_to_onehot
        self.max_cat_threshold = max_cat_threshold
        self.multi_strategy = multi_strategy
        self.eval_metric = eval_metric
        self.early_stopping_rounds = early_stopping_rounds
        self.callbacks = callbacks
        self._store_options(
            offset=offset,
            exposure=exposure,
            validation_fraction=validation_fraction,
            min_samples_leaf=min_samples_leaf,
            extra_trees=extra_trees,
            cat_smooth=cat_smooth,
            zero_as_missing=zero_as_missing,
            time_limit=time_limit,
            packed_sums=packed_sums,
            negative_weights=negative_weights,
            normalize_weights=normalize_weights,
        )
        if kwargs:
            self.kwargs = kwargs

    @classmethod
    def _own_options(cls) -> list[str]:
        """Those of `OWN_OPTIONS` that this kind of estimator has."""
        return [name for name in OWN_OPTIONS if hasattr(cls, name)]

    def _store_options(self, **options: Any) -> None:
        """Store those that are given. A subclass may have stored one of the others already."""
        for name, value in options.items():
            if value is not None:
                setattr(self, name, value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickle, which may come from XGBoost or from an earlier release."""
        defaults = {name: each.default for name, each in _XGBOOST_PARAMETERS.items()}
        super().__setstate__(defaults | state)
        # Release 0.1 kept our own options in `kwargs`.
        if "kwargs" in state:
            options, given = self._own_options(), state["kwargs"].items()
            self._store_options(**{name: value for name, value in given if name in options})
            self.kwargs = {name: value for name, value in given if name not in options}

    @classmethod
    def _get_param_names(cls) -> list[str]:
        return sorted(constructor_parameters(cls))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the estimator's parameters.

        Args:
            deep: Whether to add the parameters of any parameter that is itself an estimator.

        Returns:
            XGBoost's parameters, those of hornbeam's own options that are set, and any that were
            given as `**kwargs`, by name.
        """
        params: dict[str, Any] = super().get_params(deep)
        declared = constructor_parameters(type(self))
        for name in declared.keys() & OWN_OPTIONS:
            if params[name] is None and declared[name].default is None:
                del params[name]
        return params | getattr(self, "kwargs", {})

    def set_params(self, **params: Any) -> Self:
        """Set parameters for the next `fit`.

        Args:
            **params: Values by name. A name that the constructor lacks joins its `**kwargs`.

        Returns:
            The estimator itself.
        """
        declared = {*_XGBOOST_PARAMETERS, *self._own_options(), *self._get_param_names()}
        for name, value in params.items():
            if name in declared:
                setattr(self, name, value)
            else:
                self.kwargs = {**getattr(self, "kwargs", {}), name: value}
        return self

    def _wrapper_params(self) -> set[str]:
        """The parameters that are the estimator's own, and mean nothing to a booster."""
        return {
            "callbacks",
            "early_stopping_rounds",
            "enable_categorical",
            "feature_types",
            "feature_weights",
            "importance_type",
            "missing",
            "n_estimators",
        }

    def get_xgb_params(self) -> dict[str, Any]:
        """The parameters as `train` takes them. Each call draws a new seed from a generator."""
        # A subclass's constructor may set parameters that it does not take.
        given = {name: getattr(self, name) for name in _XGBOOST_PARAMETERS}
        given |= {
            name: getattr(self, name)
            for name in self._own_options()
            if getattr(self, name) is not None
        }
        given |= self.get_params(deep=False)
        excluded = self._wrapper_params()
        params = {
            name: value
            for name, value in given.items()
            if name not in excluded and not callable(value)
        }
        limit = np.iinfo(np.int32).max
        if isinstance(self.random_state, np.random.RandomState):
            params["random_state"] = int(self.random_state.randint(limit))
        elif isinstance(self.random_state, np.random.Generator):
            params["random_state"] = int(self.random_state.integers(limit))
        return params

    def get_num_boosting_rounds(self) -> int:
        """The number of rounds that `fit` asks for: `n_estimators`, or else 100."""
        return DEFAULT_N_ESTIMATORS if self.n_estimators is None else self.n_estimators


_XGBOOST_PARAMETERS = {
    name: each
    for name, each in constructor_parameters(Parameters).items()
    if name not in OWN_OPTIONS
}
