"""One page about a model. It needs Matplotlib and Jinja: `pip install "hornbeam[plot]"`."""

import html
import os
from collections.abc import Mapping, Sequence
from typing import Any

from hornbeam._api.loading import load
from hornbeam._engine import HornbeamError, file_errors, write_atomically
from hornbeam._extras import needing_extras

with needing_extras("The report"):
    from hornbeam._api.wrappers import unwrap
    from hornbeam._evaluation.inputs import Arguments
    from hornbeam._report import inputs
    from hornbeam._report.page import ReportPage, render
    from hornbeam._report.record import Origin
    from hornbeam._report.sections import Materials, collecting_warnings, compose

__all__ = ["Report", "report"]


class Report:
    """A page about a model, as `report` returns it. A notebook shows it in place.

    Examples:
        >>> import hornbeam as xgb
        >>> model = xgb.XGBRegressor(n_estimators=2).fit([[0.0], [1.0]] * 5, [2, 5] * 5)
        >>> page = xgb.report(model, title="Prices")
        >>> "Prices" in page.html
        True
        >>> page.save("report.html")
    """

    def __init__(self, page: ReportPage) -> None:
        self._page = page

    @property
    def html(self) -> str:
        """The whole page, with its charts inside it."""
        return render(self._page, is_framed=False)

    def save(self, fname: str | os.PathLike[str]) -> None:
        """Write the page to a file, atomically.

        Args:
            fname: The file's name, which should end in `.html`.
        """
        with file_errors():
            write_atomically(fname, self.html.encode())

    def __repr__(self) -> str:
        return f"<Report {self._page.title!r}: save it, or show it in a notebook>"

    def _repr_html_(self) -> str:
        """The page for a notebook, in a frame that keeps its styles and the notebook's apart."""
        return (
            f'<iframe sandbox title="{html.escape(self._page.title)}" '
            'style="width: 100%; height: 48rem; border: 0" '
            f'srcdoc="{html.escape(render(self._page, is_framed=True))}"></iframe>'
        )


def report(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    sample_weight: Any = None,
    base_margin: Any = None,
    exposure: Any = None,
    qid: Any = None,
    challenger: Any = None,
    X_drift: Any = None,
    X_train: Any = None,
    y_train: Any = None,
    sample_weight_train: Any = None,
    sculpting: Any = None,
    evals_result: Mapping[str, Mapping[str, Sequence[float]]] | None = None,
    title: str = "Model report",
) -> Report:
    """Make one HTML page that reviews a model. It holds its own charts and runs no script.

    It shows scores beside a constant's, lift, calibration or residuals, actual against expected,
    the worst segments, learning curves, importance, SHAP values, a tree, and a record of the model
    and the data. A section that lacks what it needs says so. Neither the model nor the data is
    changed.

    Args:
        model: A booster, or a fitted estimator, automatic ones included. It may be inside
            scikit-learn's `Pipeline`, `CalibratedClassifierCV`, `TransformedTargetRegressor` or a
            search over parameters.
        X: Rows to score it on, best held out from training: a table that holds the model's
            columns, an array, or a `DMatrix`, which can also bring labels, weights, queries,
            survival times and margins. By default, the page shows what the model alone can tell.
        y: The target of each row of `X`, as `fit` takes it.
        sample_weight: A weight for each row of `X`. By default, all are equal. For classifiers
            and regression of the mean, a weight may be negative.
        base_margin: Each row's offset, for a model or a challenger that was trained with base
            margins. One with an `offset` or an `exposure` of its own reads that column from `X`.
        exposure: For a model that predicts a rate while `y` holds totals: the name of a column of
            `X`, or a value for each row. Predictions are multiplied by it.
        qid: Each row's query, for ranking. By default, the column `qid` of `X`.
        challenger: A second model to compare on the same rows, with a bootstrap interval for each
            difference: anything that `model` may be, the name of a file that `load` reads, or any
            other model's predictions of `y`, which for classes are probabilities.
        X_drift: A second table like `X`, such as last month's rows. It adds how that differs from
            `X` in each column and in the score, and needs no labels.
        X_train, y_train, sample_weight_train: A classifier's training rows, in the same forms. They
            add the over-training check: each class's scores there and on `X`, overlaid, with
            weighted Kolmogorov-Smirnov tests.
        sculpting: For two classes, the name of a column of `X`, such as a mass, or a value for each
            row. It adds how cuts on the score change the shape of the first class, the background,
            in that column. By default, the model's `flat_in` if `X` has that column.
        evals_result: The scores that `train` recorded. By default, an estimator's own.
        title: The page's heading.

    Returns:
        The page, to save or to show in a notebook.
    """
    user = unwrap(model)
    arguments = Arguments(X, y, sample_weight, base_margin, exposure, qid)
    training = Arguments(X_train, y_train, sample_weight_train)
    if X is None:
        inputs.refuse_without_rows(
            arguments, X_train=X_train, sculpting=sculpting, challenger=challenger, X_drift=X_drift
        )
    if X_train is None and training.given("y", "sample_weight"):
        raise HornbeamError("y_train and sample_weight_train go with X_train: pass it too.")
    inputs.check_classifier(
        user.fitted,
        None if X_train is None else "X_train",
        None if sculpting is None else "sculpting",
    )
    given = Materials(str(title), user.fitted, inputs.origin_of(user))
    given.history = inputs.read_history(
        getattr(user.estimator, "evals_result_", {}) if evals_result is None else evals_result
    )
    file = None
    if isinstance(challenger, str | os.PathLike):
        challenger, file = load(challenger), Origin.of_file(challenger)
    with needing_extras("The report"):
        if X is not None:
            with collecting_warnings(given.notes):
                other = inputs.unwrap_challenger(challenger)
                own, its_margins = inputs.share_margins(user, other, arguments)
                data = given.data = inputs.read_data(user, own, sculpting)
                if other is not None:
                    given.challenger = inputs.read_challenger(data, other, X, its_margins, file)
                elif challenger is not None:
                    given.challenger = inputs.read_predictions(data, challenger)
                if X_drift is not None:
                    given.second = inputs.read_second_table(user, data, X_drift, exposure)
                if X_train is not None:
                    given.training = inputs.read_training_rows(user, data, training)
        return Report(compose(given))
