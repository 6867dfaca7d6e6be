"""The flags that the Higgs commands share."""

from typing import Annotated

import typer

Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA", help="Kaggle's training file, or the CERN file with all the sets."
    ),
]
Test = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="Test events, in place of any that DATA holds."),
]
