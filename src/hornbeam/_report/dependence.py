"""The section of each leading feature's SHAP values against its own values."""

import numpy as np

from hornbeam._engine import F32, F64, Mask
from hornbeam._report.charts import (
    BLUE,
    DOTS,
    GREY,
    GUIDE,
    ORANGE,
    chart,
    is_skewed,
    jitter,
    label_rows,
    scale_for_column,
    shorten,
    strip_for_missing,
)
from hornbeam._report.naming import format_value
from hornbeam._report.page import Section
from hornbeam._report.shap import Explanation

_MOST_PLOTS = 6
_MOST_CATEGORIES = 12


def dependence(section: Section, explanation: Explanation) -> None:
    """Add a dependence plot for each of the leading features."""
    sample = explanation.sample
    section.notes.append(
        "The SHAP values of the leading features, against their own values. Spread at one value "
        f"comes from interactions with other features. On {sample.rows}."
    )
    for rank in range(min(len(sample.features), _MOST_PLOTS)):
        output = int(sample.sizes[:, rank].argmax())
        caption = f"Its effect on {explanation.scale(output)}"
        caption += ", the output that it moves most." if len(sample.sizes) > 1 else "."
        has_two_values = len(np.unique(sample.values(rank))) <= 2
        draw = _by_category if has_two_values or explanation.is_categorical(rank) else _by_value
        draw(section, explanation, rank, sample.shap[:, output, rank], caption)


def _without_outliers(values: F64) -> Mask:
    """The values that are present, less the few so far out that they would squeeze the rest."""
    is_present: Mask = ~np.isnan(values)
    if len(np.unique(values[is_present])) < 20:
        return is_present
    low, high = map(float, np.quantile(values[is_present], [0.005, 0.995]))
    return is_present & (abs(values - (low + high) / 2) <= 1.5 * (high - low))


def _by_value(
    section: Section, explanation: Explanation, rank: int, shap: F32, caption: str
) -> None:
    values, name = explanation.sample.values(rank), explanation.name(rank)
    is_missing = np.isnan(values)
    column = explanation.column(rank)
    known = (
        ~is_missing if column.kind != "date" and is_skewed(values) else _without_outliers(values)
    )
    if far := np.count_nonzero(~known & ~is_missing):
        caption += f" It leaves out {far} far value(s)."
    with chart(section, name, caption) as axes:
        axes.set(xlabel=shorten(name, 30), ylabel="SHAP value")
        scale_for_column(axes, column, values)
        axes.axhline(0, **GUIDE)
        axes.scatter(values[known], shap[known], color=BLUE, alpha=0.45, **DOTS)
        if is_missing.any():
            strip = strip_for_missing(axes)
            strip.scatter(jitter(shap[is_missing]), shap[is_missing], color=GREY, **DOTS)
            axes.update_datalim([(0, shap.min()), (0, shap.max())], updatex=False)
            axes.autoscale_view()


def _by_category(
    section: Section, explanation: Explanation, rank: int, shap: F32, caption: str
) -> None:
    column = explanation.column(rank)
    values = explanation.sample.values(rank)
    seen, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    common = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES].tolist()
    if len(common) < len(seen):
        caption += f" The {len(common)} commonest of the {len(seen):,} categories in these rows."
    caption += " Orange marks are means."
    common.sort(key=lambda code: -shap[codes == code].mean())
    with chart(section, explanation.name(rank), caption, lines=len(common) - 3) as axes:
        axes.axvline(0, **GUIDE)
        for line, code in enumerate(common):
            own, color = shap[codes == code], GREY if np.isnan(seen[code]) else BLUE
            axes.scatter(own, line + jitter(own), color=color, alpha=0.45, **DOTS)
            axes.plot(own.mean(), line, marker="|", markersize=12, mew=2, color=ORANGE)
        label_rows(axes, [format_value(column, seen[code]) for code in common])
        axes.set_xlabel("SHAP value")
