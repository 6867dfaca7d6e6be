"""`hornbeam higgs fetch`."""

from typing import Annotated

import typer


def fetch(
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="A mirror, in place of CERN.")
    ] = None,
    cache: Annotated[
        str | None, typer.Option(metavar="DIR", help="The folder to keep the file in.")
    ] = None,
) -> None:
    """Download the challenge's events from CERN Open Data, and print the file's path."""
    from hornbeam import higgs

    print(higgs.fetch(url, cache, progressbar=True))
