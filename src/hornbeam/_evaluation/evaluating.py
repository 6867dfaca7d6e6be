"""`evaluate`: a fitted model's scores on a table."""

from collections.abc import Sequence
from typing import Any

from hornbeam._extras import needing_extras

with needing_extras("evaluate"):
    import pandas as pd

    from hornbeam._api.wrappers import unwrap
    from hornbeam._evaluation.inputs import Arguments, read_rows
    from hornbeam._evaluation.scores import score_table


def evaluate(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    base_margin: Any = None,
    exposure: Any = None,
    qid: Any = None,
    metrics: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """Score a fitted model by the metrics that suit its task, each beside a constant's score.

    The constant is the best one for these rows by the model's own loss. With an offset or an
    exposure it is the best intercept on top of that, and for ranking it is a random order.

    Args:
        model: A booster or a fitted estimator. It may be inside scikit-learn's `Pipeline`,
            `CalibratedClassifierCV`, `TransformedTargetRegressor` or a search over parameters.
        X: Rows to score it on, best held out from training: a table that holds the model's
            columns, an array, or a `DMatrix`, which brings its own labels, weights, queries,
            survival times and margins.
        y: The target of each row of `X`, as `fit` takes it.
        sample_weight: A weight for each row. By default, all are equal. For classifiers and
            regression of the mean, a weight may be negative.
        base_margin: Each row's offset, for a model that was trained with base margins. A model
            with an `offset` or an `exposure` of its own reads that column from `X`.
        exposure: For a model that predicts a rate while `y` holds totals: the name of a column of
            `X`, or a value for each row. Predictions are multiplied by it.
        qid: Each row's query, for ranking. By default, the column `qid` of `X`.
        metrics: The names of the metrics to compute: any `eval_metric`, or `r2`, `d2`,
            `actual/expected` or `concordance`. By default, those that suit the task.

    Returns:
        A row for each metric, by name, with the model's own first. The columns are the scores of
        the `model` and of the `constant`, whether `higher`, `lower` or `near 1` is `better`, and
        the metric's `meaning`. A score that has no value, such as AUC on one class, is NaN.

    Examples:
        >>> import hornbeam as xgb
        >>> X, y = [[0.0], [1.0]] * 10, ["no", "yes"] * 10
        >>> scores = xgb.evaluate(xgb.XGBClassifier().fit(X, y), X, y)
        >>> scores.loc["auc", ["model", "constant"]].tolist()
        [1.0, 0.5]
    """
    arguments = Arguments(X, y, sample_weight, base_margin, exposure, qid)
    return score_table(read_rows(unwrap(model), arguments), metrics)
