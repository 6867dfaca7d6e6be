"""An estimator's parameters: holding them for scikit-learn, and handing them to the booster."""

import functools
import inspect
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator

from hornbeam._api.estimators.functions import Function, SklObjective
from hornbeam._api.positional import also_by_position
from hornbeam.callback import TrainingCallback

DEFAULT_N_ESTIMATORS = 100

Class = TypeVar("Class", bound=type)


def _parameters_of(cls: type) -> dict[str, inspect.Parameter]:
    """What a class's `__init__` names, and what its `**kwargs` hands on to the bases."""
    found: dict[str, inspect.Parameter] = {}
    for base in cls.__mro__:
        if "__init__" in vars(base) and base is not object:
            _, *own = inspect.signature(vars(base)["__init__"]).parameters.values()
            named = [p for p in own if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
            found |= {each.name: each for each in named if each.name not in found}
            if base is Parameters or all(each.kind is not each.VAR_KEYWORD for each in own):
                break
    return found


def showing_inherited(cls: Class) -> Class:
    """List the bases' parameters in the signature, from which `repr` and `help` take defaults."""
    init = inspect.getattr_static(cls, "__init__")
    signature = inspect.signature(init)
    this, *_, kwargs = signature.parameters.values()

    @functools.wraps(init)
    def own(self: object, **given: Any) -> None:
        init(self, **given)

    listed = [this, *_parameters_of(cls).values(), kwargs]
    vars(own)["__signature__"] = signature.replace(parameters=listed)
    type.__setattr__(cls, "__init__", also_by_position(own))
    return cls


class Parameters(BaseEstimator):  # type: ignore[misc]
    """As scikit-learn requires, values are kept as given and checked only by `fit`."""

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
        if kwargs:
            self.kwargs = kwargs

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle from before a parameter existed gets that parameter's default."""
        super().__setstate__({name: row.default for name, row in _COMMON.items()} | state)

    @classmethod
    def _get_param_names(cls) -> list[str]:
        return sorted(_parameters_of(cls))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Every parameter, with those that were given as `**kwargs`."""
        return {**super().get_params(deep), **getattr(self, "kwargs", {})}

    def set_params(self, **params: Any) -> Self:
        """Set parameters for the next `fit`. Other names than the constructor's join `kwargs`."""
        named = _COMMON.keys() | self._get_param_names()
        for name, value in params.items():
            if name in named:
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
        """The parameters as `train` takes them. A random generator gives up one seed a call."""
        given = {name: getattr(self, name) for name in _COMMON} | self.get_params(deep=False)
        own = self._wrapper_params()
        params = {
            name: value for name, value in given.items() if name not in own and not callable(value)
        }
        limit = np.iinfo(np.int32).max
        if isinstance(self.random_state, np.random.RandomState):
            params["random_state"] = int(self.random_state.randint(limit))
        elif isinstance(self.random_state, np.random.Generator):
            params["random_state"] = int(self.random_state.integers(limit))
        return params

    def get_num_boosting_rounds(self) -> int:
        """How many rounds `fit` asks for."""
        return DEFAULT_N_ESTIMATORS if self.n_estimators is None else self.n_estimators


_COMMON = _parameters_of(Parameters)
