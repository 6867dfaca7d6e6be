"""`hornbeam predict`."""

from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from hornbeam._cli import options
from hornbeam._cli.messages import note

if TYPE_CHECKING:
    from hornbeam._tabular.formats.writing import TreeWriter


def predict(
    model: options.Model,
    data: options.Files,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Write CSV or a .root file here, not to standard output."
        ),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="A column to copy, such as an id. Repeatable."),
    ] = None,
    cut: options.Cut = None,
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
    """Score a table, and write a row for each of its rows, with the prediction last.

    A model from 'hornbeam train' remembers its columns, classes and missing value, and needs no
    flags. One saved from Python may need --missing and, if it has no column names, --ignore.
    A row that fails --cut keeps its place, with no prediction.
    """
    from hornbeam._cli.output import check_csv, check_writable, write_csv_chunks
    from hornbeam._pipeline.scoring import Scoring, open_model
    from hornbeam._tabular.chunk_reader import Roles
    from hornbeam._tabular.formats import paths_in, tree_writer
    from hornbeam._tabular.formats.root_names import split_root_name

    write: TreeWriter = partial(write_csv_chunks, out)
    tree = split_root_name(out or "")
    if out is not None and tree:
        check_writable(tree[0], "--out", inputs=[model, *paths_in(data)])
        write = tree_writer(out)
    elif out is not None:
        check_csv(out, "--out", inputs=[model, *paths_in(data)])
    fitted, dialect = open_model(model), options.dialect(sep, decimal, skip, encoding)
    total = 0 if fitted.booster is None else fitted.booster.num_boosted_rounds()
    if fitted.rounds < total:
        note(f"Using the first {fitted.rounds:,} of {total:,} rounds: the best in validation.")
    if cut is None and (trained := fitted.schema.roles.get("cut")):
        note(f"Scoring every row, although training took only those with {trained}.")
    roles = Roles(ignore=ignore or [], cut=cut, missing=missing, date_format=date_format)
    scoring = Scoring(fitted, roles, coverage, keep or [], has_types=bool(tree))
    with closing(scoring.of_files(data, dialect, memory_limit, note)) as chunks:
        write(chunks)
