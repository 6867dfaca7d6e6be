"""The flags that several commands share."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from hornbeam._tabular.formats import Dialect

Data = Annotated[
    str,
    typer.Argument(metavar="DATA", help="A CSV, TSV, Parquet or libsvm file, compressed or not."),
]
Files = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A CSV, TSV, Parquet or libsvm file, compressed or not, or a folder or glob of them.",
    ),
]
Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="A model saved by hornbeam or XGBoost.")
]
Weight = Annotated[str | None, typer.Option(metavar="COL", help="The column of row weights.")]
Group = Annotated[
    str | None, typer.Option(metavar="COL", help="For ranking: the column of each row's query.")
]
Event = Annotated[
    str | None,
    typer.Option(
        metavar="COL", help="For survival: 1 where the time is an event's, 0 if censored."
    ),
]
Rounds = Annotated[int, typer.Option(metavar="N", min=1, help="The number of boosting rounds.")]
Parameters = Annotated[
    list[str] | None,
    typer.Option(
        "-p", metavar="KEY=VALUE", help="A training parameter, such as max_depth=8. Repeatable."
    ),
]
Ignore = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="A column to leave out. Repeatable.")
]
Missing = Annotated[
    str | None,
    typer.Option(metavar="VALUE", help="A number or word that means 'no value', such as -999."),
]
Sep = Annotated[
    str | None,
    typer.Option(metavar="CHAR", help="The separator, where it is not detected. \\t is a tab."),
]
Decimal = Annotated[str | None, typer.Option(metavar="CHAR", help="The decimal mark: . or ,")]
Skip = Annotated[
    int | None, typer.Option(metavar="N", help="The number of lines above the header.")
]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="The text encoding, where it is not UTF-8.")
]


def _checked_format(given: str | None) -> str | None:
    if given is not None:
        from hornbeam._tabular.formats.dates import check_format

        check_format(given)
    return given


DateFormat = Annotated[
    str | None,
    typer.Option(
        metavar="FORMAT",
        callback=_checked_format,
        help="How dates are written, where that is unclear, such as %d/%m/%y.",
    ),
]


def _bytes(given: str) -> int:
    """A size such as `2GB` or `512MiB`, in bytes."""
    found = re.fullmatch(r"(\d+\.?\d*) ?([kmgt])(i?)b?", given.strip().lower())
    size = found and int(float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2]))
    if not size:
        raise typer.BadParameter(f"give a size such as 2GB or 512MiB, not {given!r}.")
    return size


MemoryLimit = Annotated[
    int | None,
    typer.Option(
        metavar="SIZE",
        parser=_bytes,
        help="Stream the data through about this much memory, such as 2GB.",
    ),
]


def dialect(
    sep: str | None, decimal: str | None, skip: int | None, encoding: str | None
) -> "Dialect":
    """The four flags for text files as one object."""
    from hornbeam._tabular.formats import Dialect

    return Dialect("\t" if sep == "\\t" else sep, decimal, skip, encoding)
