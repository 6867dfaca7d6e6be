"""The section of learning curves: those that training recorded, and one replayed on the data."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from hornbeam._api.fitted import BoosterModel, FittedModel, is_linear
from hornbeam._engine import F64, I64
from hornbeam._evaluation.metrics import own_metrics, value_or_nan
from hornbeam._report.charts import COLORS, GUIDE, chart, shorten
from hornbeam._report.page import Section, Unavailable, truncation_note
from hornbeam._report.rows import ReportRows, require_rows

History = dict[str, dict[str, F64]]  # By metric, and then by the data's name.

_MOST_ROWS = 50_000
_MOST_STAGES = 50
_FEWEST_TO_MAGNIFY = 20


def _total_rounds(model: FittedModel) -> int:
    return 0 if model.booster is None else model.booster.num_boosted_rounds()


def curves(section: Section, model: FittedModel, rows: ReportRows | None, history: History) -> None:
    """Add the scores that training recorded, and the last metric replayed on the rows."""
    total = _total_rounds(model)
    for metric, sets in history.items():
        # A record that is shorter than the model comes from a run that continued it.
        lines = {
            name: (np.arange(1, len(each) + 1) + max(0, total - len(each)), each)
            for name, each in sets.items()
        }
        section.notes += truncation_note(
            len(COLORS), len(lines), f"sets that were scored by {metric}"
        )
        _draw(section, model, f"{metric} in training", "As training recorded it.", metric, lines)
    try:
        metric = own_metrics(model)[-1]  # The one that early stopping watches.
        sample, line = _replayed(model, rows, metric)
    except Unavailable as reason:
        if history:
            return
        raise Unavailable(f"No scores from training came with the model. {reason}") from None
    caption = f"The model cut short at each round, on {sample}."
    if any(tree.scale != 1 for tree in model.trees):
        caption += " Trees have the weights that dropout left them at the end."
    _draw(section, model, f"{metric} on this data", caption, metric, {"": line})
    if total >= _FEWEST_TO_MAGNIFY:
        is_late = line[0] > total // 5
        caption = "The same curve, without its steep start. A turn for the worse is overfitting."
        lines = {"": (line[0][is_late], line[1][is_late])}
        _draw(section, model, "The later rounds", caption, metric, lines)


def _replayed(
    model: FittedModel, rows: ReportRows | None, metric: str
) -> tuple[ReportRows, tuple[I64, F64]]:
    """Score the model cut short at some of its rounds. Return the rows used, and the curve."""
    if not isinstance(model, BoosterModel):
        raise Unavailable("It is made of several models, so it has no one curve.")
    if model.booster is not None and is_linear(model.booster):
        raise Unavailable(
            "A linear model keeps only its last round, so the others cannot be replayed."
        )
    total = _total_rounds(model)
    if not total:
        raise Unavailable("It has no rounds.")
    sample = require_rows(rows, "Replayed curves").sample(_MOST_ROWS, whole_queries=True)
    sample.require_labels("Replayed curves")
    if sample.adjusted is not None:
        raise Unavailable("Its wrapper was fitted to all of its rounds, so none can be replayed.")
    # Scores move fastest in the first rounds, so stages are closest there.
    spread = np.linspace(0, 1, _MOST_STAGES) ** 2 * total if total > _MOST_STAGES else range(total)
    stages = np.unique(np.ceil([*spread, model.rounds, total]).astype(np.int64))
    start = model.start_margins(sample.dataset)
    margins, values = start.astype(np.float64), []
    for rounds in pairwise(stages.tolist()):
        margins += model.margins(sample.dataset, rounds) - start
        predictions = sample.predictions_from(margins.astype(np.float32))
        values.append(value_or_nan(sample, metric, predictions))
    if not np.isfinite(values).any():
        raise Unavailable(f"{metric} is undefined on {sample}.")
    return sample, (stages[1:], np.array(values))


def _draw(
    section: Section,
    model: FittedModel,
    title: str,
    caption: str,
    metric: str,
    lines: Mapping[str, tuple[I64, F64]],
) -> None:
    is_in_view = any(len(rounds) and rounds[0] <= model.rounds for rounds, _ in lines.values())
    stopped_early = model.rounds < _total_rounds(model) and is_in_view
    if stopped_early:
        caption += " The dashed line marks the best round, which this page uses."
    with chart(section, title, caption, legend=[name for name in lines if name]) as axes:
        for (rounds, values), color in zip(lines.values(), COLORS, strict=False):
            axes.plot(rounds, values, color=color, marker="o" if len(rounds) < 20 else "")
        if stopped_early:
            axes.axvline(model.rounds, **GUIDE)
        axes.locator_params("x", integer=True, min_n_ticks=1)
        axes.set(xlabel="Round", ylabel=shorten(metric, 30))
