"""`hornbeam higgs paper`."""

import importlib.util
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hornbeam._cli import options
from hornbeam._cli.higgs.options import Data, Test


class Part(StrEnum):
    table1 = "table1"
    figure3 = "figure3"
    figure4 = "figure4"


def paper(
    data: Data,
    out: Annotated[str, typer.Option(metavar="DIR", help="The folder to write to.")],
    test: Test = None,
    only: Annotated[
        list[Part] | None,
        typer.Option(help="Make only this part; table1 has the AMS curve. Repeatable."),
    ] = None,
    rounds: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The most trees in any model.")
    ] = None,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    skip: options.Skip = None,
    encoding: options.Encoding = None,
) -> None:
    """Redraw the paper's Table 1, Figures 3 and 4, and the AMS curve."""
    from hornbeam._engine import HornbeamError, warn

    if importlib.util.find_spec("matplotlib") is None:
        raise HornbeamError("the figures need matplotlib: pip install 'hornbeam[plot]'")
    from hornbeam._cli.messages import note
    from hornbeam._cli.output import check_writable
    from hornbeam._cli.progress import rounds_bar
    from hornbeam.higgs._paper import regularisation, significance, timing
    from hornbeam.higgs._paper.run import PaperRun
    from hornbeam.higgs._study import Study

    folder = Path(out).expanduser()
    if folder.exists() and not folder.is_dir():
        raise HornbeamError(f"--out '{out}' is a file. Name a folder.")
    study = Study.read(data, test, options.dialect(sep, decimal, skip, encoding))
    if test is not None and study.is_cross_validated:
        warn(f"'{test}' has no labels, so the scores are out-of-fold ones on '{data}'.")
    folder.mkdir(parents=True, exist_ok=True)
    check_writable(str(folder / "table1.csv"), "--out", inputs=[data, test])

    run = PaperRun(study, folder, rounds, rounds_bar)
    parts = {
        Part.table1: significance.table1,
        Part.figure3: timing.figure3,
        Part.figure4: regularisation.figure4,
    }
    for part in dict.fromkeys(only or parts):
        print(parts[part](run), flush=True)
    note(f"Wrote {', '.join(path.name for path in run.written)} to {out}")
