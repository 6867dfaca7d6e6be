"""The section of scores, each beside a constant's."""

import math

from hornbeam._evaluation.kinds import ModelKind, kind_of
from hornbeam._evaluation.metrics import BALANCE, deviance_of
from hornbeam._evaluation.scores import Score, scores_of
from hornbeam._report.page import Finding, ScoreCard, Section, number
from hornbeam._report.rows import ReportRows

_TITLES = {"r2": "R²", "d2": "D²", BALANCE: "A/E"}
_TOLERANCE = 1e-4  # Two ways to the same constant differ by less.


def scores(section: Section, rows: ReportRows) -> None:
    """Add a card for each metric, and say whether the model beats a constant."""
    rows.require_labels("Scores")
    model, found, baseline = rows.model, scores_of(rows), _baseline(rows)
    section.notes.append(f"On {rows}. If the model was trained on them, expect worse on new ones.")
    for score in found:
        remarks = [f"{score.meaning}; {score.better} is better"]
        if not math.isfinite(score.model):
            remarks = ["These rows have only one class, or are outside the metric's domain"]
        elif score.metric != BALANCE:
            remarks.append(f"{baseline.capitalize()} scores {number(score.constant)}")
        title = _TITLES.get(score.metric, score.metric)
        section.scores.append(ScoreCard(title, number(score.model), remarks))
    if rows.exposure is not None:
        section.notes.append(
            "Predictions include the exposure, and a deviance is a mean over rows. Gini and lift "
            "order the rows by predicted rate, and count shares of the exposure."
        )
    if kind_of(model) is ModelKind.RANKING:
        section.notes.append("A query with no relevant row scores 1.")
    elif model.outputs > 1 and kind_of(model) is not ModelKind.MULTICLASS:
        section.notes.append("Each score is over all of the outputs.")
    lead = next((each for each in found if each.metric == deviance_of(model)), found[0])
    if math.isfinite(lead.model) and math.isfinite(lead.constant):
        section.finding = _finding(lead, baseline)


def _baseline(rows: ReportRows) -> str:
    if kind_of(rows.model) is ModelKind.RANKING:
        return "a random order"
    if rows.exposure is not None:
        return "a constant rate"
    return "a constant" if rows.dataset.base_margin is None else "the offset with a constant"


def _finding(score: Score, baseline: str) -> Finding:
    is_tied = math.isclose(score.model, score.constant, rel_tol=_TOLERANCE)
    is_better = not is_tied and (score.model > score.constant) == (score.better == "higher")
    return Finding(
        f"The model {'beats' if is_better else 'is no better than'} {baseline}: {score.metric} is "
        f"{number(score.model)}, against {number(score.constant)}.",
        needs_attention=not is_better,
    )
