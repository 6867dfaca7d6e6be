"""`hornbeam predict`."""

from typing import Annotated

import typer

from hornbeam._cli import options


def predict(
    model: options.Model,
    data: options.Data,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write here, and not to standard output.")
    ] = None,
    coverage: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="For an --auto regressor: add bounds, such as 0.9."),
    ] = None,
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
    from hornbeam._cli.examples import read_offsets
    from hornbeam._cli.output import check_csv, write_csv
    from hornbeam._cli.scoring import open_scorer
    from hornbeam._tables import open_table

    if out is not None:
        check_csv(out, "--out", inputs=[model, data])
    scorer = open_scorer(model, missing)
    with open_table(data, options.dialect(sep, decimal, skip, encoding)) as table:
        values = scorer.features.read(table, date_format, ignore or [])
        offsets = read_offsets(table, scorer.record.offset)
    bounds = {} if coverage is None else scorer.intervals(values, coverage)
    write_csv(out, bounds | scorer.columns(values, offsets))
