"""The estimators on a cluster: those of `hornbeam.sklearn`, with Dask's matrices and training."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from distributed import Client

from hornbeam._api.class_weights import class_weighted
from hornbeam._api.estimators.inputs import Rows, with_offset
from hornbeam._api.estimators.parameters import with_all_parameters
from hornbeam._api.positional import also_by_position
from hornbeam._engine import Array, Cluster, HornbeamError, read_weights
from hornbeam._tabular.labels import Labels, encode, read_labels
from hornbeam.core import Booster, DMatrix, QuantileDMatrix
from hornbeam.dask._matrix import DaskDMatrix, DaskQuantileDMatrix
from hornbeam.dask._partitions import Partitions
from hornbeam.dask._prediction import blank_row, by_partition
from hornbeam.dask._share import Recode
from hornbeam.dask._training import scores_of, train
from hornbeam.dask._waiting import client_or_default, results_of, run_for
from hornbeam.sklearn import (
    XGBClassifier,
    XGBModel,
    XGBRanker,
    XGBRegressor,
    XGBRFClassifier,
    XGBRFRegressor,
)


class _Coded(NamedTuple):
    """Labels that the workers are to turn into the numbers of classes."""

    labels: Any
    recode: Recode


def _on_rows(
    method: Callable[..., Array], options: dict[str, Any], part: Any, margin: Any
) -> Array:
    return method(part, **options | ({} if margin is None else {"base_margin": margin}))


@with_all_parameters
class DaskScikitLearnBase(XGBModel):
    """The base class of the estimators that take Dask arrays and frames, and predict lazily.

    It trains the model that its namesake without `Dask` does. With an asynchronous client, await
    what `fit` and the methods that predict return.

    Args:
        coll_cfg: XGBoost's settings for its own connections. Not used, and warned of if given.
        validation_fraction: Must be None on a cluster. Split the data, and pass `eval_set`.
    """

    _client: Client | None = None
    _local: type[XGBModel] = XGBModel

    def __init__(self, *, coll_cfg: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.coll_cfg = coll_cfg

    @property
    def client(self) -> Client:
        """Dask's default one, unless another is set. It is not pickled or cloned."""
        return client_or_default(self._client)

    @client.setter
    def client(self, client: Client | None) -> None:
        self._client = None if client is None else client_or_default(client)

    def __getstate__(self) -> dict[str, Any]:
        return {name: item for name, item in super().__getstate__().items() if name != "_client"}

    def __await__(self) -> Generator[Any, None, Self]:
        yield from ()
        return self

    def _wrapper_params(self) -> set[str]:
        return super()._wrapper_params() | {"coll_cfg", "allow_group_split"}

    # Fitting

    def _fit(self, *arguments: Any) -> Any:
        if self.get_params(deep=False).get("validation_fraction") is not None:
            raise HornbeamError(
                "validation_fraction cannot run on a cluster. Split the data, and pass eval_set."
            )
        return run_for(self.client, partial(super()._fit, *arguments))

    def _matrix_arguments(self, rows: Rows, offset: list[str]) -> Rows:
        if not offset:
            return rows
        with_offset(replace(rows, data=getattr(rows.data, "_meta", None)), offset)  # It checks.
        if rows.base_margin is not None:
            return rows
        return replace(rows, data=rows.data.drop(columns=offset), base_margin=rows.data[offset])

    def _matrix(self, rows: Rows, kind: type[DMatrix] = DMatrix, **more: Any) -> Any:
        label, recode = rows.label if isinstance(rows.label, _Coded) else (rows.label, None)
        settings = self._matrix_settings() | more
        del settings["nthread"]
        build = DaskQuantileDMatrix if kind is QuantileDMatrix else DaskDMatrix
        matrix = build(self.client, **vars(rows) | {"label": label}, **settings)
        matrix._recode = recode
        return matrix

    def _train(self, *arguments: Any, **options: Any) -> Booster:
        log = options.pop("evals_result")
        trained = train(self.client, *arguments, **options, coll_cfg=self.coll_cfg)
        log.update(trained["history"])
        return trained["booster"]

    # Prediction

    def _twin(self, offset: list[str]) -> Any:
        """The model as it is now, for one partition at a time."""
        twin: Any = object.__new__(self._local)
        unneeded = dict.fromkeys(("callbacks", "eval_metric", "objective", "evals_result_"))
        own = {"_Booster": self.get_booster().copy(), "_offset": offset}
        vars(twin).update(self.__getstate__() | unneeded | own)
        return twin

    def _lazily(self, method: str, X: Any, base_margin: Any = None, **options: Any) -> Any:
        def run() -> Any:
            example = getattr(self._twin([]), method)(blank_row(self._Booster), **options)
            scorer = partial(_on_rows, getattr(self._twin(self._offset), method), options)
            return by_partition(self.client, scorer, example, X, base_margin, example.ndim == 1)

        return run_for(self.client, run)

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
        """A Dask array or, where a frame's rows get one value each, a series with its index."""
        return self._lazily(
            "predict",
            X,
            base_margin,
            output_margin=output_margin,
            validate_features=validate_features,
            iteration_range=iteration_range,
        )

    def apply(self, X: Any, iteration_range: tuple[int, int] | None = None) -> Any:
        return self._lazily("apply", X, iteration_range=iteration_range)

    def _stages(self) -> Iterator[tuple[int, int]]:
        rounds = self._get_iteration_range(None)[1] or self._Booster.num_boosted_rounds()
        return ((0, end + 1) for end in range(rounds))

    def staged_predict(
        self, X: Any, *, output_margin: bool = False, base_margin: Any = None
    ) -> Iterator[Any]:
        predict = partial(self.predict, X, output_margin=output_margin, base_margin=base_margin)
        return (predict(iteration_range=stage) for stage in self._stages())


