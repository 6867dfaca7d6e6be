"""Reading the Kaggle and CERN Open Data files."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from hornbeam._engine import listed
from hornbeam._tabular.formats import Dialect, SparseTable, Table, open_table
from hornbeam.core import HornbeamError
from hornbeam.higgs import _layout as layout
from hornbeam.higgs._layout import FEATURES, SET_SIZES, TOY, UNDEFINED, Floats

SUBSETS = {"training": "t", "public": "b", "private": "v", "test": "bv", "unused": "u"}


def load(
    path: str | os.PathLike[str],
    subset: str | None = None,
    *,
    sep: str | None = None,
    decimal: str | None = None,
    skip: int | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read events in the Kaggle or CERN Open Data layout, with NaN in place of -999.

    Args:
        path: A CSV or Parquet file, compressed or not. Columns outside the layout are not read.
        subset: For the CERN file: `training`, `public`, `private`, `test` (both of those) or
            `unused`. `Weight` is then normalised within that set. None reads every event as it is.
        sep, decimal, skip, encoding: How a text file is written, where that is not detected.

    Returns:
        A frame with `EventId` and the 30 features, and with `Weight`, `Label` and CERN's columns
        where the file has them.
    """
    if subset is not None and subset not in SUBSETS:
        raise HornbeamError(f"subset must be one of {listed(list(SUBSETS))}, not {subset!r}.")
    with open_table(path, Dialect(sep, decimal, skip, encoding)) as table:
        if isinstance(table, SparseTable):
            raise HornbeamError(f"'{path}' is a libsvm file. The events need their column names.")
        if subset is not None and not table.header.matches("KaggleSet"):
            raise HornbeamError(f"'{path}' has no column 'KaggleSet' to select {subset} events by.")
        events = _read(table)
    if subset is not None and (events := select(events, subset)).empty:
        raise HornbeamError(f"'{path}' holds no {subset} events.")
    return events


def select(events: pd.DataFrame, subset: str) -> pd.DataFrame:
    """Select one set of the CERN file, with the weights that the challenge gave it."""
    chosen = events[events["KaggleSet"].isin(list(SUBSETS[subset]))].reset_index(drop=True)
    # Each set's weights reach the full sums alone, so two sets are averaged by their sizes.
    sizes = chosen.groupby("KaggleSet", observed=True)["EventId"].transform("size")
    chosen["Weight"] = chosen.pop("KaggleWeight") * (sizes / len(chosen))
    return chosen


def _read(table: Table) -> pd.DataFrame:
    names = _columns_of(table)
    position = dict(zip(names, table.header.find(names), strict=True))
    numeric = [name for name in names if name not in ("Label", "KaggleSet")]
    values = table.numbers([position[name] for name in numeric], str(UNDEFINED))
    columns: dict[str, Any] = dict(zip(numeric, values.T, strict=True))
    columns |= {name: table.text(position[name]) for name in names if name not in numeric}
    try:
        for name, check in _CHECKS.items():
            if name in columns:
                columns[name] = check(columns[name])
    except HornbeamError as error:
        raise HornbeamError(f"'{table.source}': {error}") from None
    return pd.DataFrame({name: columns[name] for name in names}, copy=False)


def _columns_of(table: Table) -> list[str]:
    """The columns that the file must have, given those that show which layout it is in."""

    def has(*names: str) -> bool:
        return any(table.header.matches(name) for name in names)

    labelled, cern = ("Weight", "Label"), ("KaggleSet", "KaggleWeight")
    return [
        "EventId",
        *FEATURES,
        *(labelled if has(*labelled, *cern) else ()),
        *(cern if has(*cern) else ()),
        *([TOY] if has(TOY) else ()),
    ]


def _event_ids(ids: Floats) -> Any:
    # Past 2**53, float64 would round one id to another.
    if (wrong := ~((ids == np.round(ids)) & (abs(ids) < 2**53))).any():
        raise HornbeamError(
            f"EventId in row {wrong.argmax() + 1:,} is not a whole number of up to 15 digits."
        )
    if (repeated := pd.Index(ids).duplicated()).any():
        row = repeated.argmax()
        raise HornbeamError(f"EventId {ids[row]:.0f} comes a second time in row {row + 1:,}.")
    return ids.astype(np.int64)


def _labels(cells: Any) -> Any:
    numbered = pd.Series(cells).replace({"1": "s", "1.0": "s", "0": "b", "0.0": "b"})
    return label_column(layout.is_signal(numbered))


def label_column(signal: layout.Mask) -> pd.Categorical:
    """The column `Label`: `s` for signal, and `b` for background."""
    return pd.Categorical.from_codes(signal.astype(np.int8), ["b", "s"])


def _sets(cells: Any) -> Any:
    codes = pd.Index(list(SET_SIZES)).get_indexer(pd.Series(cells).str.lower())
    if (unknown := codes < 0).any():
        row = unknown.argmax()
        raise HornbeamError(
            f"KaggleSet is {cells[row]!r} in row {row + 1:,}. It must be t, b, v or u."
        )
    return pd.Categorical.from_codes(codes, list(SET_SIZES))


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "EventId": _event_ids,
    "Weight": lambda weights: layout.checked_weights(weights, "Weight"),
    "Label": _labels,
    "KaggleSet": _sets,
    "KaggleWeight": lambda weights: layout.checked_weights(weights, "KaggleWeight"),
    TOY: lambda marks: (marks == 1).astype(np.int8),
}
