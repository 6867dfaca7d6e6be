"""The page's sections, in their order."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from hornbeam._api.fitted import FittedModel
from hornbeam._api.kfold import KFoldModel
from hornbeam._evaluation.kinds import ModelKind, kind_of
from hornbeam._report import (
    actual_expected,
    classification,
    curves,
    importance,
    lift,
    ranking,
    record,
    regression,
    segments,
    shap,
    survival,
)
from hornbeam._report.challenger import Challenger, comparison
from hornbeam._report.charts import COLORS, chart, histogram, log_if_skewed
from hornbeam._report.columns import leading_features, reviewed_columns
from hornbeam._report.dependence import dependence
from hornbeam._report.drift import drift
from hornbeam._report.expectation import review_of
from hornbeam._report.naming import output_names
from hornbeam._report.overtraining import overtraining
from hornbeam._report.page import FactList, ReportPage, Section, Unavailable, truncation_note
from hornbeam._report.record import Origin
from hornbeam._report.rows import GivenRows, ReportRows, concerning, require_rows
from hornbeam._report.scores import scores
from hornbeam._report.sculpting import sculpting
from hornbeam._report.tree import tree

_FITS = {
    ModelKind.BINARY: ("Calibration", classification.binary_calibration),
    ModelKind.MULTILABEL: ("Calibration", classification.multilabel_calibration),
    ModelKind.MULTICLASS: ("Calibration", classification.multiclass_calibration),
    ModelKind.REGRESSION: ("Residuals", regression.residuals),
    ModelKind.QUANTILES: ("Calibration", regression.quantile_coverage),
    ModelKind.RANKING: ("Ranking quality", ranking.ranking_quality),
    ModelKind.SURVIVAL: ("Survival by risk", survival.survival_by_risk),
}


@dataclass
class Materials:
    """All that a front end has gathered for a page. Only the model is needed."""

    title: str
    model: FittedModel
    origin: Origin
    data: GivenRows | None = None
    training: GivenRows | None = None  # For the over-training check.
    second: GivenRows | None = None  # The table to look for drift in.
    challenger: Challenger | None = None
    history: curves.History = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # Warnings so far.


@contextmanager
def collecting_warnings(notes: list[str]) -> Iterator[None]:
    """Keep the block's warnings for the page's readers, who did not see them being issued."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            yield
    finally:
        for each in caught:
            if each.category is UserWarning and str(each.message) not in notes:
                notes.append(str(each.message))
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)


@contextmanager
def _section(page: ReportPage, anchor: str, heading: str) -> Iterator[Section]:
    page.sections.append(Section(anchor, heading))
    try:
        yield page.sections[-1]
    except Unavailable as reason:
        page.sections[-1].unavailable = str(reason)


def compose(given: Materials) -> ReportPage:
    """Make the page: how well the model does, then how it works, and then the record."""
    model, challenger = given.model, given.challenger
    names = record.stored_names(model) if given.data is None else given.data.names
    page = ReportPage(given.title, record.heading_facts(model, names), list(given.notes), [])
    if given.origin.steps or given.origin.adjustment:
        page.facts["Estimator"] = given.origin.name
    rows = None
    if given.data is not None:
        with collecting_warnings(page.notes):
            rows = ReportRows.of(given.data, challenger and challenger.predictions)
        page.facts["Data"] = record.describe_rows(given.data, bool(rows.unlabelled))
    explanation = shap.Explanation(model, rows)
    features = [] if rows is None else leading_features(explanation)

    with _section(page, "scores", "Scores") as own, collecting_warnings(page.notes):
        scores(own, require_rows(rows, "Scores"))
    if rows is not None:
        _add_physics(page, rows, given.training)
    if rows is not None and challenger is not None:
        page.facts["Challenger"] = challenger.name
        with _section(page, "challenger", "Challenger") as own, collecting_warnings(page.notes):
            comparison(own, rows, challenger)
    _add_fit(page, model, rows)
    if rows is not None and not rows.unlabelled:
        _add_review(page, rows, features)
    if rows is not None and given.second is not None:
        with collecting_warnings(page.notes), concerning("the table for drift"):
            second = ReportRows.of(given.second._replace(unlabelled="drift needs no labels."))
        with _section(page, "drift", "Drift") as own:
            drift(own, rows, second, features)
    _add_workings(page, given, rows, explanation)
    with _section(page, "record", "Record") as own:
        own.records += _records(given, rows)
        if rows is not None:
            record.columns_record(own, rows, reviewed_columns(rows, features, record.MOST_COLUMNS))
    return page


def _add_physics(page: ReportPage, rows: ReportRows, training: GivenRows | None) -> None:
    if training is not None:
        if isinstance(model := rows.model, KFoldModel):
            dataset = model.as_in_training(training.rows.dataset)
            training = training._replace(rows=replace(training.rows, dataset=dataset))
        with collecting_warnings(page.notes), concerning("the training rows"):
            seen = ReportRows.of(training)
        page.facts["Training data"] = record.describe_rows(training, bool(seen.unlabelled))
        with _section(page, "overtraining", "Over-training") as own:
            overtraining(own, rows, seen)
    if rows.spectator is not None:
        with _section(page, "sculpting", f"Sculpting of {rows.spectator.name}") as own:
            sculpting(own, rows)


