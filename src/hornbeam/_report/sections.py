"""The page's heading, and its sections in their order."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from hornbeam._api.fitted import FittedModel, is_linear
from hornbeam._api.kfold import KFoldModel
from hornbeam._engine import within
from hornbeam._report import classification, curves, importance, ranking, regression, shap, survival
from hornbeam._report.charts import COLORS, chart, histogram
from hornbeam._report.dependence import dependence
from hornbeam._report.naming import ModelKind, class_labels, kind_of, output_names
from hornbeam._report.overtraining import overtraining
from hornbeam._report.page import ReportPage, Section, Unavailable, truncation_note
from hornbeam._report.rows import GivenRows, ReportRows, require_rows
from hornbeam._report.scores import scores
from hornbeam._report.sculpting import sculpting
from hornbeam._report.tree import tree

_FITS = {
    ModelKind.BINARY: ("Calibration", classification.binary_calibration),
    ModelKind.MULTILABEL: ("Calibration", classification.multilabel_calibration),
    ModelKind.MULTICLASS: ("Calibration", classification.multiclass_calibration),
    ModelKind.REGRESSION: ("Residuals", regression.residuals),
    ModelKind.QUANTILES: ("Calibration", regression.quantile_coverage),
    ModelKind.RANKING: ("Ranking quality", ranking.relevance_by_position),
    ModelKind.SURVIVAL: ("Survival by risk", survival.survival_by_risk),
}


@contextmanager
def collecting_warnings(notes: list[str]) -> Iterator[None]:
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
    model: FittedModel,
    given: GivenRows | None,
    title: str,
    *,
    training: GivenRows | None = None,
    notes: Sequence[str] = (),
    history: curves.History | None = None,
) -> ReportPage:
    """Make the page about a model, and about any rows.

    `training` adds the over-training check, and the rows' spectator the sculpting.
    """
    page, rows = ReportPage(title, _model_facts(model), list(notes), []), None
    if given is not None:
        with collecting_warnings(page.notes):
            rows = ReportRows.of(model, given)
        page.facts["Data"] = _data_facts(rows, given.source)
    seen = None
    if training is not None:
        if isinstance(model, KFoldModel):
            training = training._replace(dataset=model.as_in_training(training.dataset))
        with collecting_warnings(page.notes), within("the training rows"):
            seen = ReportRows.of(model, training)
        page.facts["Training data"] = _data_facts(seen, training.source)
    explanation = shap.Explanation(model, rows)
    fit_title, fit = _FITS[kind_of(model)]

    @contextmanager
    def section(anchor: str, heading: str) -> Iterator[Section]:
        page.sections.append(Section(anchor, heading))
        try:
            yield page.sections[-1]
        except Unavailable as reason:
            page.sections[-1].unavailable = str(reason)

    with section("scores", "Scores") as own:
        scores(own, require_rows(rows, "Scores"))
    if seen is not None:
        with section("overtraining", "Over-training") as own:
            overtraining(own, require_rows(rows, "Comparisons with training"), seen)
    if rows is not None and rows.spectator is not None:
        with section("sculpting", f"Sculpting of {rows.spectator.name}") as own:
            sculpting(own, rows)
    with section("curves", "Learning curves") as own:
        curves.curves(own, model, rows, history or {})
    with section("importance", "Importance") as own:
        importance.importance(own, model)
    with section("shap", "SHAP summary") as own:
        shap.summary(own, explanation)
    with section("dependence", "Dependence") as own:
        dependence(own, explanation)
    with section("fit", fit_title) as own:
        scored = require_rows(rows, "These charts")
        own.notes.append(f"On {scored}.")
        if scored.unlabelled:
            _predictions(own, scored)
        scored.require_labels("Comparisons with outcomes")
        fit(own, scored)
    with section("tree", "A tree") as own:
        tree(own, model)
    return page


def _predictions(section: Section, rows: ReportRows) -> None:
    outputs, shown = output_names(rows.model), rows.predictions[:, : len(COLORS)]
    section.notes += truncation_note(len(COLORS), len(outputs), "outputs")
    caption = "What the model predicts for these rows."
    with chart(section, "Predictions", caption, legend=outputs) as axes:
        for values, color in zip(shown.T, COLORS, strict=False):
            histogram(axes, values, rows.weights, color, span=shown)
        axes.set_xlabel("Prediction")


def _model_facts(model: FittedModel) -> dict[str, str]:
    kind, columns = kind_of(model), model.schema.columns
    facts = {"Task": kind.value, "Objective": model.objective.name}
    if kind in (ModelKind.BINARY, ModelKind.MULTICLASS):
        names = class_labels(model)
        facts["Classes"] = ", ".join(names) if len(names) <= 6 else f"{len(names):,}"
    elif model.outputs > 1:
        facts["Outputs"] = f"{model.outputs:,}"
    facts |= _size_facts(model)
    facts["Features"] = f"{len(columns):,}"
    if categorical := sum(column.kind == "category" for column in columns):
        facts["Features"] += f", {categorical:,} categorical"
    return facts


def _size_facts(model: FittedModel) -> dict[str, str]:
    trees, booster = model.trees, model.booster
    if isinstance(model, KFoldModel):
        return {"Model": f"{len(model.members)} folds, by {model.by}", "Trees": f"{len(trees):,}"}
    if booster is None:
        estimator = "AutoRegressor" if model.schema.classes is None else "AutoClassifier"
        return {"Model": estimator, "Trees": f"{len(trees):,}"}
    rounds, total = f"{model.rounds:,}", booster.num_boosted_rounds()
    if model.rounds < total:
        rounds += f", the best of {total:,}"
    if not trees:
        return {"Rounds": rounds, "Trees": "None: it is linear" if is_linear(booster) else "None"}
    depth = max(each.depth for each in trees)
    return {"Rounds": rounds, "Trees": f"{len(trees):,}, of depth up to {depth}"}


def _data_facts(rows: ReportRows, source: str) -> str:
    fields = rows.dataset.fields
    count = f"{rows.total:,} rows" if rows.total > 1 else "1 row"
    parts = [f"{count} of {source}" if source else count]
    if rows.unlabelled:
        parts.append("unlabelled")
    if "weight" in fields and np.ptp(fields["weight"]) > 0:
        parts.append("weighted")
        if negative := int((fields["weight"] < 0).sum()):
            parts.append(f"{negative:,} of them negatively")
    if "base_margin" in fields:
        parts.append("with base margins")
    return ", ".join(parts)
