"""SHAP values of a sample of the rows, and the section that summarises them."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from hornbeam._api.fitted import FittedModel, is_linear
from hornbeam._engine import F32, F64, I64, select_rows
from hornbeam._evaluation.kinds import ModelKind, kind_of
from hornbeam._report import charts
from hornbeam._report.charts import BLUE, DOTS, GREY, GUIDE, chart, label_rows
from hornbeam._report.naming import margin_name, output_names
from hornbeam._report.page import PageTable, Section, Unavailable, number
from hornbeam._report.rows import MOST_DRAWN, ReportRows, require_rows
from hornbeam._tabular.columns import Column

_MOST_FEATURES = 12
_MOST_BEESWARMS = 3
_MOST_COLUMNS = 30
_FEWEST_ROWS = 50
_MOST_CELLS = 20_000_000  # SHAP values in memory at once.
_MOST_VISITS = 500_000_000  # Rows times nodes, which bounds the time.
_CATEGORY = "#6f8f7c"


class ShapSample(NamedTuple):
    """The SHAP values of the features that the model uses, ranked by their mean size."""

    rows: ReportRows
    features: I64
    sizes: F64  # Outputs by features: the mean absolute SHAP value.
    shap: F32  # Rows by outputs by features.

    def values(self, rank: int) -> F64:
        """The rows' own values of a feature, with NaN where it is missing."""
        return self.rows.column(self.features[rank]).values.astype(np.float64)


class Explanation:
    """SHAP values, worked out once for the summary and the dependence plots."""

    def __init__(self, model: FittedModel, rows: ReportRows | None) -> None:
        self.model, self._rows = model, rows

    @cached_property
    def sample(self) -> ShapSample:
        model, used = self.model, self.model.used_columns()
        nodes = sum(len(tree.nodes) for tree in model.trees)
        if not len(used):
            raise Unavailable("The model uses no feature, so there is nothing to explain.")
        affordable = _MOST_CELLS // (model.outputs * len(used)), _MOST_VISITS // (nodes + 1)
        rows = require_rows(self._rows, "SHAP values")
        rows = rows.sample(max(_FEWEST_ROWS, min(MOST_DRAWN, *affordable)))
        step = max(1, _MOST_CELLS // (model.outputs * len(model.schema.columns)))
        batches = np.split(np.arange(rows.count), range(step, rows.count, step))
        parts = (model.shap_values(select_rows(rows.dataset, each)) for each in batches)
        shap = np.concatenate([part[:, :, used] for part in parts], dtype=np.float32)
        if model.booster is not None and is_linear(model.booster):
            shap -= shap.mean(axis=0)  # Its terms count from 0, and not from the usual row.
        sizes = abs(shap).mean(axis=0, dtype=np.float64)
        order = np.argsort(-sizes.sum(axis=0), kind="stable")
        return ShapSample(rows, used[order], sizes[:, order], shap[:, :, order])

    def column(self, rank: int) -> Column:
        return self.model.schema.columns[int(self.sample.features[rank])]

    def name(self, rank: int) -> str:
        return self.column(rank).name

    def is_categorical(self, rank: int) -> bool:
        return self.column(rank).kind == "category"

    def scale(self, output: int) -> str:
        """What an output's SHAP values are in units of."""
        model = self.model
        is_named = model.outputs > 1 or kind_of(model) is ModelKind.BINARY
        return f"the {margin_name(model, output) if is_named else model.objective.margin_scale}"


def summary(section: Section, explanation: Explanation) -> None:
    """Add the mean size of each feature's SHAP values, and beeswarm plots of them."""
    sample, outputs = explanation.sample, output_names(explanation.model)
    scale = explanation.model.objective.margin_scale
    section.notes.append(
        f"A SHAP value is how far a feature moves one row's {scale} from the usual. "
        f"On {sample.rows}, each counted once."
    )
    if len(sample.features) > _MOST_FEATURES:
        section.notes.append(f"The charts show the {_MOST_FEATURES} features that move it most.")
    leading = np.argsort(-sample.sizes.sum(axis=1), kind="stable")
    names = [explanation.name(rank) for rank in range(min(len(sample.features), 200))]
    top = names[:_MOST_FEATURES]
    caption = "The mean size of each feature's SHAP values."
    if len(outputs) == 1:
        with chart(section, "Mean effect", caption, lines=len(top)) as axes:
            axes.barh(range(len(top)), sample.sizes[0, : len(top)], height=0.7, color=BLUE)
            label_rows(axes, top)
            axes.grid(False, axis="y")
            axes.set_xlabel("Mean |SHAP value|")
    else:
        shown = np.sort(leading[:_MOST_COLUMNS])
        if len(shown) < len(outputs):
            caption += f" For the {len(shown)} outputs that move most."
        kind, labels = outputs[0].split()[0], [outputs[at].split(" ", 1)[1] for at in shown]
        with chart(section, "Mean effect on each output", caption, lines=len(top)) as axes:
            charts.heatmap(axes, sample.sizes[shown, : len(top)].T, top, labels)
            axes.set_xlabel(kind.capitalize())
    if len(outputs) > _MOST_BEESWARMS:
        section.notes.append(
            f"Dots are drawn for the {_MOST_BEESWARMS} of the {len(outputs):,} outputs that move "
            "most."
        )
    for output in np.sort(leading[:_MOST_BEESWARMS]):
        _beeswarm(section, explanation, int(output))
    lines = list(zip(names, map(number, sample.sizes.mean(axis=0)), strict=False))
    section.tables.append(PageTable(("Feature", "Mean |SHAP value|"), lines, "As a table"))


def _beeswarm(section: Section, explanation: Explanation, output: int) -> None:
    sample = explanation.sample
    ranks = np.argsort(-sample.sizes[output], kind="stable")[:_MOST_FEATURES]
    caption = "A dot for each row: blue for a low value, red for a high one, grey if it is missing."
    if any(map(explanation.is_categorical, ranks)):
        caption += " Categories are green."
    title = f"Effects on {explanation.scale(output)}"
    with chart(section, title, caption, lines=len(ranks)) as axes:
        axes.axvline(0, **GUIDE)
        for line, rank in enumerate(ranks):
            shap, values = sample.shap[:, output, rank], sample.values(rank)
            heights, known = line + charts.jitter(shap), ~np.isnan(values)
            axes.scatter(shap[~known], heights[~known], color=GREY, **DOTS)
            paint: dict[str, Any] = {"color": _CATEGORY}
            if not explanation.is_categorical(rank):
                paint = {"c": _shades(values[known]), "cmap": "coolwarm", "vmin": 0, "vmax": 1}
            axes.scatter(shap[known], heights[known], **paint, **DOTS)
        label_rows(axes, [explanation.name(rank) for rank in ranks])
        axes.set_xlabel("SHAP value")


def _shades(values: F64) -> F64:
    """A colour for each value, by rank so that an outlier cannot take the whole scale."""
    ranks: F64 = rankdata(values)
    if not len(ranks) or not np.ptp(ranks):
        return np.ones(len(ranks))
    shares: F64 = (ranks - ranks.min()) / np.ptp(ranks)
    # The scale's middle is the grey of a missing value.
    return np.where(shares < 0.5, shares * 0.66, 1 - (1 - shares) * 0.66)
