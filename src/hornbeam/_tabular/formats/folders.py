"""The files that a folder or a pattern stands for, and the columns that their paths hold."""

import glob
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from hornbeam._engine import HornbeamError
from hornbeam._tabular.formats.root_names import split_root_name

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def files_in(given: str) -> list[str]:
    """The files of a folder or a pattern, in natural order. Any other name stands for itself.

    A tree's name after a pattern, as in `*.root:Events`, goes with each file.
    """
    file, tree = split_root_name(given) or (given, "")
    return [f"{each}:{tree}" if tree else each for each in _expanded(file)]


def paths_in(*given: str | None) -> list[str]:
    """The paths of all the files that these names stand for, without the names of any trees."""
    files = [name for each in given if each is not None for name in files_in(each)]
    return [(split_root_name(name) or (name,))[0] for name in files]


def _expanded(given: str) -> list[str]:
    path = Path(given).expanduser()
    if path.is_dir():
        found = _in_folder(path)
    elif not path.exists() and glob.has_magic(given):
        found = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    else:
        return [given]
    if not (files := [str(each) for each in found if not each.is_dir()]):
        raise HornbeamError(f"there are no files in '{given}'.")
    return sorted(files, key=_natural_order)


def _in_folder(folder: Path) -> list[Path]:
    """The files in a folder, and in its partitions."""
    found = []
    for each in folder.iterdir():
        if each.name.startswith((".", "_")):
            continue  # Spark and Dask leave _SUCCESS, _metadata and checksums beside the data.
        if each.is_dir() and "=" in each.name:
            found += _in_folder(each)
        elif each.is_dir():
            raise HornbeamError(
                f"'{folder}' holds the folder '{each.name}'. To read the files within, give a "
                f"pattern in quotes, such as '{folder / '**' / '*.parquet'}'."
            )
        else:
            found.append(each)
    return found


def _natural_order(name: str) -> list[str | int]:
    """A sort key under which `part.2` comes before `part.10`."""
    return [int(run) if at % 2 else run for at, run in enumerate(re.split(r"([0-9]+)", name))]


def partition_of(file: str) -> dict[str, str | None]:
    """The keys and values of a path such as `year=2024/part.parquet`, as Hive and Spark write."""
    folders = (name.partition("=") for name in Path(file).parent.parts)
    pairs = {unquote(key): unquote(value) for key, equals, value in folders if key and equals}
    return {key: None if value == _NULL_PARTITION else value for key, value in pairs.items()}


def partition_keys(files: Sequence[str]) -> list[str]:
    """The keys in whose values these files differ."""
    values = defaultdict(set)
    for file in files:
        if not split_root_name(file):
            for key, value in partition_of(file).items():
                values[key].add(value)
    return [key for key in values if len(values[key]) > 1]
