"""`hornbeam evaluate`."""

import typer

from hornbeam._cli import options
from hornbeam._cli.messages import note, note_best_round
from hornbeam._cli.printing import print_columns, print_json


def evaluate(
    model: options.Model,
    data: options.FilesOrSamples = None,
    target: options.Targets = None,
    metric: options.Metrics = None,
    as_json: options.Json = False,
    signal: options.Signal = None,
    background: options.Background = None,
    cut: options.Cut = None,
    weight: options.Weight = None,
    group: options.Group = None,
    event: options.Event = None,
    exposure: options.GivenExposure = None,
    offset: options.GivenOffset = None,
    ignore: options.Ignore = None,
    missing: options.Missing = None,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    skip: options.Skip = None,
    encoding: options.Encoding = None,
    date_format: options.DateFormat = None,
) -> None:
    """Score a saved model by the metrics that suit its task, each beside a constant's score.

    A model from 'hornbeam train' remembers its target, cut and other columns. Any other needs
    --target.
    """
    from hornbeam._pipeline.evaluation import evaluate_file
    from hornbeam._pipeline.scoring import open_model
    from hornbeam._tabular.roles import Roles

    named = options.data_or_samples(data, signal, background, bool(target))
    if named is None:
        raise typer.BadParameter(
            "name a file to score it on, or give --signal and --background.", param_hint="'DATA'"
        )
    fitted, dialect = open_model(model), options.dialect(sep, decimal, skip, encoding)
    note_best_round(fitted)
    roles = Roles(
        target or [],
        weight,
        group,
        event,
        ignore=ignore or [],
        cut=cut,
        missing=missing,
        date_format=date_format,
    )
    scores, rows, source = evaluate_file(
        fitted,
        named,
        dialect,
        roles,
        exposure=exposure,
        offset=offset or [],
        metrics=metric or None,
    )
    note(f"Scored {rows:,} row(s) of {source}.")
    if as_json:
        print_json(
            {"objective": fitted.objective.name, "rows": rows, "scores": scores.to_dict("index")}
        )
    else:
        print_columns([("metric", *scores.columns), *scores.itertuples()])
