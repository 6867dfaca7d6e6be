"""SHAP values, and the section that sums them up."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from hornbeam._engine import F32, F64, I64, as_scipy, select_rows, values_of
from hornbeam._report import charts
from hornbeam._report.charts import BLUE, DOTS, GREY, GUIDE, chart, name_lines
from hornbeam._report.page import Lack, Section, Table, number
from hornbeam._report.rows import MOST_DRAWN, Rows, needed
from hornbeam._report.subject import Subject, Task

_MOST_FEATURES = 12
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
    """SHAP values, worked out once for the summary and the dependence plots."""

    def __init__(self, subject: Subject, rows: Rows | None) -> None:
        self.subject, self._rows = subject, rows

    @cached_property
    def effects(self) -> Effects:
        model, (used, nodes) = self.subject.model, self.subject.usage()
        if not len(used):
            raise Lack("The model uses no feature, so there is nothing to explain.")
        affordable = _MOST_CELLS // (model.outputs * len(used)), _MOST_VISITS // (nodes + 1)
        rows = needed(self._rows, "SHAP values")
        rows = rows.sample(max(_FEWEST_ROWS, min(MOST_DRAWN, *affordable)))
        step = max(1, _MOST_CELLS // (model.outputs * (model.num_features or 1)))
        batches = np.split(np.arange(rows.count), range(step, rows.count, step))
        parts = ((select_rows(rows.dataset, each), rows.places[each]) for each in batches)
        shap = np.concatenate([self.subject.shap(*part)[:, :, used] for part in parts])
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
            heights, known = line + charts.spread(shap), ~np.isnan(values)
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
