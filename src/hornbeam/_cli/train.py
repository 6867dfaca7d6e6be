"""`hornbeam train`."""

from typing import Annotated

import typer

from hornbeam._cli import options
from hornbeam._cli.messages import result
from hornbeam._cli.parameters import parse_parameters, positive_integer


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
    from hornbeam._cli import fitting
    from hornbeam._cli.examples import Roles
    from hornbeam._cli.output import check_writable
    from hornbeam._cli.stores import job_for
    from hornbeam._engine import HornbeamError
    from hornbeam._tabular.formats import files_in

    parameters = parse_parameters(pairs)
    inputs = [name for each in (data, valid) if each is not None for name in files_in(each)]
    check_writable(model, "--model", inputs)
    roles = Roles(
        target,
        weight,
        group,
        event,
        category or [],
        ignore or [],
        missing,
        date_format,
        offset or [],
    )
    dialect = options.dialect(sep, decimal, skip, encoding)
    if auto:
        from hornbeam._cli import auto as automatic

        for flag in ("rounds", "group", "event", "offset", "memory_limit", "scheduler"):
            if getattr(context.get_parameter_source(flag), "name", None) == "COMMANDLINE":
                name = flag.replace("_", "-")
                raise HornbeamError(f"--{name} does not go with --auto. Leave one of them out.")
        automatic.train(data, valid, dialect, roles, parameters, model)
        return
    patience = positive_integer(parameters, "early_stopping_rounds")
    parameters.pop("early_stopping_rounds", None)
    if valid is not None and "validation_fraction" in parameters:
        raise HornbeamError("give either --valid or validation_fraction, not both.")
    if patience and valid is None and "validation_fraction" not in parameters:
        raise HornbeamError(
            "early_stopping_rounds needs rows to watch. Add --valid DATA, or "
            "-p validation_fraction=0.2."
        )
    if parameters.get("process_type") == "update":
        raise HornbeamError(
            "process_type=update reworks a model, and this command starts a new one. "
            "In Python, pass the model to hornbeam.train as xgb_model."
        )
    with job_for(data, valid, dialect, roles, parameters, memory_limit, scheduler) as job:
        booster = fitting.fit(job, rounds, patience)
        booster.save_model(model)
        scores = job.scores(booster, job.matrices)
        for name, score in scores.items():
            result(f"{name}: {score:.6g}")
        if "valid" in job.matrices:
            fitting.compare_with_constant(job, scores)
    result(f"Saved {booster.num_boosted_rounds():,} round(s) to {model}")
