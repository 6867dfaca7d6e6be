"""`hornbeam train`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from hornbeam._cli import options
from hornbeam._cli.messages import note, result

if TYPE_CHECKING:
    from hornbeam._pipeline.data import TrainingData
    from hornbeam._pipeline.storage import Storage

_NOT_WITH_AUTO = ("rounds", "group", "event", "offset", "memory_limit", "scheduler")


def train(
    context: typer.Context,
    data: options.Files,
    model: Annotated[
        str, typer.Option(metavar="OUT", help="Where to save the model: a .json or .ubj file.")
    ],
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="The column to predict. Not for libsvm.")
    ] = None,
    weight: options.Weight = None,
    group: options.Group = None,
    event: options.Event = None,
    offset: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="The column of base margins, such as log exposures."),
    ] = None,
    category: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Take its numbers or dates as categories. Repeatable."),
    ] = None,
    ignore: options.Ignore = None,
    missing: options.Missing = None,
    valid: Annotated[
        str | None, typer.Option(metavar="DATA", help="A file to score after each round.")
    ] = None,
    auto: Annotated[
        bool, typer.Option("--auto", help="Choose the parameters, and blend several models.")
    ] = False,
    memory_limit: options.MemoryLimit = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Train on this Dask cluster, which reads the files."),
    ] = None,
    rounds: options.Rounds = 100,
    pairs: options.Parameters = None,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    skip: options.Skip = None,
    encoding: options.Encoding = None,
    date_format: options.DateFormat = None,
) -> None:
    """Train a model on a table, and save it.

    The objective is picked from the target, unless -p objective=NAME sets it. With --valid,
    -p early_stopping_rounds=N stops once N rounds have brought no gain, and keeps the best round.
    """
    from hornbeam._cli.output import check_model
    from hornbeam._cli.parameters import parse_training_options
    from hornbeam._pipeline.data import read_training_data
    from hornbeam._pipeline.training import check_parameters, open_storage
    from hornbeam._tabular.chunk_reader import Roles
    from hornbeam._tabular.formats import files_in

    parameters = parse_training_options(pairs)
    inputs = [name for each in (data, valid) if each is not None for name in files_in(each)]
    check_model(model, "--model", inputs)
    arguments = _auto_arguments(context, parameters) if auto else None
    check_parameters(parameters, has_valid=valid is not None)
    dialect = options.dialect(sep, decimal, skip, encoding)
    roles = Roles(
        targets=[] if target is None else [target],
        weight=weight,
        group=group,
        event=event,
        offset=offset or [],
        categories=category or [],
        ignore=ignore or [],
        missing=missing,
        date_format=date_format,
    )
    with open_storage(dialect, parameters, memory_limit, scheduler) as storage:
        training_data = read_training_data(storage.source, data, valid, roles, parameters)
        for sentence in training_data.describe():
            note(sentence)
        hint = "" if "objective" in parameters else " Set another with -p objective=NAME."
        note(f"Objective: {training_data.task.describe()}.{hint}")
        if arguments is None:
            _train_booster(storage, training_data, parameters, rounds, model)
        else:
            _train_auto(training_data, arguments, model)


def _auto_arguments(context: typer.Context, parameters: dict[str, Any]) -> dict[str, Any]:
    from hornbeam._engine import HornbeamError
    from hornbeam._pipeline.auto import auto_arguments

    for flag in _NOT_WITH_AUTO:
        if getattr(context.get_parameter_source(flag), "name", None) == "COMMANDLINE":
            name = flag.replace("_", "-")
            raise HornbeamError(f"--{name} does not go with --auto. Leave one of them out.")
    return auto_arguments(parameters)


def _train_booster(
    storage: "Storage", data: "TrainingData", parameters: dict[str, Any], rounds: int, path: str
) -> None:
    from hornbeam._cli.progress import rounds_bar
    from hornbeam._pipeline.training import BoosterTraining

    training = BoosterTraining.of(storage, data, parameters)
    with rounds_bar(rounds) as bar:
        booster = training.fit(rounds, [bar])
    booster.save_model(path)
    _print_scores(training.evaluate(booster))
    result(f"Saved {booster.num_boosted_rounds():,} round(s) to {path}")


def _train_auto(data: "TrainingData", arguments: dict[str, Any], path: str) -> None:
    from hornbeam._auto.recipe import STEPS
    from hornbeam._cli.progress import steps_bar
    from hornbeam._pipeline.auto import AutoTraining

    training = AutoTraining(data, arguments)
    with steps_bar(STEPS) as step_done:
        estimator = training.fit(step_done)
    estimator.save_model(path)
    _print_scores(training.evaluate(estimator))
    result(f"Saved the model to {path}")


def _print_scores(scores: dict[str, float]) -> None:
    for name, score in scores.items():
        result(f"{name}: {score:.6g}")
