"""Reading a TTree or an RNTuple of a local ROOT file, through uproot.

Branches are only ever looked up by name, since uproot runs any other text as Python.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import uproot

from hornbeam._engine import F64, Array, HornbeamError, listed
from hornbeam._tabular.formats import jagged
from hornbeam._tabular.formats.column_types import ColumnType
from hornbeam._tabular.formats.header import Header
from hornbeam._tabular.formats.numbers import DecimalMark
from hornbeam._tabular.formats.root_names import split_root_name
from hornbeam._tabular.formats.table import Table

_TREE_CLASSES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")


class _Column(NamedTuple):
    """A branch or, as in `Jet_pt[1]`, an element of its lists."""

    branch: Any
    name: str  # The branch's own.
    positions: tuple[int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class RootTable(Table):
    """A run of a tree's entries. It reads only the branches that are asked for, each one once."""

    columns: list[_Column]
    start: int = 0
    _arrays: dict[str, Any] = field(default_factory=dict)

    def chunks(self, most_cells: int) -> Iterator["RootTable"]:
        """The entries in chunks. A tree may have thousands of branches, of which a few are used,
        so the chunks after the first are sized by the branches that were read of the last."""
        start, width = 0, len(self.columns)
        while True:
            rows = min(max(1, most_cells // width), self.rows - start)
            chunk = replace(self, start=start, rows=rows, _arrays={})
            yield chunk
            start, width = start + rows, max(1, len(chunk._arrays))
            if start == self.rows:
                return

    def _stored(self, column: int) -> Array:
        return jagged.cells(self._array(column))

    def _compound_type(self, column: int) -> str | None:
        return jagged.compound_type(self._array(column))

    def _with_element(self, name: str, column: int, position: int) -> Self:
        lists = self.columns[column]
        added = lists._replace(positions=(*lists.positions, position))
        return replace(self, header=self.header.with_name(name), columns=[*self.columns, added])

    def _numbers(self, wanted: Sequence[tuple[int, ColumnType]]) -> list[F64 | None]:
        stored = (self._stored(column) for column, _ in wanted)
        return [
            None if x.dtype == object else np.ma.filled(x.astype(float), np.nan) for x in stored
        ]

    def _texts(self, wanted: Sequence[tuple[int, ColumnType]]) -> list[Array]:
        return [_as_text(self._stored(column)) for column, _ in wanted]

    def _array(self, column: int) -> Any:
        branch, name, positions = self.columns[column]
        if name not in self._arrays:
            advice = "It is damaged, or holds objects of a class that only ROOT can read."
            with _explaining(f"branch {name!r} of '{self.source}'", advice):
                array = branch.array(entry_start=self.start, entry_stop=self.start + self.rows)
            if len(array) != self.rows:
                raise HornbeamError(
                    f"branch {name!r} of '{self.source}' has fewer entries than its tree."
                )
            self._arrays[name] = array
        array = self._arrays[name]
        for position in positions:
            array = jagged.element(array, position)
        return array


@contextmanager
def open_tree(name: str) -> Iterator[RootTable]:
    """Open `file.root:Events`. The tree's name may be left out where the file has only one."""
    file, tree_name = split_root_name(name) or (name, "")
    path = Path(file).expanduser()
    if not path.is_file():
        advice = " Only local files are read, so copy it here first." if "://" in file else ""
        raise HornbeamError(f"there is no file '{file}'.{advice}")
    # From a name, uproot would also open a URL or an archive.
    with path.open("rb") as stream:
        advice = "It is damaged, cut short, or not a ROOT file."
        with _explaining(f"'{file}'", advice):
            directory = uproot.open(stream, array_cache=None)
        with directory:
            with _explaining(f"'{file}'", advice):
                tree = directory[_find_tree(directory, file, tree_name)]
                columns, rows = _columns_of(tree), tree.num_entries
            if not columns:
                raise HornbeamError(f"'{name}' has no branches.")
            header = Header(name, [each.name for each in columns])
            yield RootTable(
                header=header, rows=rows, decimal=DecimalMark(".", True), columns=columns
            )


def _find_tree(directory: Any, file: str, wanted: str) -> str:
    classes = directory.classnames(cycle=False)
    trees = [name for name, each in classes.items() if each in _TREE_CLASSES]
    if not trees:
        raise HornbeamError(f"'{file}' holds no TTree or RNTuple.")
    if not wanted:
        if len(trees) > 1:
            raise HornbeamError(
                f"'{file}' holds the trees {listed(trees)}. Name one, as in '{file}:{trees[0]}'."
            )
        return str(trees[0])
    if wanted.strip("/") not in trees and wanted not in directory.keys(
        filter_classname=_TREE_CLASSES
    ):
        raise HornbeamError(f"'{file}' has no tree {wanted!r}. It holds {listed(trees)}.")
    return wanted


def _columns_of(tree: Any) -> list[_Column]:
    """The branches that have none below them, such as `Jet.pt` but not `Jet`."""
    if isinstance(tree, uproot.TTree):
        branches = {x.name: x for x in tree.itervalues() if not x.branches}
        if len(branches) < sum(not x.branches for x in tree.itervalues()):  # Two have one name.
            branches = {name: x for name, x in tree.iteritems() if not x.branches}
    else:
        branches = {name: tree[name] for name in tree.keys() if not tree[name].keys()}  # noqa: SIM118
    return [_Column(branch, name) for name, branch in branches.items()]


def _as_text(stored: Array) -> Array:
    """Cells as DuckDB would spell those of a Parquet file."""
    if stored.dtype == object:
        return stored
    texts = np.char.lower(np.ma.getdata(stored).astype(str)).astype(object)
    return np.ma.masked_array(texts, np.ma.getmaskarray(stored))


@contextmanager
def _explaining(what: str, advice: str) -> Iterator[None]:
    """Word any failure of uproot, which raises whatever its parser or a decompressor does."""
    try:
        yield
    except (HornbeamError, MemoryError):
        raise
    except Exception as error:
        raise HornbeamError(f"cannot read {what}. {advice}") from error
