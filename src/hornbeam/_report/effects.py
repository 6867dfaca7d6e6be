"""The two sections of SHAP values: a summary, and each leading feature's dependence plot."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from hornbeam._engine.arrays import F32, F64, I64, Mask
from hornbeam._engine.boost.explaining import explain
from hornbeam._engine.data.deriving import select_rows
from hornbeam._engine.data.reshaping import as_scipy, values_of
from hornbeam._engine.model.forest import LEAF, joined_nodes, trees_of
from hornbeam._report import charts
from hornbeam._report.charts import BLUE, DOTS, GREY, GUIDE, ORANGE, chart, name_lines, short
from hornbeam._report.page import Lack, Section, Table, number
from hornbeam._report.rows import MOST_DRAWN, Rows, needed
from hornbeam._report.subject import Subject, Task

_MOST_FEATURES = 12
_MOST_DEPENDENCES = 6
_MOST_SWARMS = 3
_MOST_COLUMNS = 30
_FEWEST_ROWS = 50
_MOST_CELLS = 20_000_000  # SHAP values in memory at once.
_MOST_VISITS = 500_000_000  # Rows times nodes, which bounds the time.
_CATEGORY = "#6f8f7c"


class Effects(NamedTuple):
    """The features that the model uses, from the largest mean effect down."""

    rows: Rows
    features: I64
    sizes: F64  # Outputs by features: the mean absolute SHAP value.
    shap: F32  # Rows by outputs by features.
    present: Any  # The rows' values, as a sparse matrix.

    def values(self, place: int) -> F64:
        """The rows' own values of a feature, with NaN where it is missing."""
        values, feature = np.full(self.rows.count, np.nan), self.features[place]
        if feature < self.present.shape[1]:  # A libsvm file may never mention it.
            column = self.present[:, [feature]].tocoo()
            values[column.row] = column.data
        return values


