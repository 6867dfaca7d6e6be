"""`hornbeam report`."""

from pathlib import Path
from typing import Annotated

import typer

from hornbeam._cli import options


def report(
    model: options.Model,
    data: Annotated[
        str | None,
        typer.Argument(metavar="[DATA]", help="Rows to judge it on, best held out from training."),
    ] = None,
    out: Annotated[str, typer.Option(metavar="FILE", help="The page to write.")] = "report.html",
    target: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="The column of outcomes. Repeat it for several targets."),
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
    """Write one HTML page about a model: scores, importance, SHAP values and more.

    A model from 'hornbeam train' remembers its target and other columns. Any other needs --target
    to be scored. Without DATA, the page shows what the model alone can tell.
    """
    given = dict(locals())
    from hornbeam._cli.auto import AutoScorer
    from hornbeam._cli.examples import Roles
    from hornbeam._cli.judging import Judged, read_judged
    from hornbeam._cli.output import check_writable
    from hornbeam._cli.scoring import open_scorer
    from hornbeam._engine import HornbeamError
    from hornbeam._report.sections import collecting_warnings, compose
    from hornbeam._tabular.formats import open_table
    from hornbeam.plotting import _extra
    from hornbeam.reporting import Report

    for flag, value in given.items() if data is None else ():
        if flag not in ("model", "out") and value not in (None, [], ()):
            raise HornbeamError(f"--{flag.replace('_', '-')} is for reading DATA. Name a file.")
    check_writable(out, "--out", inputs=[model, data])
    try:
        _extra("matplotlib"), _extra("jinja2")
    except ImportError as error:
        raise HornbeamError(f"{error}. {error.__notes__[-1]}") from None
    scorer = open_scorer(model, missing)
    dataset, judged, notes = None, Judged(), list[str]()
    if data is not None:
        roles = Roles(None, weight, group, event, [], ignore or [], missing, date_format)
        dialect = options.dialect(sep, decimal, skip, encoding)
        with collecting_warnings(notes), open_table(data, dialect) as table:
            judged = read_judged(scorer, table, target or [], roles)
            assert judged.matrix is not None
            is_read = isinstance(scorer, AutoScorer)
            dataset = judged.matrix._dataset if is_read else scorer.fitted.read(judged.matrix)
    page = compose(
        scorer.fitted,
        dataset,
        f"Report on {Path(model).name}",
        source=Path(data or "").name,
        unlabelled=judged.unlabelled,
        notes=notes,
    )
    Report(page).save(out)
    print(f"Saved the report to {out}")
