"""`XGBRanker`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from sklearn.utils import Tags

from hornbeam._api.booster import ModelSource
from hornbeam._api.estimators.functions import Function, Metrics, OneMetric, ltr_metric_decorator
from hornbeam._api.estimators.inputs import Rows, evaluation_rows, split_qid
from hornbeam._api.estimators.model import XGBModel
from hornbeam._api.estimators.parameters import showing_inherited
from hornbeam._api.positional import also_by_position
from hornbeam._engine import HornbeamError
from hornbeam._tabular.labels import Labels
from hornbeam.core import Booster


class XGBRankerMixIn:
    """Marks a ranker."""

    _estimator_type = "ranker"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.estimator_type, tags.target_tags.required = self._estimator_type, True
        return tags


@showing_inherited
class XGBRanker(XGBRankerMixIn, XGBModel):
    """Scores rows so as to order those of each query. `XGBModel` describes the parameters.

    A frame's column `qid` names each row's query and is no feature, which lets scikit-learn's
    cross-validation carry the queries along. A custom metric is called on one query at a time.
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
        """Train a new model on rows that are sorted by query. See also `XGBModel.fit`.

        Args:
            y: Each row's relevance.
            group: The number of rows in each query.
            qid: Each row's query, in place of `group` or a column `qid`.
            sample_weight: A weight for each query, not for each row.
            eval_group: A `group` for each pair in `eval_set`.
            eval_qid: A `qid` for each pair in `eval_set`.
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

    def _pose(
        self, sets: list[Rows], params: dict[str, Any], start: Booster | None
    ) -> tuple[list[Rows], Labels | None]:
        if not (isinstance(self.objective, str) and self.objective.startswith("rank:")):
            raise HornbeamError(
                "XGBRanker needs the objective rank:ndcg, rank:map or rank:pairwise, not "
                f"{self.objective!r}. For one of your own, use train with obj."
            )
        prefixes = ["", *["eval_"] * len(sets)]
        return list(map(self._with_queries, sets, prefixes)), None

    _split_qid = staticmethod(split_qid)

    def _with_queries(self, rows: Rows, prefix: str) -> Rows:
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
        """The last `eval_metric` at the best round. `X` is a frame with a column `qid`."""
        booster, (features, qid) = self.get_booster(), self._split_qid(X)
        if qid is None:
            raise HornbeamError("To score a ranker, X must be a frame with a column 'qid'.")
        _, end = self._get_iteration_range(None)
        booster = booster[:end] if end else booster.copy()
        metrics = Metrics.of(self.eval_metric)
        booster.set_param({"eval_metric": metrics.names or None})
        matrix = self._matrix_to_score(self._readable(Rows(features, y, qid=qid), self._offset))
        scores = self._scores(booster, matrix, metrics.custom(self._as_metric))
        wanted = metrics.names[-1:] if not metrics.functions else []
        return next((value for name, value in scores if name in wanted), scores[-1][1])

    def _scores(self, booster: Booster, matrix: Any, custom: Any) -> list[tuple[str, float]]:
        return [each[1:] for each in booster._scores([(matrix, "eval")], custom, False)]
