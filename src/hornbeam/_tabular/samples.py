"""Files whose rows are all of one class, as `--signal` and `--background` name them."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hornbeam._engine import HornbeamError
from hornbeam._tabular.formats import files_in
from hornbeam._tabular.formats.root_names import split_root_name


class Sample(NamedTuple):
    """A file, a folder or a pattern, the class of its rows, and a factor on their weights."""

    data: str
    label: int
    scale: float | None = None  # None only if no sample beside it has one.


Data = str | Sequence[Sample]
"""What to read: files that have a column of targets, or samples."""


def samples_of(signal: Sequence[str], background: Sequence[str]) -> list[Sample]:
    """The samples for values such as `ttbar.root:Events@0.37`. Signal is class 1, and is first."""
    if not signal or not background:
        given, lacking = ("signal", "background") if signal else ("background", "signal")
        raise HornbeamError(f"--{given} needs --{lacking} too.")
    samples = [_sample(each, 1) for each in signal] + [_sample(each, 0) for each in background]
    _refuse_repeats(samples)
    if all(each.scale is None for each in samples):
        return samples
    return [each._replace(scale=each.scale or 1.0) for each in samples]


def parts_of(data: Data) -> list[tuple[str, Sample | None]]:
    """Each file, folder or pattern as the user named it, with its sample if it is one."""
    return [(data, None)] if isinstance(data, str) else [(each.data, each) for each in data]


def names_in(data: Data) -> list[str]:
    """Each file, folder or pattern as the user named it."""
    return [name for name, _ in parts_of(data)]


def name_of_data(data: Data) -> str:
    """What messages call all of the data."""
    return ", ".join(names_in(data))


def _sample(given: str, label: int) -> Sample:
    data, separator, scale = given.rpartition("@")
    is_name = Path(given).expanduser().exists() or "/" in scale or split_root_name(scale)
    if not separator or (is_name and not split_root_name(data)):
        return Sample(given, label)
    try:
        factor = float(scale)
    except ValueError:
        factor = math.nan
    if not factor or not math.isfinite(factor):
        raise HornbeamError(
            f"the scale after the @ of '{given}' must be a number other than 0, such as 0.37."
        )
    return Sample(data, label, factor)


def _refuse_repeats(samples: Sequence[Sample]) -> None:
    """Patterns overlap easily, as `*.root` does with `signal.root`."""
    owners: dict[tuple[Path, str], str] = {}
    for sample in samples:
        for name in files_in(sample.data):
            file, tree = split_root_name(name) or (name, "")
            if (key := (Path(file).expanduser().resolve(), tree)) in owners:
                raise HornbeamError(
                    f"'{name}' is in two samples, '{owners[key]}' and '{sample.data}'. Name each "
                    "file once."
                )
            owners[key] = sample.data
