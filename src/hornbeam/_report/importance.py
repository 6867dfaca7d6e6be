"""The section on what the model itself says of its features."""

import numpy as np

from hornbeam._api.fitted import FittedModel, is_linear
from hornbeam._api.kfold import KFoldModel
from hornbeam._report.charts import BLUE, chart, shorten
from hornbeam._report.naming import output_names
from hornbeam._report.page import PageTable, Section, Unavailable, number, percent, truncation_note
from hornbeam.core import Booster
from hornbeam.plotting import plot_importance

_MOST_BARS = 15
_MOST_LINES = 200


def importance(section: Section, model: FittedModel) -> None:
    """Add the gains and splits of trees, a linear model's coefficients, or an ensemble's shares."""
    if model.booster is None:
        _columns(section, model)
        return
    booster = model.booster
    if model.rounds < booster.num_boosted_rounds():
        booster = booster[: model.rounds]
    if is_linear(booster):
        _coefficients(section, model, booster)
    else:
        _splits(section, booster)


def _columns(section: Section, model: FittedModel) -> None:
    assert model.importances is not None
    shares = dict(zip(model.schema.names, 100 * model.importances, strict=True))
    caption = "Each column's share in how far predictions move, on a sample of the training rows."
    if isinstance(model, KFoldModel):
        caption = "Each column's share in the gain of the splits, over all folds."
    _bars(section, "Columns", caption, shares, "Share, %", "{v:.1f}")
    lines = [(name, percent(shares[name] / 100)) for name in _largest(shares, _MOST_LINES)]
    section.tables.append(PageTable(("Column", "Share"), lines, _title(len(shares))))


def _splits(section: Section, booster: Booster) -> None:
    gains, counts = (booster.get_score("", kind) for kind in ("total_gain", "weight"))
    if not gains:
        raise Unavailable("The model has no splits, so no feature matters to it.")
    total = sum(gains.values()) or 1
    section.notes.append(
        f"The trees split on {len(gains):,} of the {booster.num_features():,} features."
    )
    shares = {name: 100 * gain / total for name, gain in gains.items()}
    caption = "How much of the fall in training loss came from splits on each feature."
    _bars(section, "Gain", caption, shares, "Share of all gain, %", "{v:.1f}")
    caption = "How often each is split on. This favours features with many values."
    _bars(section, "Splits", caption, counts, "Splits", "{v:,.0f}")
    lines = [
        (name, percent(shares[name] / 100), f"{counts[name]:,.0f}")
        for name in _largest(gains, _MOST_LINES)
    ]
    section.tables.append(PageTable(("Feature", "Gain", "Splits"), lines, _title(len(gains))))


def _coefficients(section: Section, model: FittedModel, booster: Booster) -> None:
    weights = booster.get_score()
    section.notes.append(
        "A coefficient depends on its feature's units. SHAP values compare features more fairly."
    )
    label, sizes = "Coefficient", weights
    if model.outputs > 1:
        label = "Mean size of the coefficients"
        sizes = {name: float(np.abs(each).mean()) for name, each in weights.items()}
    caption = f"What one unit of each feature adds to the {model.objective.margin_scale}."
    _bars(section, "Coefficients", caption, sizes, label, "{v:.3g}")
    outputs = output_names(model)[:10]
    section.notes += truncation_note(len(outputs), model.outputs, "outputs in the table")
    lines = [
        (name, *map(number, np.atleast_1d(weights[name])[: len(outputs)]))
        for name in _largest(sizes, _MOST_LINES)
    ]
    header = ("Feature", *(outputs if len(outputs) > 1 else [label]))
    section.tables.append(PageTable(header, lines, _title(len(weights))))


def _title(count: int) -> str:
    return "As a table" if count <= _MOST_LINES else f"The top {_MOST_LINES}, as a table"


def _largest(values: dict[str, float], most: int) -> list[str]:
    return sorted(values, key=lambda name: -abs(values[name]))[:most]


def _bars(
    section: Section, title: str, caption: str, values: dict[str, float], label: str, form: str
) -> None:
    names = sorted(_largest(values, _MOST_BARS), key=values.__getitem__)
    if len(names) < len(values):
        caption += f" The top {len(names)} of {len(values):,}."
    with chart(section, title, caption, lines=len(names)) as axes:
        plot_importance(
            {rank: values[name] for rank, name in enumerate(names)},
            ax=axes,
            height=0.7,
            title=None,
            xlabel=label,
            ylabel=None,
            values_format=form,
            color=BLUE,
        )
        # Two names may be the same once they are shortened, so they could not be the keys.
        axes.set_yticklabels(map(shorten, names))
        axes.grid(False, axis="y")
        low, high = axes.get_xlim()
        axes.set_xlim(low - (high - low) * 0.3 if low < 0 else low, high + (high - low) * 0.15)
