"""The estimators on a cluster: those of `hornbeam.sklearn`, with Dask's matrices and training."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from dask.base import is_dask_collection
from distributed import Client

from hornbeam._api.class_weights import class_weighted
from hornbeam._api.estimators.inputs import Rows, with_offset
from hornbeam._api.estimators.parameters import with_all_parameters
from hornbeam._api.physics_options import PhysicsOptions
from hornbeam._api.positional import also_by_position
from hornbeam._distributed.shards import FieldEncoder
from hornbeam._engine import Array, Cluster, HornbeamError
from hornbeam._tabular.labels import Labels, distinct_labels, encode, join_labels, read_labels
from hornbeam._tabular.schema import Schema
from hornbeam.core import Booster, DMatrix, QuantileDMatrix
from hornbeam.dask._client import client_or_default, results_of, run_blocking
from hornbeam.dask._collections import Partitions
from hornbeam.dask._matrix import DaskDMatrix, DaskQuantileDMatrix
from hornbeam.dask._scoring import Scorer, empty_result, score_partitions
from hornbeam.dask._training import evaluate, train
from hornbeam.sklearn import (
    XGBClassifier,
    XGBModel,
    XGBRanker,
    XGBRegressor,
    XGBRFClassifier,
    XGBRFRegressor,
)


class _ClassLabels(NamedTuple):
    """Labels on the cluster, with the function by which workers turn them into class numbers."""

    labels: Any
    encode: FieldEncoder


def _call_method(
    method: Callable[..., Array], options: dict[str, Any], part: Any, margin: Any
) -> Array:
    if margin is None:
        return method(part, **options)
    return method(part, base_margin=margin, **options)


def _offset_margins(schema: Schema, part: Any) -> Any:
    return with_offset(Rows(part), schema).base_margin


@with_all_parameters
class DaskScikitLearnBase(XGBModel):
    """The base class of the estimators that take Dask arrays and frames, and predict lazily.

    It trains the model that its namesake without `Dask` does. With an asynchronous client, await
    what `fit` and the methods that predict return.

    Args:
        coll_cfg: XGBoost's settings for its own connections. Not used, and warned of if given.
        validation_fraction: Must be None on a cluster. Split the data, and pass `eval_set`.

    Examples:
        >>> import dask.array as da
        >>> from distributed import Client
        >>> from hornbeam.dask import DaskScikitLearnBase
        >>> X = da.arange(100, chunks=50).reshape(100, 1)
        >>> with Client(processes=False, protocol="tcp", dashboard_address="127.0.0.1:0"):
        ...     model = DaskScikitLearnBase(n_estimators=20).fit(X, 10 * (X[:, 0] // 50))
        ...     model.predict(X[25::50]).compute().round()
        array([ 0., 10.], dtype=float32)
    """

    _client: Client | None = None
    _local: type[XGBModel] = XGBModel

    def __init__(self, *, coll_cfg: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.coll_cfg = coll_cfg

    @property
    def client(self) -> Client:
        """The client: Dask's default one unless it is set. It is not pickled or cloned."""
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
        if local := [name for name in PhysicsOptions._fields if self.get_params(False).get(name)]:
            raise HornbeamError(f"{local[0]} cannot run on a cluster. It needs the rows in memory.")
        return run_blocking(self.client, partial(super()._fit, *arguments))

    def _matrix_arguments(self, rows: Rows, schema: Schema) -> Rows:
        if not schema.offset:
            return rows
        # The empty frame that describes the columns fails wherever the partitions would.
        with_offset(replace(rows, data=getattr(rows.data, "_meta", None)), schema)
        if rows.base_margin is not None:
            return rows
        margins = Partitions.of(rows.data, "X").map(partial(_offset_margins, schema))
        return replace(rows, data=rows.data.drop(columns=schema.offset), base_margin=margins)

    def _matrix(self, rows: Rows, kind: type[DMatrix] = DMatrix, **more: Any) -> Any:
        label, encode_fields = rows.label, None
        if isinstance(label, _ClassLabels):
            label, encode_fields = label
        settings = self._matrix_settings() | more
        del settings["nthread"]
        build = DaskQuantileDMatrix if kind is QuantileDMatrix else DaskDMatrix
        matrix = build(self.client, **vars(rows) | {"label": label}, **settings)
        matrix._encode_fields = encode_fields
        return matrix

    def _matrix_to_score(self, rows: Rows) -> Any:
        return self._matrix(rows, feature_types=None, enable_categorical=True)

    def _train(self, *arguments: Any, **options: Any) -> Booster:
        log = options.pop("evals_result")
        trained = train(self.client, *arguments, **options, coll_cfg=self.coll_cfg)
        log.update(trained["history"])
        return trained["booster"]

    # Prediction

    def _local_copy(self, offset: list[str]) -> Any:
        """A copy of the fitted model as the estimator that predicts in memory."""
        local: Any = object.__new__(self._local)
        unneeded = dict.fromkeys(("callbacks", "eval_metric", "objective", "evals_result_"))
        own = {"_Booster": self.get_booster().copy(), "_offset": offset}
        vars(local).update(self.__getstate__() | unneeded | own)
        return local

    def _on_partitions(self, method: str, X: Any, base_margin: Any = None, **options: Any) -> Any:
        """Apply a method of the estimator in memory to each partition, lazily."""

        def scorer(offset: list[str]) -> Scorer:
            return partial(_call_method, getattr(self._local_copy(offset), method), options)

        def run() -> Any:
            meta = empty_result(scorer([]), self.n_features_in_)
            return score_partitions(
                self.client, scorer(self._offset), meta, X, base_margin, keeps_index=meta.ndim == 1
            )

        return run_blocking(self.client, run)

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
        """Predict for each row, lazily. A classifier gives the label of the most probable class.

        Args:
            X: A Dask array with the features in the order of training, or a Dask frame that holds
                the model's columns, in any order and among any others.
            output_margin: Whether to give the sum of the trees, before the link function.
            validate_features: Whether a frame's columns go by name. Otherwise, by position.
            base_margin: What each row's trees add to, in place of the intercept or the offset.
            iteration_range: The first round to use, and the one after the last. By default, all
                up to the best one.

        Returns:
            A Dask array or, where a frame's rows get one value each, a series with its index.
        """
        return self._on_partitions(
            "predict",
            X,
            base_margin,
            output_margin=output_margin,
            validate_features=validate_features,
            iteration_range=iteration_range,
        )

    def apply(self, X: Any, iteration_range: tuple[int, int] | None = None) -> Any:
        return self._on_partitions("apply", X, iteration_range=iteration_range)

    def shap_values(
        self,
        X: Any,
        *,
        X_background: Any = None,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> Any:
        if is_dask_collection(X_background):
            raise HornbeamError(
                "X_background must be in memory, since every worker needs all of it. Take a "
                "sample, and call its compute method."
            )
        options = {"X_background": X_background, "iteration_range": iteration_range}

        def run() -> tuple[Any, Any]:
            joined = self._on_partitions("_joined_shap_values", X, base_margin, **options)
            return joined[..., :-1], joined[..., -1]

        return run_blocking(self.client, run)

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
    """`XGBRegressor` on a Dask cluster: it takes Dask arrays and frames, and predicts lazily.

    Examples:
        >>> import dask.array as da
        >>> from distributed import Client
        >>> from hornbeam.dask import DaskXGBRegressor
        >>> X = da.arange(100, chunks=50).reshape(100, 1)
        >>> with Client(processes=False, protocol="tcp", dashboard_address="127.0.0.1:0"):
        ...     model = DaskXGBRegressor(n_estimators=20).fit(X, 10 * (X[:, 0] // 50))
        ...     model.predict(X[25::50]).compute().round()
        array([ 0., 10.], dtype=float32)
    """

    _local: type[XGBModel] = XGBRegressor


def _distinct_labels(what: str, part: Any) -> Labels:
    return distinct_labels(read_labels(part, what))


def _encode_labels(
    classes: Labels, class_weight: Any, what: str, cluster: Cluster, fields: dict[str, Any]
) -> dict[str, Any]:
    codes = encode(read_labels(fields["label"], what), classes, what)
    if class_weight is None:
        return {"label": codes}
    weighted = class_weighted(class_weight, classes.tolist(), codes, fields.get("weight"), cluster)
    return {"label": codes, "weight": weighted}


@with_all_parameters
class DaskXGBClassifier(DaskScikitLearnBase, XGBClassifier):
    """`XGBClassifier` on a Dask cluster: it takes Dask arrays and frames, and predicts lazily.

    Examples:
        >>> import dask.array as da
        >>> from distributed import Client
        >>> from hornbeam.dask import DaskXGBClassifier
        >>> X = da.arange(100, chunks=50).reshape(100, 1)
        >>> with Client(processes=False, protocol="tcp", dashboard_address="127.0.0.1:0"):
        ...     model = DaskXGBClassifier(n_estimators=5).fit(X, da.where(X[:, 0] < 50, "a", "b"))
        ...     model.predict(X[25::50]).compute().tolist()
        ['a', 'b']
    """

    _local: type[XGBModel] = XGBClassifier

    def _encode_targets(
        self, sets: list[Rows], params: dict[str, Any], start: Booster | None
    ) -> tuple[list[Rows], Labels | None]:
        """Find the classes from the distinct labels, and leave the encoding to the workers."""
        names, samples = ["y", *(f"eval_set[{at}]" for at in range(len(sets) - 1))], []
        for rows, name in zip(sets, names, strict=True):
            distinct = Partitions.of(rows.label, name).map(partial(_distinct_labels, name))
            found = results_of(self.client, self.client.compute(distinct.parts))
            samples.append(Rows(None, join_labels(found)))
        class_weight = params.get("class_weight")
        _, classes = super()._encode_targets(samples, params, start)
        known = np.arange(params["num_class"] or 2) if classes is None else classes
        encoded = []
        for rows, name in zip(sets, names, strict=True):
            encoder = partial(_encode_labels, known, class_weight if name == "y" else None, name)
            encoded.append(replace(rows, label=_ClassLabels(rows.label, encoder)))
        return encoded, classes

    def predict_proba(
        self,
        X: Any,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> Any:
        """Predict each row's probability of each class, lazily.

        Args:
            X: A Dask array or frame, as `predict` takes it.
            validate_features: Whether a frame's columns go by name. Otherwise, by position.
            base_margin: What each row's trees add to, in place of the intercept or the offset.
            iteration_range: The first round to use, and the one after the last. By default, all
                up to the best one.

        Returns:
            A Dask array, with a column for each of `classes_`.
        """
        options = {"validate_features": validate_features, "iteration_range": iteration_range}
        return self._on_partitions("predict_proba", X, base_margin, **options)

    def staged_predict_proba(self, X: Any, *, base_margin: Any = None) -> Iterator[Any]:
        return (self.predict_proba(X, True, base_margin, stage) for stage in self._stages())


@with_all_parameters
class DaskXGBRanker(DaskScikitLearnBase, XGBRanker):
    """`XGBRanker` on a Dask cluster. Its rows must be sorted by `qid`, across partitions too.

    Args:
        allow_group_split: Has no effect, since a query always goes whole to one worker.

    Examples:
        >>> import dask.array as da
        >>> from distributed import Client
        >>> from hornbeam.dask import DaskXGBRanker
        >>> X = da.arange(100, chunks=50).reshape(100, 1)
        >>> with Client(processes=False, protocol="tcp", dashboard_address="127.0.0.1:0"):
        ...     model = DaskXGBRanker(n_estimators=5).fit(X % 2, X[:, 0] % 2, qid=X[:, 0] // 4)
        ...     model.predict(X[:2]).compute().argsort().tolist()
        [0, 1]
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
        """Train a new model on rows that are grouped by query. A failure changes nothing.

        Args:
            X: The features: a Dask array or frame.
            y: Each row's relevance.
            group, eval_group: Must be None, since groups cannot be divided among workers.
            qid: Each row's query, in place of a column `qid`.
            sample_weight: A weight for each query, not for each row. By default, 1.
            base_margin: What each row's trees add to, in place of the intercept.
            eval_set: (X, y) pairs to score after each round, as `validation_0` and so on.
            eval_qid: A `qid` for each pair in `eval_set`.
            verbose: Whether to print those scores, or every how many rounds. By default, not.
            xgb_model: An estimator, a booster or a model file, a copy of which is continued.
            sample_weight_eval_set: Weights of queries for each pair in `eval_set`.
            base_margin_eval_set: Base margins for each pair in `eval_set`.
            feature_weights: The parameter of that name, for older code.

        Returns:
            The estimator itself.
        """
        return super().fit(
            X,
            y,
            group=group,
            qid=qid,
            sample_weight=sample_weight,
            base_margin=base_margin,
            eval_set=eval_set,
            eval_group=eval_group,
            eval_qid=eval_qid,
            verbose=verbose,
            xgb_model=xgb_model,
            sample_weight_eval_set=sample_weight_eval_set,
            base_margin_eval_set=base_margin_eval_set,
            feature_weights=feature_weights,
        )

    @staticmethod
    def _split_qid(X: Any) -> tuple[Any, Any]:
        has_column = "qid" in getattr(X, "columns", ())
        return (X.drop(columns="qid"), X["qid"]) if has_column else (X, None)

    def _scores(self, booster: Booster, matrix: Any, custom: Any) -> list[tuple[str, float]]:
        scores = evaluate(self.client, booster, [(matrix, "eval")], custom)
        return [(name, value) for (_, name), value in scores.items()]


class _DaskForest(DaskScikitLearnBase):
    """XGBoost's forests on Dask take these before `coll_cfg`, with an integer learning rate."""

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
    """`XGBRFRegressor` on a Dask cluster: a random forest that predicts a number.

    Examples:
        >>> import dask.array as da
        >>> from distributed import Client
        >>> from hornbeam.dask import DaskXGBRFRegressor
        >>> X = da.arange(100, chunks=50).reshape(100, 1)
        >>> with Client(processes=False, protocol="tcp", dashboard_address="127.0.0.1:0"):
        ...     model = DaskXGBRFRegressor(n_estimators=5).fit(X, 10 * (X[:, 0] // 50))
        ...     model.predict(X[25::50]).compute().round()
        array([ 0., 10.], dtype=float32)
    """


@with_all_parameters
class DaskXGBRFClassifier(_DaskForest, DaskXGBClassifier, XGBRFClassifier):
    """`XGBRFClassifier` on a Dask cluster: a random forest that predicts a class.

    Examples:
        >>> import dask.array as da
        >>> from distributed import Client
        >>> from hornbeam.dask import DaskXGBRFClassifier
        >>> X = da.arange(100, chunks=50).reshape(100, 1)
        >>> with Client(processes=False, protocol="tcp", dashboard_address="127.0.0.1:0"):
        ...     model = DaskXGBRFClassifier(n_estimators=5).fit(X, da.where(X[:, 0] < 50, "a", "b"))
        ...     model.predict(X[25::50]).compute().tolist()
        ['a', 'b']
    """
