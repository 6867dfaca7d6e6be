"""`hornbeam predict`."""

from contextlib import closing
from typing import Annotated

import typer

from hornbeam._cli import options


def predict(
    model: options.Model,
    data: options.Files,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write here, and not to standard output.")
    ] = None,
    coverage: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="For an --auto regressor: add bounds, such as 0.9."),
    ] = None,
    memory_limit: options.MemoryLimit = None,
    ignore: options.Ignore = None,
    missing: options.Missing = None,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    skip: options.Skip = None,
    encoding: options.Encoding = None,
    date_format: options.DateFormat = None,
) -> None:
    """Score a table, and write CSV with the prediction last.

    A model from 'hornbeam train' remembers its columns, classes and missing value, and needs no
    flags. One saved from Python may need --missing and, if it has no column names, --ignore.
    """
    from hornbeam._cli.output import check_csv, write_parts
    from hornbeam._cli.scoring import open_scorer, scored_parts
    from hornbeam._tabular.formats import files_in

    if out is not None:
        check_csv(out, "--out", inputs=[model, *files_in(data)])
    scorer, dialect = open_scorer(model, missing), options.dialect(sep, decimal, skip, encoding)
    flags = date_format, ignore or [], coverage
    with closing(scored_parts(scorer, data, dialect, memory_limit, *flags)) as parts:
        write_parts(out, parts)
