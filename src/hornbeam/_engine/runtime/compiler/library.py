"""Building the native library of every declared kernel. The build back end runs this module."""

import argparse
import multiprocessing
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from hornbeam._engine.runtime import dispatch, machine_code
from hornbeam._engine.runtime.ahead_of_time import declared_variants
from hornbeam._engine.runtime.compiler.entries import ENTRY, portable_module
from hornbeam._engine.runtime.compiler.linking import TARGETS, Target, check_linker, link
from hornbeam._engine.runtime.loading import LIBRARY_NAMES
from hornbeam._engine.runtime.threads import count_threads

_MOST_PROCESSES = 16  # Each holds its own compiler, and repeats the callees that kernels share.


def _compile_kernel(target: Target, levels: Sequence[str], name: str) -> dict[str, bytes]:
    """The objects of one kernel's variants, by symbol. Numba's part is done once for all levels."""
    objects = {}
    for variant, own_levels in declared_variants(levels):
        if variant.name == name:
            module = portable_module(variant)
            for level in own_levels:
                symbol = variant.symbol(level)
                machine = machine_code.library_machine(target.triple, level)
                objects[symbol] = machine_code.object_code(module, ENTRY, symbol, machine)
    return objects


def build_library(folder: Path, target: Target, levels: Sequence[str]) -> Path:
    """Compile on every core, and link the library into a folder."""
    check_linker()
    sizes: dict[str, int] = {}
    for variant, _ in declared_variants(levels):
        sizes[variant.name] = sizes.get(variant.name, 0) + len(repr(variant.signature))
    longest_first = sorted(sizes, key=sizes.__getitem__, reverse=True)

    objects: dict[str, bytes] = {}
    processes = min(count_threads(0), _MOST_PROCESSES)
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as executor:
        for compiled in executor.map(partial(_compile_kernel, target, levels), longest_first):
            objects |= compiled
    library = folder.resolve() / LIBRARY_NAMES[target.system]
    with tempfile.TemporaryDirectory() as scratch:
        link(target, objects, Path(scratch), library)
    return library


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--all-levels", action="store_true", help="and not just this processor's")
    arguments = parser.parse_args()
    target = TARGETS[arguments.target]
    levels = target.levels if arguments.all_levels else [dispatch.processor_level()]
    build_library(arguments.folder, target, levels)


if __name__ == "__main__":
    main()
