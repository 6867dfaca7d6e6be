"""Figure 4: the weighted AUC over `gamma` and `lambda`."""

import itertools

import pandas as pd

from hornbeam.higgs._paper.run import COLOURS, PaperRun, new_figure
from hornbeam.higgs._recipes import Recipe
from hornbeam.higgs._scores import auc_gain, score

_GAMMAS = (0, 0.1)
_LAMBDAS = (0, 0.1, 1, 5, 10)


def figure4(run: PaperRun) -> str:
    """Write the figure and its numbers, and return a summary."""
    study = run.study
    recipes = [
        run.shortened(Recipe(params={"gamma": gamma, "lambda": penalty}))
        for gamma, penalty in itertools.product(_GAMMAS, _LAMBDAS)
    ]
    with run.bar(study.fits * sum(recipe.rounds for recipe in recipes), "Figure 4") as bar:
        predicted = [study.predictions(recipe, [bar]) for recipe in recipes]
    grid = pd.DataFrame(
        {
            "gamma": recipe.params["gamma"],
            "lambda": recipe.params["lambda"],
            "auc": score(study.scored, each).auc,
            "error_of_change": auc_gain(study.scored, predicted[0], each)[1],
        }
        for recipe, each in zip(recipes, predicted, strict=True)
    )

    figure, axes = new_figure("Figure 4: regularisation", "lambda", "weighted AUC")
    for (gamma, line), colour, shift in zip(
        grid.groupby("gamma"), COLOURS, (-0.03, 0.03), strict=False
    ):
        axes.errorbar(
            [place + shift for place in range(len(_LAMBDAS))],
            line["auc"],
            line["error_of_change"],
            color=colour,
            marker="o",
            elinewidth=0.8,
            label=f"gamma = {gamma:g}",
        )
    axes.set_xticks(range(len(_LAMBDAS)), [f"{penalty:g}" for penalty in _LAMBDAS])
    axes.legend(frameon=False, loc="upper left")  # Above the one point that has no bar.
    method = f"The baseline recipe, {recipes[0].rounds:,} trees. {study.describe()}"
    run.save_numbers("figure4.csv", grid)
    run.save_figure(
        "figure4.png", figure, method, "A bar is the error of the change from gamma = lambda = 0."
    )
    return (
        f"Over gamma and lambda, the AUC runs from {grid['auc'].min():.4f} to "
        f"{grid['auc'].max():.4f}.\n"
    )
