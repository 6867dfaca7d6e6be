"""One page about a model. It needs Matplotlib and Jinja: `pip install "hornbeam[plot]"`."""

import html
import os
from collections.abc import Mapping, Sequence
from typing import Any

from hornbeam._api.fitted import fitted_model
from hornbeam._engine import HornbeamError, file_errors, within, write_atomically
from hornbeam._extras import needing_extras

with needing_extras("The report"):
    from hornbeam._report.inputs import check_classifier, read_history, read_rows, read_spectator
    from hornbeam._report.page import ReportPage, render
    from hornbeam._report.rows import GivenRows
    from hornbeam._report.sections import collecting_warnings, compose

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
    X_train: Any = None,
    y_train: Any = None,
    sample_weight_train: Any = None,
    sculpting: Any = None,
    evals_result: Mapping[str, Mapping[str, Sequence[float]]] | None = None,
    title: str = "Model report",
) -> Report:
    """Make one HTML page about a model, which holds its own charts and runs no script.

    It shows scores, learning curves, importance, SHAP values, calibration or residuals, and a
    tree. A section that lacks what it needs says so. Neither the model nor the data is changed.

    Args:
        model: A booster, or a fitted estimator, automatic ones included.
        X: Rows to score it on, best held out from training: a table that holds the model's
            columns, an array, or a `DMatrix`, which can also bring labels, weights, queries,
            survival times and margins. By default, the page shows what the model alone can tell.
        y: The target of each row of `X`, as `fit` takes it.
        sample_weight: A weight for each row of `X`. By default, all are equal. For classifiers
            and regression of the mean, a weight may be negative.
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
    fitted = fitted_model(model)
    history = read_history(
        getattr(model, "evals_result_", {}) if evals_result is None else evals_result
    )
    if X_train is None and not (y_train is None and sample_weight_train is None):
        raise HornbeamError("y_train and sample_weight_train go with X_train: pass it too.")
    asked = {"X_train": X_train, "sculpting": sculpting}
    options = [None if value is None else name for name, value in asked.items()]
    if X is None and any(options):
        raise HornbeamError(f"{options[0] or options[1]} needs test rows too: pass X and y.")
    check_classifier(fitted, *options)
    notes: list[str] = []
    rows = training = None
    with needing_extras("The report"), collecting_warnings(notes):
        classes = getattr(model, "classes_", fitted.schema.classes)
        if (dataset := read_rows(fitted, X, y, sample_weight, classes)) is not None:
            rows = GivenRows(dataset, spectator=read_spectator(fitted, X, sculpting, dataset.rows))
        with within("the training rows"):
            seen = read_rows(fitted, X_train, y_train, sample_weight_train, classes)
        if seen is not None:
            if "label" not in seen.fields:
                raise HornbeamError("X_train needs its labels: pass y_train.")
            training = GivenRows(seen)
    with needing_extras("The report"):
        return Report(
            compose(fitted, rows, str(title), training=training, notes=notes, history=history)
        )
