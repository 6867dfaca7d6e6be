"""`hornbeam export`."""

from typing import Annotated

import typer

from hornbeam._cli import options
from hornbeam._cli.messages import result

_READING_FLAGS = ("cut", "ignore", "missing", "sep", "decimal", "skip", "encoding", "date_format")


def export(
    context: typer.Context,
    model: options.Model,
    out: Annotated[
        str, typer.Option(metavar="PATH", help="The file to write: .onnx, .h, .py, .sql or .xml.")
    ],
    check: Annotated[
        str | None,
        typer.Option(metavar="DATA", help="Run the export on this table, and compare the results."),
    ] = None,
    table: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="For SQL: the table to score. [default: data]"),
    ] = None,
    dialect: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="For SQL: duckdb (the default), sqlite or postgresql."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COL", help="For SQL: a column to select too, such as an id. Repeatable."
        ),
    ] = None,
    cut: options.Cut = None,
    ignore: options.Ignore = None,
    missing: options.Missing = None,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    skip: options.Skip = None,
    encoding: options.Encoding = None,
    date_format: options.DateFormat = None,
) -> None:
    """Write a model as ONNX, C, Python or SQL that scores raw columns, or as TMVA's XML.

    With --check, it fails unless the export runs here and agrees with the model. The flags from
    --cut on are for reading DATA, and do not change the export. By default, the cut is training's.
    """
    from hornbeam._cli.output import check_writable
    from hornbeam._engine import HornbeamError
    from hornbeam._export.exporting import describe, sql_options, write
    from hornbeam._pipeline.exporting import check_on_file
    from hornbeam._pipeline.scoring import open_model
    from hornbeam._tabular.formats import paths_in
    from hornbeam._tabular.roles import Roles

    given = [flag for flag in _READING_FLAGS if context.params[flag] not in (None, [], ())]
    if check is None and given:
        raise HornbeamError(f"--{given[0].replace('_', '-')} is for reading the file of --check.")
    chosen = sql_options(out, table, dialect, keep or [])
    check_writable(out, "--out", inputs=[model, *paths_in(check)])
    fitted = open_model(model)
    description = describe(fitted)
    write(description, out, chosen)
    result(f"Exported the model to {out}")
    if check is None:
        return
    roles = Roles(ignore=ignore or [], cut=cut, missing=missing, date_format=date_format)
    reading = options.dialect(sep, decimal, skip, encoding)
    found, worst = check_on_file(fitted, description, out, chosen, check, reading, roles)
    result(
        f"Largest difference in {found.rows:,} rows: {found.absolute:.2g} "
        f"(relative: {found.relative:.2g})"
    )
    if not found.agrees:
        raise HornbeamError(f"the export does not agree with the model, most of all in {worst}.")
