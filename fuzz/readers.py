"""Fuzz the readers with atheris. It takes libFuzzer's options, and saves any input that fails.

NUMBA_BOUNDSCHECK=1 python -m fuzz.readers -max_total_time=180
"""

import importlib
import sys

import atheris

from fuzz import targets

# Only plain Python is instrumented: Numba cannot compile a function that has been.
_MODULES = (
    *("model.reading", "model.reading_trees", "model.checks", "model.ubjson"),
    *("boost.configuration", "params.ranges", "data.saved", "data.fields", "data.kinds"),
)


def _instrument() -> None:
    for name in _MODULES:
        module = importlib.import_module(f"hornbeam._engine.{name}")
        for item in vars(module).values():
            if getattr(item, "__module__", None) == module.__name__:
                for function in vars(item).values() if isinstance(item, type) else [item]:
                    if hasattr(function, "__code__"):
                        atheris.instrument_func(function)


def one_input(content: bytes) -> None:
    """The first byte chooses a way to damage a valid file, or to read the rest as it is."""
    provider, ways = atheris.FuzzedDataProvider(content[1:]), list(targets.TARGETS.values())
    way = sum(content[:1]) % (len(ways) + 1)
    if way == len(ways):
        targets.check_model(content[1:])
    else:
        ways[way](lambda stop: provider.ConsumeIntInRange(0, stop - 1))


def main() -> None:
    for model in targets.boosters():  # Compile first, or libFuzzer takes that for a hang.
        targets.check_model(bytes(model.save_raw()))
    for content in targets.matrices():
        targets.check_matrix(content)
    _instrument()
    atheris.Setup([*sys.argv, "-len_control=0", "-max_len=64", "-timeout=120"], one_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
