"""Writing columns as a TTree, which ROOT can take as a friend of the tree that was scored."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import awkward as ak
import numpy as np
import uproot

from hornbeam._engine import Array, HornbeamError, replacing
from hornbeam._tabular.formats.root_names import split_root_name

_USUAL_TREE = "Events"
_ENTRIES_PER_BASKET = 2**18


def write_tree(name: str, chunks: Iterable[Mapping[str, Array]]) -> None:
    """Write the chunks in order to `file.root` or `file.root:Tree`, whole or not at all."""
    path, tree_name = split_root_name(name) or (name, "")
    with replacing(path) as draft, draft.open("w+b") as stream, uproot.recreate(stream) as file:
        tree, types = None, {}
        for chunk in chunks:
            columns = _branches(chunk)
            if tree is None:
                types = {branch: values.dtype for branch, values in columns.items()}
                declared = {key: "string" if x.kind == "O" else x for key, x in types.items()}
                tree = file.mktree(tree_name or _USUAL_TREE, declared)
            arrays = {key: _as_type(key, values, types[key]) for key, values in columns.items()}
            for start in range(0, len(next(iter(arrays.values()))), _ENTRIES_PER_BASKET):
                tree.extend({k: x[start : start + _ENTRIES_PER_BASKET] for k, x in arrays.items()})


def _branches(columns: Mapping[str, Array]) -> dict[str, Array]:
    """The columns under names that ROOT's formulas can spell, so `Jet_pt[0]` is `Jet_pt_0`."""
    branches = {}
    for name, values in columns.items():
        branch = re.sub(r"[^\w.]+", "_", name.replace("]", ""))
        if branch in branches:
            raise HornbeamError(f"two columns would be the branch {branch!r}. Write CSV instead.")
        branches[branch] = _filled(name, values)
    return branches


def _filled(name: str, values: Array) -> Array:
    """A TTree has no nulls, so text gets the empty string, and numbers NaN."""
    if not np.ma.isMaskedArray(values):
        return values
    if values.dtype.kind in "Of":
        return np.ma.filled(values, "" if values.dtype == object else np.nan)
    if (np.abs(np.ma.filled(values, 0).astype(float)) >= 2**53).any():
        raise HornbeamError(
            f"column {name!r} has gaps, so it would be written as floats, which round its largest "
            "integers. Write CSV instead."
        )
    return np.ma.filled(values.astype(float), np.nan)


def _as_type(branch: str, values: Array, wanted: np.dtype[Any]) -> Any:
    """A later chunk's values as the type of the first, unless that would change any."""
    if values.dtype == wanted:
        return ak.Array(values.tolist()) if wanted.kind == "O" else values
    if "O" not in (values.dtype.kind, wanted.kind):
        with np.errstate(invalid="ignore", over="ignore"):
            cast = values.astype(wanted)
            comes_back = np.array_equal(cast.astype(values.dtype), values, equal_nan=True)
        if comes_back and np.array_equal(cast, values, equal_nan=True):
            return cast
    first, later = ("text" if each.kind == "O" else each.name for each in (wanted, values.dtype))
    raise HornbeamError(
        f"column {branch!r} is {first} in the first rows and {later} in later ones, but a branch "
        "has one type. Write CSV instead."
    )
