"""The flags that several commands share."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from hornbeam._tabular.formats import Dialect
    from hornbeam._tabular.samples import Data as Named

_FILES = (
    "A CSV, TSV, Parquet or libsvm file, compressed or not, or a tree such as file.root:Events. Or "
    "a folder or glob of them."
)

Data = Annotated[
    str,
    typer.Argument(metavar="DATA", help="A CSV, TSV, Parquet, ROOT or libsvm file."),
]
Files = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help=_FILES,
    ),
]
FilesOrSamples = Annotated[str | None, typer.Argument(metavar="[DATA]", help=_FILES)]
Signal = Annotated[
    list[str] | None,
    typer.Option(
        metavar="DATA[@SCALE]",
        help="In place of DATA and --target: files of class 1, and a factor on their weights. "
        "Repeatable.",
    ),
]
Background = Annotated[
    list[str] | None,
    typer.Option(metavar="DATA[@SCALE]", help="Like --signal, for class 0. Repeatable."),
]
Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="A model of hornbeam, XGBoost, LightGBM or CatBoost.")
]
Target = Annotated[
    str | None, typer.Option(metavar="COL", help="The column to predict. Not for libsvm.")
]
Targets = Annotated[
    list[str] | None,
    typer.Option(metavar="COL", help="The column of outcomes. Repeat it for several targets."),
]
Feature = Annotated[
    list[str] | None,
    typer.Option(metavar="COL", help="Use only these columns, such as Jet_pt[0]. Repeatable."),
]
Category = Annotated[
    list[str] | None,
    typer.Option(metavar="COL", help="Take its numbers or dates as categories. Repeatable."),
]
Exposure = Annotated[
    str | None,
    typer.Option(metavar="COL", help="What counts are proportional to, such as years insured."),
]
Offset = Annotated[
    list[str] | None,
    typer.Option(metavar="COL", help="The column of base margins, such as log exposures."),
]
GivenExposure = Annotated[
    str | None,
    typer.Option(
        metavar="COL", help="For a model of rates that records none: the column of exposure."
    ),
]
GivenOffset = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COL", help="For a model that was trained with base margins: their column."
    ),
]
Valid = Annotated[
    str | None, typer.Option(metavar="DATA", help="A file to score after each round.")
]
FoldBy = Annotated[
    str | None,
    typer.Option(metavar="COL", help="The event numbers. Modulo --folds, they give the fold."),
]
Auto = Annotated[
    bool, typer.Option("--auto", help="Choose the parameters, and blend several models.")
]
Effort = Annotated[
    str | None, typer.Option(metavar="LEVEL", help="For --auto: 'best' tries more models.")
]
Metrics = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME", help="A metric, in place of those that suit the task. Repeatable."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Give the results as JSON.")]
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


def _checked_cut(given: str | None) -> str | None:
    if given is not None:
        from hornbeam._tabular.cut_parser import parse_cut

        parse_cut(given)
    return given


Cut = Annotated[
    str | None,
    typer.Option(
        metavar="CONDITION",
        callback=_checked_cut,
        help="Use only the rows that pass, such as 'nJet >= 2 && abs(Jet_eta[0]) < 2.5'.",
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


def data_or_samples(
    data: str | None, signal: list[str] | None, background: list[str] | None, has_target: bool
) -> "Named | None":
    """DATA, or the samples that take its place."""
    from hornbeam._engine import HornbeamError
    from hornbeam._tabular.samples import samples_of

    if not signal and not background:
        return data
    if data is not None:
        raise HornbeamError(
            f"give either DATA, here '{data}', or --signal and --background. Each of those takes "
            "one name, so put a pattern in quotes."
        )
    if has_target:
        raise HornbeamError("--signal and --background set the classes, so leave out --target.")
    return samples_of(signal or [], background or [])


def dialect(
    sep: str | None, decimal: str | None, skip: int | None, encoding: str | None
) -> "Dialect":
    """The four flags for text files as one object."""
    from hornbeam._tabular.formats import Dialect

    return Dialect("\t" if sep == "\\t" else sep, decimal, skip, encoding)
