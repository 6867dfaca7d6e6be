"""`hornbeam cv`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from hornbeam._cli import options
from hornbeam._cli.messages import note, result
from hornbeam._cli.printing import print_columns, print_json

if TYPE_CHECKING:
    from hornbeam._api.fitted import FittedModel
    from hornbeam._cli.training_flags import TrainingFlags
    from hornbeam._pipeline.cross_validation import FoldScores
    from hornbeam._pipeline.data import TrainingData
    from hornbeam._pipeline.storage import Storage


def cv(
    context: typer.Context,
    data: options.FilesOrSamples = None,
    target: options.Target = None,
    folds: Annotated[int, typer.Option(metavar="N", min=2, help="The number of folds.")] = 5,
    group: Annotated[
        str | None,
        typer.Option(metavar="COL", help="Keep the rows of each group, or query, in one fold."),
    ] = None,
    time: Annotated[
        str | None,
        typer.Option(
            metavar="COL", help="The rows' time: train on the past, and score what follows."
        ),
    ] = None,
    fold_by: options.FoldBy = None,
    stratify: Annotated[
        bool | None,
        typer.Option(
            help="Give each fold the same mix of targets. By default, random folds of classes do.",
            show_default=False,
        ),
    ] = None,
    metric: options.Metrics = None,
    as_json: options.Json = False,
    signal: options.Signal = None,
    background: options.Background = None,
    feature: options.Feature = None,
    cut: options.Cut = None,
    weight: options.Weight = None,
    event: options.Event = None,
    exposure: options.Exposure = None,
    offset: options.Offset = None,
    category: options.Category = None,
    ignore: options.Ignore = None,
    missing: options.Missing = None,
    valid: options.Valid = None,
    auto: options.Auto = False,
    effort: options.Effort = None,
    cv: Annotated[
        int | None, typer.Option(metavar="N", help="For --auto: its own folds, within each fold.")
    ] = None,
    rounds: options.Rounds = 100,
    pairs: options.Parameters = None,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    skip: options.Skip = None,
    encoding: options.Encoding = None,
    date_format: options.DateFormat = None,
) -> None:
    """Cross-validate: score the model that 'train' would fit, on rows that it has not seen.

    It takes the flags of 'train', and saves nothing. To rank the rows of each --group, pass
    -p objective=rank:ndcg. -p seed=N draws other folds.
    """
    from hornbeam._api.kfold import FoldWarnings
    from hornbeam._cli.training_flags import TrainingFlags
    from hornbeam._evaluation.metrics import check_metric_names
    from hornbeam._pipeline.cross_validation import CrossValidation, summarise
    from hornbeam._pipeline.splits import Splitter
    from hornbeam._pipeline.storage import InMemory

    flags = TrainingFlags.of(context, only_auto=("effort", "cv"), not_auto=("rounds", "event"))
    check_metric_names(metric or ())
    splitter = Splitter.of(folds, flags.roles, flags.parameters, time, stratify)
    storage = InMemory(flags.dialect)
    # A libsvm file's qid is always a query.
    training_data = flags.read(storage, group is None and not auto, also=time or fold_by)
    if group is not None and not auto and "objective" not in flags.parameters:
        note("To rank each group's rows, as 'train --group' does, pass -p objective=rank:ndcg.")
    validation = CrossValidation(training_data, splitter, is_auto=auto)
    note(validation.describe())
    scores, warnings = [], FoldWarnings()
    for fold in range(folds):
        label = f"Fold {fold + 1} of {folds}"
        own = validation.training_data(fold)
        with warnings.of_fold():
            if flags.auto_arguments is None:
                model = _fit_booster(storage, own, flags, rounds, label)
            else:
                arguments = flags.auto_arguments | {"time": validation.time_feature}
                model = _fit_auto(own, arguments, label)
        scores.append(validation.score(fold, model, metric or None))
    summary = summarise(scores)
    if as_json:
        objective, kind = training_data.task.objective.name, validation.split.kind
        about = {"objective": objective, "split": kind, "scores": summary.to_dict("index")}
        print_json(about | {"folds": [_as_json(each) for each in scores]})
    else:
        _print_scores(summary, scores)


def _fit_booster(
    storage: "Storage", data: "TrainingData", flags: "TrainingFlags", rounds: int, label: str
) -> "FittedModel":
    from hornbeam._api.fitted import BoosterModel
    from hornbeam._cli.progress import rounds_bar
    from hornbeam._pipeline.training import BoosterTraining

    training = BoosterTraining.of(storage, data, flags.parameters)
    with rounds_bar(rounds, label) as bar:
        return BoosterModel(training.fit(rounds, [bar]))


def _fit_auto(data: "TrainingData", arguments: dict[str, Any], label: str) -> "FittedModel":
    from hornbeam._api.fitted import fitted_model
    from hornbeam._pipeline.auto import AutoTraining

    training = AutoTraining(data, arguments)
    note(f"{label}:")
    return fitted_model(training.fit())


def _as_json(fold: "FoldScores") -> dict[str, Any]:
    return fold._asdict() | {"scores": fold.scores[["model", "constant"]].to_dict("index")}


def _print_scores(summary: Any, folds: list["FoldScores"]) -> None:
    own = summary.index[0]
    rows = [
        (number, each.training_rows, each.held_out_rows, each.rounds, each.scores["model"][own])
        for number, each in enumerate(folds, 1)
    ]
    print_columns([("fold", "training rows", "held-out rows", "rounds", own), *rows])
    result("")
    print_columns([("metric", *summary.columns), *summary.itertuples()])
