"""The section of learning curves: those that training recorded, and one replayed on the data."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from hornbeam._engine import F64, I64, on_host
from hornbeam._report.blends import Blend
from hornbeam._report.charts import COLORS, GUIDE, chart, short
from hornbeam._report.page import Lack, Section, first
from hornbeam._report.rows import Rows, needed
from hornbeam._report.scores import measure, own_metrics
from hornbeam._report.subject import Subject

_MOST_ROWS = 50_000
_MOST_STAGES = 50
_FEWEST_TO_MAGNIFY = 20


def curves(section: Section, subject: Subject, rows: Rows | None) -> None:
    total = subject.whole.num_boosted_rounds()
    for metric, sets in subject.history.items():
        # A record that is shorter than the model comes from a run that continued it.
        lines = {
            name: (np.arange(1, len(each) + 1) + max(0, total - len(each)), each)
            for name, each in sets.items()
        }
        section.notes += first(len(COLORS), len(lines), f"sets that were scored by {metric}")
        _draw(section, subject, f"{metric} in training", "As training recorded it.", metric, lines)
    try:
        metric = own_metrics(subject)[-1]  # The one that early stopping watches.
        sample, line = _replayed(subject, rows, metric)
    except Lack as lack:
        if subject.history:
            return
        raise Lack(f"No scores from training came with the model. {lack}") from None
    caption = f"The model cut short at each round, on {sample}."
    if any(tree.scale != 1 for trees in subject.model.rounds for tree in trees):
        caption += " Trees have the weights that dropout left them at the end."
    _draw(section, subject, f"{metric} on this data", caption, metric, {"": line})
    if total >= _FEWEST_TO_MAGNIFY:
        is_late = line[0] > total // 5
        caption = "The same curve, without its steep start. A turn for the worse is overfitting."
        lines = {"": (line[0][is_late], line[1][is_late])}
        _draw(section, subject, "The later rounds", caption, metric, lines)


def _replayed(subject: Subject, rows: Rows | None, metric: str) -> tuple[Rows, tuple[I64, F64]]:
    learner, total = subject.whole._learner, subject.whole.num_boosted_rounds()
    if subject.model.linear:
        raise Lack("A linear model keeps only its last round, so the others cannot be replayed.")
    if isinstance(subject, Blend):
        raise Lack("It blends models that each stopped at their own round, so it has no one curve.")
    if not total:
        raise Lack("It has no rounds.")
    sample = needed(rows, "Replayed curves").sample(_MOST_ROWS, whole_queries=True)
    sample.require_labels("Replayed curves")
    # Scores move fastest in the first rounds, so stages are closest there.
    spread = np.linspace(0, 1, _MOST_STAGES) ** 2 * total if total > _MOST_STAGES else range(total)
    stages = np.unique(np.ceil([*spread, subject.rounds, total]).astype(np.int64))
    start = on_host(learner.predictor.start(learner.device, sample.dataset))
    margins, values = start.astype(np.float64), []
    for rounds in pairwise(stages.tolist()):
        margins += learner.margins(sample.dataset, rounds) - start
        values.append(measure(sample, metric, margins.astype(np.float32)))
    if not np.isfinite(values).any():
        raise Lack(f"{metric} is undefined on {sample}.")
    return sample, (stages[1:], np.array(values))


def _draw(
    section: Section,
    subject: Subject,
    title: str,
    caption: str,
    metric: str,
    lines: Mapping[str, tuple[I64, F64]],
) -> None:
    is_in_view = any(len(rounds) and rounds[0] <= subject.rounds for rounds, _ in lines.values())
    stopped_early = subject.whole is not subject.booster and is_in_view
    caption += " The dashed line marks the best round, which this page uses." * stopped_early
    with chart(section, title, caption, legend=[name for name in lines if name]) as axes:
        for (rounds, values), color in zip(lines.values(), COLORS, strict=False):
            axes.plot(rounds, values, color=color, marker="o" * (len(rounds) < 20))
        if stopped_early:
            axes.axvline(subject.rounds, **GUIDE)
        axes.locator_params("x", integer=True, min_n_ticks=1)
        axes.set(xlabel="Round", ylabel=short(metric, 30))
