"""`hornbeam report`."""

from pathlib import Path
from typing import Annotated

import typer

from hornbeam._cli import options
from hornbeam._cli.messages import result


def report(
    context: typer.Context,
    model: options.Model,
    data: Annotated[
        str | None,
        typer.Argument(metavar="[DATA]", help="Rows to score it on, best held out from training."),
    ] = None,
    out: Annotated[str, typer.Option(metavar="FILE", help="The page to write.")] = "report.html",
    target: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="The column of outcomes. Repeat it for several targets."),
    ] = None,
    signal: options.Signal = None,
    background: options.Background = None,
    cut: options.Cut = None,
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
    """Write one HTML page about a model: scores, importance, SHAP values and more.

    A model from 'hornbeam train' remembers its target, cut and other columns. Any other needs
    --target to be scored. Without DATA, the page shows what the model alone can tell.
    """
    from hornbeam._cli.output import check_page
    from hornbeam._engine import HornbeamError
    from hornbeam._pipeline.reporting import report_on_file
    from hornbeam._pipeline.scoring import open_model
    from hornbeam._tabular.chunk_reader import Roles
    from hornbeam._tabular.formats import paths_in
    from hornbeam._tabular.samples import names_in

    named = options.data_or_samples(data, signal, background, bool(target))
    given = [flag for flag, value in context.params.items() if value not in (None, [], ())]
    if named is None and (unused := [flag for flag in given if flag not in ("model", "out")]):
        raise HornbeamError(f"--{unused[0].replace('_', '-')} is for reading DATA. Name a file.")
    check_page(out, "--out", inputs=[model, *paths_in(*names_in(named or []))])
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
    dialect = options.dialect(sep, decimal, skip, encoding)
    title = f"Report on {Path(model).name}"
    report_on_file(open_model(model), title, named, dialect, roles).save(out)
    result(f"Saved the report to {out}")