class Explanation:
    """SHAP values, worked out once for both sections."""

    def __init__(self, subject: Subject, rows: Rows | None) -> None:
        self.subject, self._rows = subject, rows

    @cached_property
    def effects(self) -> Effects:
        model, learner = self.subject.model, self.subject.learner
        nodes = joined_nodes(trees_of(model.rounds))
        used = np.unique(nodes["feature"][nodes["left"] != LEAF]).astype(np.int64)
        if model.linear:
            used = np.flatnonzero(model.linear.weights[:-1].any(axis=1))
        if not len(used):
            raise Lack("The model uses no feature, so there is nothing to explain.")
        affordable = _MOST_CELLS // (model.outputs * len(used)), _MOST_VISITS // (len(nodes) + 1)
        rows = needed(self._rows, "SHAP values")
        rows = rows.sample(max(_FEWEST_ROWS, min(MOST_DRAWN, *affordable)))
        step = max(1, _MOST_CELLS // (model.outputs * (model.num_features or 1)))
        parts = []
        for batch in np.split(np.arange(rows.count), range(step, rows.count, step)):
            dataset, rounds = select_rows(rows.dataset, batch), (0, self.subject.rounds)
            values = explain(
                learner.device, learner.predictor, dataset, rounds, exact=True, pairs=False
            )
            parts.append(values[:, :, used])
        shap = np.concatenate(parts)
        if model.linear:  # Its terms count from 0, and not from the usual row.
            shap -= shap.mean(axis=0)
        sizes = abs(shap).mean(axis=0, dtype=np.float64)
        order = np.argsort(-sizes.sum(axis=0), kind="stable")
        present = as_scipy(values_of(rows.dataset.features))
        return Effects(rows, used[order], sizes[:, order], shap[:, :, order], present)

    def name(self, place: int) -> str:
        return self.subject.features.name(int(self.effects.features[place]))

    def is_categorical(self, place: int) -> bool:
        return self.subject.features.type(int(self.effects.features[place])) == "c"

    def scale(self, output: int) -> str:
        subject = self.subject
        is_named = subject.model.outputs > 1 or subject.task is Task.BINARY
        return f"the {subject.margin}" + f" of {subject.outputs[output]}" * is_named


def summary(section: Section, explanation: Explanation) -> None:
    effects, outputs = explanation.effects, explanation.subject.outputs
    section.notes.append(
        f"A SHAP value is how far a feature moves one row's {explanation.subject.margin} from the "
        f"usual. On {effects.rows}, each counted once."
    )
    if len(effects.features) > _MOST_FEATURES:
        section.notes.append(f"The charts show the {_MOST_FEATURES} features that move it most.")
    leading = np.argsort(-effects.sizes.sum(axis=1), kind="stable")
    names = [explanation.name(place) for place in range(min(len(effects.features), 200))]
    top = names[:_MOST_FEATURES]
    caption = "The mean size of each feature's SHAP values."
    if len(outputs) == 1:
        with chart(section, "Mean effect", caption, lines=len(top)) as axes:
            axes.barh(range(len(top)), effects.sizes[0, : len(top)], height=0.7, color=BLUE)
            name_lines(axes, top)
            axes.grid(False, axis="y")
            axes.set_xlabel("Mean |SHAP value|")
    else:
        shown = np.sort(leading[:_MOST_COLUMNS])
        caption += f" For the {len(shown)} outputs that move most." * (len(shown) < len(outputs))
        kind, labels = outputs[0].split()[0], [outputs[at].split(" ", 1)[1] for at in shown]
        with chart(section, "Mean effect on each output", caption, lines=len(top)) as axes:
            charts.heatmap(axes, effects.sizes[shown, : len(top)].T, top, labels)
            axes.set_xlabel(kind.capitalize())
    if len(outputs) > _MOST_SWARMS:
        section.notes.append(
            f"Dots are drawn for the {_MOST_SWARMS} of the {len(outputs):,} outputs that move most."
        )
    for output in np.sort(leading[:_MOST_SWARMS]):
        _swarms(section, explanation, int(output))
    lines = list(zip(names, map(number, effects.sizes.mean(axis=0)), strict=False))
    section.tables.append(Table(("Feature", "Mean |SHAP value|"), lines, "As a table"))


def _swarms(section: Section, explanation: Explanation, output: int) -> None:
    effects = explanation.effects
    places = np.argsort(-effects.sizes[output], kind="stable")[:_MOST_FEATURES]
    caption = "A dot for each row: blue for a low value, red for a high one, grey if it is missing."
    caption += " Categories are green." * any(map(explanation.is_categorical, places))
    title = f"Effects on {explanation.scale(output)}"
    with chart(section, title, caption, lines=len(places)) as axes:
        axes.axvline(0, **GUIDE)
        for line, place in enumerate(places):
            shap, values = effects.shap[:, output, place], effects.values(place)
            heights, known = line + _spread(shap), ~np.isnan(values)
            axes.scatter(shap[~known], heights[~known], color=GREY, **DOTS)
            paint: dict[str, Any] = {"color": _CATEGORY}
            if not explanation.is_categorical(place):
                paint = {"c": _shades(values[known]), "cmap": "coolwarm", "vmin": 0, "vmax": 1}
            axes.scatter(shap[known], heights[known], **paint, **DOTS)
        name_lines(axes, [explanation.name(place) for place in places])
        axes.set_xlabel("SHAP value")


def _shades(values: F64) -> F64:
    """By rank, so that an outlier cannot take the whole scale. One value alone counts as high."""
    ranks: F64 = rankdata(values)
    if not len(ranks) or not np.ptp(ranks):
        return np.ones(len(ranks))
    shares: F64 = (ranks - ranks.min()) / np.ptp(ranks)
    # The scale's middle is the grey of a missing value.
    return np.where(shares < 0.5, shares * 0.66, 1 - (1 - shares) * 0.66)


def _spread(values: F32) -> F64:
    """Offsets across a line, wider where the values crowd."""
    span = float(np.ptp(values))
    bins = ((values - values.min()) / (span or 1) * 40).astype(np.int64)
    counts = np.bincount(bins)
    widths: F64 = 0.38 * np.sqrt(counts[bins] / counts.max())
    return widths * np.random.default_rng(0).uniform(-1, 1, len(values))


def dependence(section: Section, explanation: Explanation) -> None:
    effects = explanation.effects
    section.notes.append(
        "The SHAP values of the leading features, against their own values. Spread at one value "
        f"comes from interactions with other features. On {effects.rows}."
    )
    for place in range(min(len(effects.features), _MOST_DEPENDENCES)):
        output = int(effects.sizes[:, place].argmax())
        caption = f"Its effect on {explanation.scale(output)}"
        caption += ", the output that it moves most." if len(effects.sizes) > 1 else "."
        has_two_values = len(np.unique(effects.values(place))) <= 2
        draw = _by_category if has_two_values or explanation.is_categorical(place) else _by_value
        draw(section, explanation, place, effects.shap[:, output, place], caption)


def _near(values: F64) -> Mask:
    """The values that are present, less the few so far out that they would squeeze the rest."""
    is_present: Mask = ~np.isnan(values)
    if len(np.unique(values[is_present])) < 20:
        return is_present
    low, high = map(float, np.quantile(values[is_present], [0.005, 0.995]))
    return is_present & (abs(values - (low + high) / 2) <= 1.5 * (high - low))


def _by_value(
    section: Section, explanation: Explanation, place: int, shap: F32, caption: str
) -> None:
    values, name = explanation.effects.values(place), explanation.name(place)
    is_missing = np.isnan(values)
    known = _near(values)
    if far := np.count_nonzero(~known & ~is_missing):
        caption += f" It leaves out {far} far value(s)."
    with chart(section, name, caption) as axes:
        axes.axhline(0, **GUIDE)
        axes.scatter(values[known], shap[known], color=BLUE, alpha=0.45, **DOTS)
        if explanation.subject.is_date(int(explanation.effects.features[place])):
            axes.locator_params("x", nbins=4)
            axes.xaxis.set_major_formatter(lambda days, _: str(np.datetime64(round(days), "D")))
        axes.set(xlabel=short(name, 36), ylabel="SHAP value")
        if is_missing.any():
            strip = axes.inset_axes((1.05, 0, 0.16, 1), sharey=axes)
            strip.scatter(_spread(shap[is_missing]), shap[is_missing], color=GREY, **DOTS)
            strip.set_xticks([0], ["missing"])
            strip.set_xlim(-0.6, 0.6)
            strip.tick_params(left=False, labelleft=False)
            axes.update_datalim([(0, shap.min()), (0, shap.max())], updatex=False)
            axes.autoscale_view()


def _by_category(
    section: Section, explanation: Explanation, place: int, shap: F32, caption: str
) -> None:
    feature = int(explanation.effects.features[place])
    values = explanation.effects.values(place)
    seen, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    common = np.argsort(-counts, kind="stable")[:_MOST_FEATURES].tolist()
    if len(common) < len(seen):
        caption += f" The {len(common)} commonest of the {len(seen):,} categories in these rows."
    caption += " Orange marks are means."
    common.sort(key=lambda code: -shap[codes == code].mean())
    with chart(section, explanation.name(place), caption, lines=len(common) - 3) as axes:
        axes.axvline(0, **GUIDE)
        for line, code in enumerate(common):
            own, color = shap[codes == code], GREY if np.isnan(seen[code]) else BLUE
            axes.scatter(own, line + _spread(own), color=color, alpha=0.45, **DOTS)
            axes.plot(own.mean(), line, marker="|", markersize=12, mew=2, color=ORANGE)
        name_lines(axes, [explanation.subject.spell(feature, seen[code]) for code in common])
        axes.set_xlabel("SHAP value")