@with_all_parameters
class DaskXGBRegressor(DaskScikitLearnBase, XGBRegressor):
    """`XGBRegressor` on a cluster."""

    _local: type[XGBModel] = XGBRegressor


def _distinct(what: str, part: Any) -> Labels:
    labels = read_labels(part, what)
    return labels[:1] if labels.ndim == 2 else np.asarray(pd.unique(labels))


def _recoded(
    classes: Labels, class_weight: Any, what: str, cluster: Cluster, fields: dict[str, Any]
) -> dict[str, Any]:
    codes = encode(read_labels(fields["label"], what), classes, what)
    if class_weight is None:
        return {"label": codes}
    weights = read_weights(fields.get("weight", np.ones(len(codes))), "sample_weight", len(codes))
    weighted = class_weighted(class_weight, classes.tolist(), codes, weights, cluster)
    return {"label": codes, "weight": weighted}


@with_all_parameters
class DaskXGBClassifier(DaskScikitLearnBase, XGBClassifier):
    """`XGBClassifier` on a cluster."""

    _local: type[XGBModel] = XGBClassifier

    def _encode_targets(
        self, sets: list[Rows], params: dict[str, Any], start: Booster | None
    ) -> tuple[list[Rows], Labels | None]:
        """The classes are settled here, from the distinct labels alone."""
        names, samples = ["y", *(f"eval_set[{at}]" for at in range(len(sets) - 1))], []
        for rows, name in zip(sets, names, strict=True):
            distinct = Partitions.of(rows.label, name).map(partial(_distinct, name))
            found = results_of(self.client, self.client.compute(distinct.parts))
            samples.append(Rows(None, np.concatenate([*filter(len, found)] or found)))
        class_weights = [params.get("class_weight"), *[None] * len(sets)]
        _, classes = super()._encode_targets(samples, params, start)
        known = np.arange(params["num_class"] or 2) if classes is None else classes
        return [
            replace(rows, label=_Coded(rows.label, partial(_recoded, known, weight, name)))
            for rows, weight, name in zip(sets, class_weights, names, strict=False)
        ], classes

    def predict_proba(
        self,
        X: Any,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> Any:
        """A Dask array, with a column of probabilities for each of `classes_`."""
        options = {"validate_features": validate_features, "iteration_range": iteration_range}
        return self._lazily("predict_proba", X, base_margin, **options)

    def staged_predict_proba(self, X: Any, *, base_margin: Any = None) -> Iterator[Any]:
        return (self.predict_proba(X, True, base_margin, stage) for stage in self._stages())


@with_all_parameters
class DaskXGBRanker(DaskScikitLearnBase, XGBRanker):
    """`XGBRanker` on a cluster. Its rows must be sorted by `qid`, across the partitions too.

    Args:
        allow_group_split: Has no effect, since a query always goes whole to one worker.
    """

    _local: type[XGBModel] = XGBRanker

    def __init__(
        self, *, objective: str = "rank:ndcg", allow_group_split: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(objective=objective, **kwargs)
        self.allow_group_split = allow_group_split

    @also_by_position
    def fit(
        self,
        X: Any,
        y: Any,
        *,
        group: Any = None,
        qid: Any = None,
        sample_weight: Any = None,
        base_margin: Any = None,
        eval_set: Any = None,
        eval_group: Any = None,
        eval_qid: Any = None,
        verbose: bool | int | None = False,
        xgb_model: Any = None,
        sample_weight_eval_set: Any = None,
        base_margin_eval_set: Any = None,
        feature_weights: Any = None,
    ) -> Self:
        """`XGBRanker.fit`, but quiet by default, as in XGBoost. Queries are given by `qid`."""
        given = {
            name: value for name, value in locals().items() if name not in ("self", "__class__")
        }
        return super().fit(**given)

    @staticmethod
    def _split_qid(X: Any) -> tuple[Any, Any]:
        has_column = "qid" in getattr(X, "columns", ())
        return (X.drop(columns="qid"), X["qid"]) if has_column else (X, None)

    def _scores(self, booster: Booster, matrix: Any, custom: Any) -> list[tuple[str, float]]:
        scores = scores_of(self.client, booster, [(matrix, "eval")], custom)
        return [(name, value) for (_, name), value in scores.items()]


class _DaskForest(DaskScikitLearnBase):
    def __init__(
        self,
        *,
        learning_rate: float = 1,
        subsample: float = 0.8,
        colsample_bynode: float = 0.8,
        reg_lambda: float = 1e-5,
        **kwargs: Any,
    ) -> None:
        sampling = {"subsample": subsample, "colsample_bynode": colsample_bynode}
        super().__init__(learning_rate=learning_rate, reg_lambda=reg_lambda, **sampling, **kwargs)


@with_all_parameters
class DaskXGBRFRegressor(_DaskForest, DaskXGBRegressor, XGBRFRegressor):
    """`XGBRFRegressor` on a cluster."""


@with_all_parameters
class DaskXGBRFClassifier(_DaskForest, DaskXGBClassifier, XGBRFClassifier):
    """`XGBRFClassifier` on a cluster."""
