"""`XGBRanker`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from sklearn.utils import Tags

from hornbeam._api.booster import ModelSource
from hornbeam._api.estimators.functions import Function, Metrics, OneMetric, ltr_metric_decorator
from hornbeam._api.estimators.inputs import Rows, evaluation_rows, split_qid
from hornbeam._api.estimators.model import XGBModel
from hornbeam._api.estimators.parameters import with_all_parameters
from hornbeam._api.positional import also_by_position
from hornbeam._engine import HornbeamError
from hornbeam._tabular.labels import Labels
from hornbeam.core import Booster


class XGBRankerMixIn:
    """The mixin that marks an estimator as a ranker.

    Examples:
        >>> import hornbeam as xgb
        >>> from sklearn.utils import get_tags
        >>> get_tags(xgb.XGBRanker()).estimator_type
        'ranker'
    """

    _estimator_type = "ranker"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.estimator_type, tags.target_tags.required = self._estimator_type, True
        return tags


@with_all_parameters
class XGBRanker(XGBRankerMixIn, XGBModel):
    """Gradient-boosted trees that score rows so as to order those of each query.

    A frame's column `qid` names each row's query and is no feature, which lets scikit-learn's
    cross-validation carry the queries along. A custom metric is called on one query at a time.
    A parameter that is None has its default.

    Args:
        objective: The loss: `rank:ndcg`, `rank:map` or `rank:pairwise`.

    Examples:
        >>> import hornbeam as xgb
        >>> X, relevance = [[0.1], [0.9], [0.5]] * 20, [0, 2, 1] * 20
        >>> model = xgb.XGBRanker(n_estimators=10).fit(X, relevance, group=[3] * 20)
        >>> model.predict([[0.9], [0.1], [0.5]]).argsort().tolist()
        [1, 2, 0]
    """

    def __init__(self, *, objective: str = "rank:ndcg", **kwargs: Any) -> None:
        super().__init__(objective=objective, **kwargs)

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
        eval_set: Sequence[tuple[Any, Any]] | None = None,
        eval_group: Sequence[Any] | None = None,
        eval_qid: Sequence[Any] | None = None,
        verbose: bool | int | None = True,
        xgb_model: Booster | XGBModel | ModelSource | None = None,
        sample_weight_eval_set: Sequence[Any] | None = None,
        base_margin_eval_set: Sequence[Any] | None = None,
        feature_weights: Any = None,
    ) -> Self:
        """Train a new model on rows that are grouped by query. A failure changes nothing.

        Args:
            X: The features: an array, a sparse matrix or a frame.
            y: Each row's relevance.
            group: The number of rows in each query.
            qid: Each row's query, in place of `group` or a column `qid`.
            sample_weight: A weight for each query, not for each row. By default, 1.
            base_margin: What each row's trees add to, in place of the intercept.
            eval_set: (X, y) pairs to score after each round, as `validation_0` and so on.
            eval_group: A `group` for each pair in `eval_set`.
            eval_qid: A `qid` for each pair in `eval_set`.
            verbose: Whether to print those scores, or every how many rounds.
            xgb_model: An estimator, a booster or a model file, a copy of which is continued.
            sample_weight_eval_set: Weights of queries for each pair in `eval_set`.
            base_margin_eval_set: Base margins for each pair in `eval_set`.
            feature_weights: The parameter of that name, for older code.

        Returns:
            The estimator itself.
        """
        evals = evaluation_rows(
            eval_set,
            sample_weight_eval_set=sample_weight_eval_set,
            base_margin_eval_set=base_margin_eval_set,
            eval_group=eval_group,
            eval_qid=eval_qid,
        )
        rows = Rows(X, y, sample_weight, base_margin, group, qid)
        return self._fit(rows, evals, verbose, xgb_model, feature_weights)

    def _encode_targets(
        self, sets: list[Rows], params: dict[str, Any], start: Booster | None
    ) -> tuple[list[Rows], Labels | None]:
        if not (isinstance(self.objective, str) and self.objective.startswith("rank:")):
            raise HornbeamError(
                "XGBRanker needs the objective rank:ndcg, rank:map or rank:pairwise, not "
                f"{self.objective!r}. For one of your own, use train with obj."
            )
        training, *evals = sets
        return [
            self._with_queries(training, ""),
            *(self._with_queries(rows, "eval_") for rows in evals),
        ], None

    _split_qid = staticmethod(split_qid)

    def _with_queries(self, rows: Rows, prefix: str) -> Rows:
        """The rows with a frame's column `qid` as their queries. `prefix` is that of `eval_qid`."""
        features, column = self._split_qid(rows.data)
        if column is not None and rows.qid is not None:
            raise HornbeamError(
                f"Give the queries as X's column 'qid' or as {prefix}qid, not as both."
            )
        if column is None and rows.qid is None and rows.group is None:
            raise HornbeamError(
                f"Ranking needs queries: pass {prefix}qid or {prefix}group, or give X a column "
                "'qid'."
            )
        return rows if column is None else replace(rows, data=features, qid=column)

    def _as_metric(self, function: Function) -> OneMetric:
        return ltr_metric_decorator(function, self.n_jobs)

    def _features(self, X: Any) -> Any:
        is_feature = "qid" in (self.get_booster().feature_names or ())
        return X if is_feature else split_qid(X)[0]

    def score(self, X: Any, y: Any) -> float:
        """Evaluate the ranking of each query's rows, at the best round.

        Args:
            X: A frame of features, with a column `qid`.
            y: Each row's relevance.

        Returns:
            The last metric of `eval_metric`, or else the objective's own.
        """
        booster, (features, qid) = self.get_booster(), self._split_qid(X)
        if qid is None:
            raise HornbeamError("To score a ranker, X must be a frame with a column 'qid'.")
        _, end = self._get_iteration_range(None)
        booster = booster[:end] if end else booster.copy()
        metrics = Metrics.of(self.eval_metric)
        booster.set_param({"eval_metric": metrics.names or None})
        matrix = self._matrix_to_score(
            self._matrix_arguments(Rows(features, y, qid=qid), self._offset_schema)
        )
        scores = self._scores(booster, matrix, metrics.custom(self._as_metric))
        _, last_score = scores[-1]
        if metrics.functions or not metrics.names:
            return last_score
        return dict(scores).get(metrics.names[-1], last_score)

    def _scores(self, booster: Booster, matrix: Any, custom: Any) -> list[tuple[str, float]]:
        scores = booster._scores([(matrix, "eval")], custom, False)
        return [(score.metric, score.value) for score in scores]
