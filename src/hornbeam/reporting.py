"""One page about a model. It needs Matplotlib and Jinja: `pip install "hornbeam[plot]"`."""

import html
import os
from collections.abc import Mapping, Sequence
from typing import Any

from hornbeam._engine import write_atomically
from hornbeam._report.blends import subject_of
from hornbeam._report.inputs import matrix_of
from hornbeam._report.page import Page, render
from hornbeam._report.sections import compose, noting

__all__ = ["Report", "report"]


class Report:
    """What `report` returns. A notebook shows it in place."""

    def __init__(self, page: Page) -> None:
        self._page = page

    @property
    def html(self) -> str:
        """The whole page, with its charts inside it."""
        return render(self._page, is_framed=False)

    def save(self, fname: str | os.PathLike[str]) -> None:
        """Write the page to a file, atomically."""
        write_atomically(fname, self.html.encode())

    def __repr__(self) -> str:
        return f"<Report {self._page.title!r}: save it, or show it in a notebook>"

    def _repr_html_(self) -> str:
        """A frame keeps the page's styles and the notebook's apart."""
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
    evals_result: Mapping[str, Mapping[str, Sequence[float]]] | None = None,
    title: str = "Model report",
) -> Report:
    """Scores, learning curves, importance, SHAP values, calibration or residuals, and a tree.

    A section that lacks what it needs says so. Neither the model nor the data is changed.

    Args:
        model: A booster, or a fitted estimator.
        X: Rows to judge it on, best held out from training: features as the model takes them, or a
            `DMatrix`, which can also bring labels, weights, queries, survival times and margins.
        y: The target of each row of `X`, as `fit` takes it.
        sample_weight: A weight for each row of `X`.
        evals_result: The scores that `train` recorded. By default, an estimator's own.
        title: The page's heading.
    """
    subject = subject_of(model, evals_result)
    notes: list[str] = []
    with noting(notes):
        matrix = matrix_of(subject, X, y, sample_weight)
    return Report(compose(subject, matrix, str(title), notes=notes))
