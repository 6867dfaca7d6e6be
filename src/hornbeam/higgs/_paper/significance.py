"""Table 1, and the AMS curves of its four models."""

from dataclasses import asdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from hornbeam.higgs._layout import Floats
from hornbeam.higgs._paper.run import COLOURS, PaperRun, new_figure
from hornbeam.higgs._recipes import Recipe
from hornbeam.higgs._scores import SELECTED_SHARE, Score, ams_curve, auc_gain, score
from hornbeam.higgs._study import Study

# The paper's AMS on the 550,000 test events, without and with physics features.
_PAPER = {"baseline": (3.64655, 3.65860), "tuned": (3.71142, 3.72370)}
_PAPER_ONLY = {"R gbm": (3.38356, 3.38422), "scikit-learn": (3.55236, 3.56985)}
_FEATURES = ("30", "30 + physics")
_CURVE_POINTS = 1000


class _Model(NamedTuple):
    recipe: Recipe
    predictions: Floats
    score: Score


def table1(run: PaperRun) -> str:
    """Write the table and the AMS curves, and return the table as Markdown."""
    study = run.study
    recipes = [
        run.shortened(Recipe(name, physics=physics)) for name in _PAPER for physics in (False, True)
    ]
    with run.bar(study.fits * sum(recipe.rounds for recipe in recipes), "Table 1") as bar:
        predicted = [study.predictions(recipe, [bar]) for recipe in recipes]
    models = [
        _Model(recipe, each, score(study.scored, each))
        for recipe, each in zip(recipes, predicted, strict=True)
    ]
    rows = [
        _key(recipe) | asdict(found) | {"paper_ams": _PAPER[recipe.name][recipe.physics]}
        for recipe, _, found in models
    ]
    text = _markdown(study, models)
    run.save_text("table1.md", text)
    run.save_numbers("table1.csv", pd.DataFrame(rows))
    _draw_curves(run, models)
    return text


def _key(recipe: Recipe) -> dict[str, object]:
    return {"recipe": recipe.name, "physics": recipe.physics, "trees": recipe.rounds}


def _markdown(study: Study, models: list[_Model]) -> str:
    rows = [
        (
            f"{recipe.name}, {recipe.rounds:,} trees",
            _FEATURES[recipe.physics],
            f"{found.auc:.4f} ± {found.auc_error:.4f}",
            f"{found.ams:.2f} ± {found.ams_error:.2f}",
            f"{_PAPER[recipe.name][recipe.physics]:.5f}",
        )
        for recipe, _, found in models
    ]
    rows += [
        (name, features, "", "", f"{value:.5f}")
        for name, values in _PAPER_ONLY.items()
        for features, value in zip(_FEATURES, values, strict=True)
    ]
    header = ("model", "features", "weighted AUC", "AMS", "the paper's AMS")
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    table = [
        "| " + " | ".join(map(str.ljust, row, widths)) + " |"
        for row in (header, ["-" * width for width in widths], *rows)
    ]
    gains = [
        "Physics features change the {} recipe's AUC by {:+.4f} ± {:.4f}.".format(
            plain.recipe.name, *auc_gain(study.scored, plain.predictions, physics.predictions)
        )
        for plain, physics in zip(models[::2], models[1::2], strict=True)
    ]
    notes = [f"{study.describe()} The AMS is for the top {SELECTED_SHARE:.0%}.", study.caveat()]
    return "\n".join([*table, "", *filter(None, notes), *gains, ""])


def _draw_curves(run: PaperRun, models: list[_Model]) -> None:
    figure, axes = new_figure("AMS against the threshold", "events selected (%)", "AMS")
    curves = []
    for (recipe, predictions, _), colour in zip(models, COLOURS, strict=True):
        curve = ams_curve(run.study.scored, predictions)
        steps = np.linspace(0, 1, _CURVE_POINTS + 1)[1:]
        curve = curve.iloc[np.unique(curve["share"].searchsorted(steps))]
        curves.append(curve.assign(**_key(recipe)))
        percent, ams, error = 100 * curve["share"], curve["ams"], curve["ams_error"]
        label = recipe.name + (" + physics" if recipe.physics else "")
        axes.plot(percent, ams, color=colour, linewidth=1.2, label=label)
        if len(curves) == 1:
            low, high = ams - error, ams + error
            axes.fill_between(percent, low, high, facecolor=colour, alpha=0.15, label="its error")
    axes.axvline(100 * SELECTED_SHARE, color="0.4", linestyle=":", label="the submission's cut")
    axes.set(xlim=(0, 100), ylim=(0, None))
    axes.legend(frameon=False)
    run.save_numbers("ams_curve.csv", pd.concat(curves))
    run.save_figure("ams_curve.png", figure, run.study.describe(), run.study.caveat())
