"""`hornbeam train`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from hornbeam._cli import options
from hornbeam._cli.messages import note, result

if TYPE_CHECKING:
    from hornbeam._pipeline.data import TrainingData
    from hornbeam._pipeline.storage import Storage
    from hornbeam._tabular.samples import Data

_NOT_WITH_AUTO = ("rounds", "event", "memory_limit", "scheduler", "folds", "fold_by")
_ONLY_WITH_AUTO = ("effort", "time", "cv", "exposure")
_MOST_COLUMNS_SHOWN = 10


def train(
    context: typer.Context,
    model: Annotated[
        str, typer.Option(metavar="OUT", help="Where to save the model: a .json or .ubj file.")
    ],
    data: options.FilesOrSamples = None,
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="The column to predict. Not for libsvm.")
    ] = None,
    signal: options.Signal = None,
    background: options.Background = None,
    feature: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Use only these columns, such as Jet_pt[0]. Repeatable."),
    ] = None,
    cut: options.Cut = None,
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
    folds: Annotated[
        int | None,
        typer.Option(metavar="N", help="Train a model without each fold, to score that fold."),
    ] = None,
    fold_by: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The event numbers. Modulo --folds, they give the fold."),
    ] = None,
    auto: Annotated[
        bool, typer.Option("--auto", help="Choose the parameters, and blend several models.")
    ] = False,
    effort: Annotated[
        str | None, typer.Option(metavar="LEVEL", help="For --auto: 'best' tries more models.")
    ] = None,
    time: Annotated[
        str | None,
        typer.Option(metavar="COL", help="For --auto: the rows' time, to predict later ones."),
    ] = None,
    cv: Annotated[
        int | None, typer.Option(metavar="N", help="For --auto: the number of folds.")
    ] = None,
    exposure: Annotated[
        str | None,
        typer.Option(metavar="COL", help="For --auto: what counts are proportional to."),
    ] = None,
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
    With --auto, the rows of a --group, such as a patient, share a fold.
    """
    from hornbeam._cli.output import check_model
    from hornbeam._cli.parameters import parse_training_options
    from hornbeam._pipeline.data import read_training_data
    from hornbeam._pipeline.training import check_parameters, open_storage
    from hornbeam._tabular.chunk_reader import Roles
    from hornbeam._tabular.formats import paths_in
    from hornbeam._tabular.samples import names_in

    parameters = parse_training_options(pairs)
    named = _training_files(data, signal, background, target, valid)
    check_model(model, "--model", paths_in(*names_in(named), valid))
    _check_flags(context, auto)
    _check_folds(folds, fold_by, is_in_memory=memory_limit is None and scheduler is None)
    arguments = None
    if auto:
        from hornbeam._pipeline.auto import auto_arguments

        flags = {"effort": effort, "time": time, "cv": cv, "exposure": exposure}
        arguments = auto_arguments(parameters, flags, offset or [])
    if exposure is not None:
        offset, parameters = [exposure], {"objective": "count:poisson"} | parameters
    check_parameters(parameters, has_valid=valid is not None)
    dialect = options.dialect(sep, decimal, skip, encoding)
    if feature:  # These two columns are read with the features, and then set apart.
        more = [name for name in (fold_by, parameters.get("flat_in")) if name is not None]
        feature = [*feature, *(name for name in more if name not in feature)]
    roles = Roles(
        targets=[] if target is None else [target],
        weight=weight,
        group=group,
        event=event,
        offset=offset or [],
        categories=category or [],
        ignore=ignore or [],
        features=feature or [],
        cut=cut,
        missing=missing,
        date_format=date_format,
        signed_weights="negative_weights" in parameters,
    )
    with open_storage(dialect, parameters, memory_limit, scheduler) as storage:
        training_data = read_training_data(
            storage.source, named, valid, roles, parameters, groups_are_queries=not auto
        )
        for sentence in training_data.describe():
            note(sentence)
        hint = "" if "objective" in parameters else " Set another with -p objective=NAME."
        note(f"Objective: {training_data.task.describe()}.{hint}")
        if arguments is not None:
            _train_auto(training_data, arguments, model)
        elif folds is not None and fold_by is not None:
            _train_folds(storage, training_data, parameters, rounds, model, folds, fold_by)
        else:
            _train_booster(storage, training_data, parameters, rounds, model)


def _training_files(
    data: str | None,
    signal: list[str] | None,
    background: list[str] | None,
    target: str | None,
    valid: str | None,
) -> "Data":
    from hornbeam._engine import HornbeamError

    named = options.data_or_samples(data, signal, background, target is not None)
    if named is None:
        raise typer.BadParameter(
            "name a file to train on, or give --signal and --background.", param_hint="'DATA'"
        )
    if data is None and valid is not None:
        raise HornbeamError(
            "--valid needs a --target column, so it does not go with --signal. Hold out some rows "
            "with -p validation_fraction=0.2."
        )
    return named


def _check_flags(context: typer.Context, auto: bool) -> None:
    from hornbeam._engine import HornbeamError

    for flag in _NOT_WITH_AUTO if auto else _ONLY_WITH_AUTO:
        if getattr(context.get_parameter_source(flag), "name", None) == "COMMANDLINE":
            name = flag.replace("_", "-")
            if auto:
                raise HornbeamError(f"--{name} does not go with --auto. Leave one of them out.")
            raise HornbeamError(f"--{name} needs --auto. Add that, or leave this out.")


def _check_folds(folds: int | None, fold_by: str | None, is_in_memory: bool) -> None:
    from hornbeam._engine import HornbeamError

    if (folds is None) != (fold_by is None):
        raise HornbeamError("--folds and --fold-by go together, as in --folds 5 --fold-by event.")
    if folds is not None and not is_in_memory:
        raise HornbeamError("--folds needs the data in memory, not --memory-limit or --scheduler.")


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


def _train_folds(
    storage: "Storage",
    data: "TrainingData",
    parameters: dict[str, Any],
    rounds: int,
    path: str,
    folds: int,
    by: str,
) -> None:
    from hornbeam._api.kfold import save_kfold
    from hornbeam._cli.progress import rounds_bar
    from hornbeam._pipeline.kfold import KFoldTraining

    training = KFoldTraining(data, by, folds)
    model = training.fit(storage, parameters, rounds, rounds_bar)
    save_kfold(path, by, model.boosters)
    _print_scores(training.evaluate(model))
    result(f"Saved {folds:,} models to {path}")


def _train_auto(data: "TrainingData", arguments: dict[str, Any], path: str) -> None:
    from hornbeam._pipeline.auto import AutoTraining

    training = AutoTraining(data, arguments)
    estimator = training.fit()
    estimator.save_model(path)
    summary = estimator.summary().astype({"rounds": "string"}).fillna({"rounds": ""})
    for line in (
        summary.reset_index().to_string(index=False, float_format="{:.4g}".format).split("\n")
    ):
        note(line)
    shares = zip(estimator.feature_importances_, estimator.feature_names_in_, strict=True)
    leading = sorted(shares, reverse=True)[:_MOST_COLUMNS_SHOWN]
    note(f"Importance: {', '.join(f'{name!r} {share:.0%}' for share, name in leading)}.")
    _print_scores(training.evaluate(estimator))
    result(f"Saved the model to {path}")


def _print_scores(scores: dict[str, float]) -> None:
    for name, score in scores.items():
        result(f"{name}: {score:.6g}")
