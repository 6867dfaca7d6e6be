"""`hornbeam predict`."""

from contextlib import closing
from typing import Annotated

import typer

from hornbeam._cli import options
from hornbeam._cli.messages import note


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
    from hornbeam._cli.output import check_csv, write_csv_chunks
    from hornbeam._pipeline.scoring import open_model, score_files
    from hornbeam._tabular.chunk_reader import Roles
    from hornbeam._tabular.formats import files_in

    if out is not None:
        check_csv(out, "--out", inputs=[model, *files_in(data)])
    fitted, dialect = open_model(model), options.dialect(sep, decimal, skip, encoding)
    total = 0 if fitted.booster is None else fitted.booster.num_boosted_rounds()
    if fitted.rounds < total:
        note(f"Using the first {fitted.rounds:,} of {total:,} rounds: the best in validation.")
    roles = Roles(ignore=ignore or [], missing=missing, date_format=date_format)
    with closing(score_files(fitted, data, dialect, roles, memory_limit, coverage, note)) as chunks:
        write_csv_chunks(out, chunks)
