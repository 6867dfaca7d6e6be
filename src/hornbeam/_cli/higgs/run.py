"""`hornbeam higgs run`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hornbeam._cli import options
from hornbeam._cli.higgs.options import Data, Test


class RecipeName(StrEnum):
    baseline = "baseline"
    tuned = "tuned"


def run(
    data: Data,
    test: Test = None,
    recipe: Annotated[
        RecipeName, typer.Option(help="120 exact trees of depth 6, or 3,000 of depth 9.")
    ] = RecipeName.baseline,
    physics: Annotated[
        bool, typer.Option("--physics", help="Add the paper's 138 physics features.")
    ] = False,
    rounds: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Trees, if not the recipe's own number.")
    ] = None,
    pairs: options.Parameters = None,
    submission: Annotated[
        str | None, typer.Option(metavar="OUT", help="Write the test events' ranks, as CSV.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="OUT", help="Save the model: a .json or .ubj file.")
    ] = None,
    renormalise: Annotated[
        bool | None,
        typer.Option(
            "--renormalise/--no-renormalise",
            help="Rescale each class to the inclusive yield (the default), or keep the yields "
            "of a preselected file.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    skip: options.Skip = None,
    encoding: options.Encoding = None,
) -> None:
    """Train one of the paper's recipes, and print its AUC and AMS.

    Labelled test events are scored if there are any. Otherwise the scores are five-fold
    out-of-fold scores on the training events.
    """
    from hornbeam._cli.higgs import analysis
    from hornbeam._cli.output import check_csv, check_writable
    from hornbeam._cli.parameters import parse_parameters
    from hornbeam._engine import HornbeamError, warn
    from hornbeam.higgs import Recipe
    from hornbeam.higgs._study import Study

    parameters = parse_parameters(pairs)
    if "early_stopping_rounds" in parameters:
        raise HornbeamError("a recipe does not stop early. Set its length with --rounds N.")
    chosen = Recipe(recipe.value, physics=physics, rounds=rounds, params=parameters)
    if submission is not None:
        check_csv(submission, "--submission", inputs=[data, test])
    if model is not None:
        check_writable(model, "--model", inputs=[data, test])
    if submission and model and Path(submission).resolve() == Path(model).resolve():
        raise HornbeamError("--submission and --model name the same file.")

    study = Study.read(data, test, options.dialect(sep, decimal, skip, encoding))
    if submission is not None and study.test is None:
        raise HornbeamError("--submission ranks test events, and there are none. Add --test FILE.")
    if test is not None and study.is_cross_validated and submission is None:
        warn(f"'{test}' has no labels to score, and is not used. Rank it with --submission OUT.")
    scores = analysis.analyse(study, chosen, submission, model, renormalise)
    formatted = analysis.as_json if as_json else analysis.as_text
    print(formatted(study, chosen, scores, renormalise))
