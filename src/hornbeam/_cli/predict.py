"""`hornbeam predict`."""

from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from hornbeam._cli import options
from hornbeam._cli.messages import note, note_best_round

if TYPE_CHECKING:
    from hornbeam._tabular.formats.writing import TreeWriter


def predict(
    model: options.Model,
    data: options.Files,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Write CSV, JSON or a .root file here, not to standard output."
        ),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="A column to copy, such as an id. Repeatable."),
    ] = None,
    shap: Annotated[
        bool, typer.Option("--shap", help="Add each column's SHAP value, and the bias.")
    ] = False,
    as_json: options.Json = False,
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
    from hornbeam._cli import output
    from hornbeam._pipeline.scoring import Scoring, open_model
    from hornbeam._tabular.formats import paths_in, tree_writer
    from hornbeam._tabular.formats.root_names import split_root_name
    from hornbeam._tabular.roles import Roles

    write: TreeWriter = partial(
        output.write_json_chunks if as_json else output.write_csv_chunks, out
    )
    tree = split_root_name(out or "")
    if out is not None and as_json:
        output.check_json(out, "--out", inputs=[model, *paths_in(data)])
    elif out is not None and tree:
        output.check_writable(tree[0], "--out", inputs=[model, *paths_in(data)])
        write = tree_writer(out)
    elif out is not None:
        output.check_csv(out, "--out", inputs=[model, *paths_in(data)])
    fitted, dialect = open_model(model), options.dialect(sep, decimal, skip, encoding)
    note_best_round(fitted)
    if shap:
        note(f"A row's SHAP values and bias add up to its {fitted.objective.margin_scale}.")
    if cut is None and (trained := fitted.schema.roles.get("cut")):
        note(f"Scoring every row, although training took only those with {trained}.")
    roles = Roles(ignore=ignore or [], cut=cut, missing=missing, date_format=date_format)
    scoring = Scoring(fitted, roles, coverage, keep or [], shap, has_types=bool(tree))
    with closing(scoring.of_files(data, dialect, memory_limit, note)) as chunks:
        write(chunks)
