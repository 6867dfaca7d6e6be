"""`hornbeam report`."""

from typing import TYPE_CHECKING, Annotated

import typer

from hornbeam._cli import options
from hornbeam._cli.messages import result

if TYPE_CHECKING:
    from hornbeam._tabular.samples import Data


def report(
    context: typer.Context,
    model: options.Model,
    data: Annotated[
        str | None,
        typer.Argument(metavar="[DATA]", help="Rows to score it on, best held out from training."),
    ] = None,
    out: Annotated[str, typer.Option(metavar="FILE", help="The page to write.")] = "report.html",
    target: options.Targets = None,
    challenger: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="A second model, to compare on the same rows."),
    ] = None,
    drift: Annotated[
        str | None,
        typer.Option(
            metavar="DATA", help="A second table: how its columns and scores differ from DATA's."
        ),
    ] = None,
    exposure: options.GivenExposure = None,
    offset: options.GivenOffset = None,
    signal: options.Signal = None,
    background: options.Background = None,
    cut: options.Cut = None,
    train: Annotated[
        str | None,
        typer.Option(metavar="DATA", help="The training rows, for the over-training check."),
    ] = None,
    train_signal: Annotated[
        list[str] | None,
        typer.Option(metavar="DATA[@SCALE]", help="In place of --train: class 1. Repeatable."),
    ] = None,
    train_background: Annotated[
        list[str] | None,
        typer.Option(metavar="DATA[@SCALE]", help="In place of --train: class 0. Repeatable."),
    ] = None,
    train_cut: Annotated[
        str | None,
        typer.Option(
            metavar="CONDITION", help="Like --cut, for the training rows. By default, training's."
        ),
    ] = None,
    sculpting: Annotated[
        str | None,
        typer.Option(
            metavar="COL",
            help="Draw how cuts on the score shape the background in this column. By default, "
            "the model's flat_in.",
        ),
    ] = None,
    weight: options.Weight = None,
    group: options.Group = None,
    event: options.Event = None,
    ignore: options.Ignore = None,
    missing: options.Missing = None,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    skip: options.Skip = None,
    encoding: options.Encoding = None,
    date_format: options.DateFormat = None,
) -> None:
    """Write one HTML page that reviews a model: scores, lift, segments, SHAP values and more.

    A model from 'hornbeam train' remembers its target, cut and other columns. Any other needs
    --target to be scored. Without DATA, the page shows what the model alone can tell.
    """
    from hornbeam._cli.output import check_page
    from hornbeam._engine import HornbeamError
    from hornbeam._pipeline.labelled import ExtraColumns
    from hornbeam._pipeline.reporting import FileReport
    from hornbeam._tabular.formats import paths_in
    from hornbeam._tabular.roles import Roles
    from hornbeam._tabular.samples import names_in

    named = options.data_or_samples(data, signal, background, bool(target))
    given = [flag for flag, value in context.params.items() if value not in (None, [], ())]
    if named is None and (unused := [flag for flag in given if flag not in ("model", "out")]):
        raise HornbeamError(f"--{unused[0].replace('_', '-')} is for reading DATA. Name a file.")
    training = _training_data(train, train_signal or [], train_background or [])
    if training is None and train_cut is not None:
        raise HornbeamError("--train-cut selects among the training rows. Name them with --train.")
    names = [*names_in(named or []), *names_in(training or []), *names_in(drift or [])]
    models = [model] if challenger is None else [model, challenger]
    check_page(out, "--out", inputs=[*models, *paths_in(*names)])
    roles = Roles(
        target or [],
        weight,
        group,
        event,
        ignore=ignore or [],
        cut=cut,
        spectator=sculpting,
        missing=missing,
        date_format=date_format,
    )
    dialect = options.dialect(sep, decimal, skip, encoding)
    extra = ExtraColumns(offset or [], exposure)
    files = FileReport(model, named, dialect, roles, extra, challenger, drift, training, train_cut)
    files.make().save(out)
    result(f"Saved the report to {out}")


def _training_data(data: str | None, signal: list[str], background: list[str]) -> "Data | None":
    from hornbeam._engine import HornbeamError
    from hornbeam._tabular.samples import samples_of

    if not signal and not background:
        return data
    if data is not None or not signal or not background:
        raise HornbeamError("give either --train, or both --train-signal and --train-background.")
    return samples_of(signal, background)
