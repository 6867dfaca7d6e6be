"""The page's heading, and its sections in their order."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from hornbeam._api.dmatrix import dataset_of
from hornbeam._report import classes, curves, effects, importance, numbers, queries, survival
from hornbeam._report.charts import COLORS, chart, histogram
from hornbeam._report.dependence import dependence
from hornbeam._report.page import Lack, Page, Section, first
from hornbeam._report.rows import Rows, needed
from hornbeam._report.scores import scores
from hornbeam._report.subject import Subject, Task
from hornbeam._report.tree import tree
from hornbeam.core import DMatrix

_FITS = {
    Task.BINARY: ("Calibration", classes.two_classes),
    Task.LABELS: ("Calibration", classes.several_labels),
    Task.CLASSES: ("Calibration", classes.several_classes),
    Task.NUMBERS: ("Residuals", numbers.residuals),
    Task.LEVELS: ("Calibration", numbers.levels),
    Task.RANKING: ("Ranking quality", queries.positions),
    Task.SURVIVAL: ("Survival by risk", survival.groups),
}


@contextmanager
def noting(notes: list[str]) -> Iterator[None]:
    """Keep the block's warnings for the page's readers, who did not see them being issued."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            yield
    finally:
        for each in caught:
            if each.category is UserWarning:
                notes.append(str(each.message))
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)


def compose(
    subject: Subject,
    matrix: DMatrix | None,
    title: str,
    *,
    source: str = "",
    unlabelled: str | None = None,
    notes: Sequence[str] = (),
) -> Page:
    """`source` names the data, and `unlabelled` says why it has no labels."""
    page, rows = Page(title, _model_facts(subject), list(notes), []), None
    if matrix is not None:
        with noting(page.notes):
            rows = Rows.of(subject, dataset_of(matrix, "X"), unlabelled)
        page.facts["Data"] = _data_facts(rows, source)
    explanation = effects.Explanation(subject, rows)
    fit_title, fit = _FITS[subject.task]

    @contextmanager
    def section(anchor: str, heading: str) -> Iterator[Section]:
        page.sections.append(Section(anchor, heading))
        try:
            yield page.sections[-1]
        except Lack as lack:
            page.sections[-1].lack = str(lack)

    with section("scores", "Scores") as own:
        scores(own, needed(rows, "Scores"))
    with section("curves", "Learning curves") as own:
        curves.curves(own, subject, rows)
    with section("importance", "Importance") as own:
        importance.importance(own, subject)
    with section("shap", "SHAP summary") as own:
        effects.summary(own, explanation)
    with section("dependence", "Dependence") as own:
        dependence(own, explanation)
    with section("fit", fit_title) as own:
        judged = needed(rows, "These charts")
        own.notes.append(f"On {judged}.")
        if judged.unlabelled:
            _predictions(own, judged)
        judged.require_labels("Comparisons with outcomes")
        fit(own, judged)
    with section("tree", "A tree") as own:
        tree(own, subject)
    return page


def _predictions(section: Section, rows: Rows) -> None:
    outputs, shown = rows.subject.outputs, rows.predictions[:, : len(COLORS)]
    section.notes += first(len(COLORS), len(outputs), "outputs")
    caption = "What the model predicts for these rows."
    with chart(section, "Predictions", caption, legend=outputs) as axes:
        for values, color in zip(shown.T, COLORS, strict=False):
            histogram(axes, values, rows.weights, color, span=shown)
        axes.set_xlabel("Prediction")


def _model_facts(subject: Subject) -> dict[str, str]:
    model = subject.model
    facts = {"Task": subject.task.value, "Objective": subject.objective}
    if subject.task in (Task.BINARY, Task.CLASSES):
        names = subject.classes
        facts["Classes"] = ", ".join(names) if len(names) <= 6 else f"{len(names):,}"
    elif model.outputs > 1:
        facts["Outputs"] = f"{model.outputs:,}"
    facts |= subject.facts()
    coded = subject.features.types.count("c")
    facts["Features"] = f"{model.num_features:,}" + f", {coded:,} categorical" * (coded > 0)
    return facts


def _data_facts(rows: Rows, source: str) -> str:
    fields = rows.dataset.fields
    parts = {
        f"{rows.total:,} row{'s' * (rows.total > 1)}" + f" of {source}" * bool(source): True,
        "unlabelled": rows.unlabelled,
        "weighted": "weight" in fields and np.ptp(fields["weight"]) > 0,
        "with base margins": "base_margin" in fields,
    }
    return ", ".join(part for part, holds in parts.items() if holds)