def _add_fit(page: ReportPage, model: FittedModel, rows: ReportRows | None) -> None:
    """Add the task's own charts. For counts, the lift takes the place of the residuals."""
    has_lift = rows is not None and lift.has_lift(rows)
    is_replaced = rows is not None and has_lift and regression.residuals_say_nothing(rows)
    if rows is not None and has_lift:
        with _section(page, "lift", "Lift") as own:
            lift.lift(own, rows, shows_spread=is_replaced)
    if is_replaced:
        return
    title, fit = _FITS[kind_of(model)]
    with _section(page, "fit", title) as own:
        scored = require_rows(rows, "These charts")
        own.notes.append(f"On {scored}.")
        if scored.unlabelled:
            _predictions(own, scored)
        scored.require_labels("Comparisons with outcomes")
        fit(own, scored)


def _add_review(page: ReportPage, rows: ReportRows, features: Sequence[int]) -> None:
    """Add actual against expected, and the worst segments, where the task has such a thing."""
    try:
        review = review_of(rows, reviewed_columns(rows, features, segments.MOST_COLUMNS))
    except Unavailable:  # The scores have said why.
        return
    if review is None:
        return
    (expectation, columns), is_ranker = review, kind_of(rows.model) is ModelKind.RANKING
    # The last column is the exposure or the size of a query, if the rows have either.
    last = columns[-1:] if is_ranker or rows.exposure is not None else []
    leading = columns[: len(columns) - len(last)][: actual_expected.MOST_CHARTS - len(last)]
    with _section(
        page, "expected", "Kinds of query" if is_ranker else "Actual against expected"
    ) as own:
        if is_ranker:
            own.notes.append(
                "Along the columns that are the same throughout a query, for the queries that have "
                "a relevant row. Their overall mean stands for what is expected."
            )
        else:
            own.notes.append(f"Along the leading columns, on {rows}.")
            balance = actual_expected.overall_balance(expectation)
            if rows.model.objective.margin_scale == "log hazard":
                own.notes += [
                    balance.text,
                    "The baseline hazard is from these rows, so the totals must agree.",
                ]
            else:
                own.finding = balance
        own.notes.append("Bars are 95% intervals, so about one in twenty misses by chance.")
        actual_expected.actual_expected(own, expectation, [*leading, *last])
    with _section(page, "segments", "Worst segments") as own:
        # A fault along the exposure would come up again in each pair that had it.
        paired = len(columns) - (rows.exposure is not None)
        segments.segments(own, expectation, columns, min(paired, segments.MOST_PAIRED))


def _add_workings(
    page: ReportPage, given: Materials, rows: ReportRows | None, explanation: shap.Explanation
) -> None:
    """Add the sections on the trees themselves."""
    first = len(page.sections)
    with _section(page, "curves", "Learning curves") as own:
        curves.curves(own, given.model, rows, given.history)
    with _section(page, "importance", "Importance") as own:
        importance.importance(own, given.model)
    with _section(page, "shap", "SHAP summary") as own:
        shap.summary(own, explanation)
    with _section(page, "dependence", "Dependence") as own:
        dependence(own, explanation)
    with _section(page, "tree", "A tree") as own:
        tree(own, given.model)
    for own in page.sections[first + 1 :]:
        if given.origin.adjustment and not own.unavailable:
            own.notes.append(f"This is the model before {given.origin.adjustment}.")
        if given.origin.steps and not own.unavailable:
            own.notes.append(
                "Its features are the transformers' outputs, so may be scaled or encoded."
            )


def _records(given: Materials, rows: ReportRows | None) -> Iterator[FactList]:
    yield record.model_record("Model", given.model, given.origin)
    if (challenger := given.challenger) and challenger.model and challenger.origin:
        yield record.model_record("Challenger", challenger.model, challenger.origin)
    if given.data is not None and rows is not None:
        yield record.data_record("Data", given.data, not rows.unlabelled)
    if given.training is not None:
        yield record.data_record("Training data", given.training, not given.training.unlabelled)
    if given.second is not None:
        yield record.data_record("Second table", given.second, is_labelled=False)
    yield record.software_record()


def _predictions(section: Section, rows: ReportRows) -> None:
    outputs, shown = output_names(rows.model), rows.predictions[:, : len(COLORS)]
    section.notes += truncation_note(len(COLORS), len(outputs), "outputs")
    caption = "What the model predicts for these rows."
    with chart(section, "Predictions", caption, legend=outputs) as axes:
        axes.set_xlabel("Prediction")
        log_if_skewed(axes.xaxis, np.ravel(shown))
        for values, color in zip(shown.T, COLORS, strict=False):
            histogram(axes, values, rows.weights, color, span=shown)
