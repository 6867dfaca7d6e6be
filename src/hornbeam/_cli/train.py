"""`hornbeam train`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from hornbeam._cli import options
from hornbeam._cli.messages import note, result
from hornbeam._cli.printing import print_json

if TYPE_CHECKING:
    from hornbeam._pipeline.data import TrainingData
    from hornbeam._pipeline.storage import Storage

_NOT_WITH_AUTO = ("rounds", "event", "memory_limit", "scheduler", "folds", "fold_by")
_ONLY_WITH_AUTO = ("effort", "time", "cv")
_MOST_COLUMNS_SHOWN = 10

Outcome = tuple[str, dict[str, float]]
"""What has been saved, in words, and its scores."""


def train(
    context: typer.Context,
    model: Annotated[
        str, typer.Option(metavar="OUT", help="Where to save the model: a .json or .ubj file.")
    ],
    data: options.FilesOrSamples = None,
    target: options.Target = None,
    signal: options.Signal = None,
    background: options.Background = None,
    feature: options.Feature = None,
    cut: options.Cut = None,
    weight: options.Weight = None,
    group: options.Group = None,
    event: options.Event = None,
    exposure: options.Exposure = None,
    offset: options.Offset = None,
    category: options.Category = None,
    ignore: options.Ignore = None,
    missing: options.Missing = None,
    valid: options.Valid = None,
    folds: Annotated[
        int | None,
        typer.Option(metavar="N", help="Train a model without each fold, to score that fold."),
    ] = None,
    fold_by: options.FoldBy = None,
    auto: options.Auto = False,
    effort: options.Effort = None,
    time: Annotated[
        str | None,
        typer.Option(metavar="COL", help="For --auto: the rows' time, to predict later ones."),
    ] = None,
    cv: Annotated[
        int | None, typer.Option(metavar="N", help="For --auto: the number of folds.")
    ] = None,
    memory_limit: options.MemoryLimit = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Train on this Dask cluster, which reads the files."),
    ] = None,
    rounds: options.Rounds = 100,
    pairs: options.Parameters = None,
    as_json: options.Json = False,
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
    from hornbeam._cli.training_flags import TrainingFlags
    from hornbeam._pipeline.training import open_storage
    from hornbeam._tabular.formats import paths_in
    from hornbeam._tabular.samples import names_in

    flags = TrainingFlags.of(context, _ONLY_WITH_AUTO, _NOT_WITH_AUTO)
    check_model(model, "--model", paths_in(*names_in(flags.data), valid))
    _check_folds(folds, fold_by, is_in_memory=memory_limit is None and scheduler is None)
    parameters = flags.parameters
    with open_storage(flags.dialect, parameters, memory_limit, scheduler) as storage:
        rows = flags.read(storage, groups_are_queries=not auto, also=time or fold_by)
        if flags.auto_arguments is not None:
            time_is_feature = time is None or flags.roles.takes_as_feature(time)
            saved, scores = _train_auto(rows, flags.auto_arguments, time_is_feature, model)
        elif folds is not None and fold_by is not None:
            saved, scores = _train_folds(storage, rows, parameters, rounds, model, folds, fold_by)
        else:
            saved, scores = _train_booster(storage, rows, parameters, rounds, model)
    if as_json:
        print_json({"model": model, "objective": rows.task.objective.name, "scores": scores})
        return
    for name, score in scores.items():
        result(f"{name}: {score:.6g}")
    result(f"Saved {saved} to {model}")


def _check_folds(folds: int | None, fold_by: str | None, is_in_memory: bool) -> None:
    from hornbeam._engine import HornbeamError

    if (folds is None) != (fold_by is None):
        raise HornbeamError("--folds and --fold-by go together, as in --folds 5 --fold-by event.")
    if folds is not None and not is_in_memory:
        raise HornbeamError("--folds needs the data in memory, not --memory-limit or --scheduler.")


def _train_booster(
    storage: "Storage", data: "TrainingData", parameters: dict[str, Any], rounds: int, path: str
) -> Outcome:
    from hornbeam._cli.progress import rounds_bar
    from hornbeam._pipeline.training import BoosterTraining

    training = BoosterTraining.of(storage, data, parameters)
    with rounds_bar(rounds) as bar:
        booster = training.fit(rounds, [bar])
    booster.save_model(path)
    return f"{booster.num_boosted_rounds():,} round(s)", training.evaluate(booster)


def _train_folds(
    storage: "Storage",
    data: "TrainingData",
    parameters: dict[str, Any],
    rounds: int,
    path: str,
    folds: int,
    by: str,
) -> Outcome:
    from hornbeam._api.kfold import save_kfold
    from hornbeam._cli.progress import rounds_bar
    from hornbeam._pipeline.kfold import KFoldTraining

    training = KFoldTraining(data, by, folds)
    model = training.fit(storage, parameters, rounds, rounds_bar)
    save_kfold(path, by, model.boosters)
    return f"{folds:,} models", training.evaluate(model)


def _train_auto(
    data: "TrainingData", arguments: dict[str, Any], time_is_feature: bool, path: str
) -> Outcome:
    from hornbeam._pipeline.auto import AutoTraining

    training = AutoTraining(data, arguments, time_is_feature)
    if not time_is_feature:
        note(f"The folds run forward in {arguments['time']!r}. That column is no feature.")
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
    return "the model", training.evaluate(estimator)
