"""Where a kernel's machine code comes from: the package's library, the cache, or the compiler."""

import ctypes
import functools
import sys
from collections.abc import Callable
from pathlib import Path

from hornbeam._engine.config import CONFIG
from hornbeam._engine.runtime import cache
from hornbeam._engine.runtime.interrupts import COMPILER_LOCK, compile_uninterrupted
from hornbeam._engine.runtime.processor import LEVELS
from hornbeam._engine.runtime.signatures import ENGINE, Variant, is_built_in
from hornbeam._extras import needing_extras

LIBRARY_NAMES = {"linux": "libkernels.so", "darwin": "libkernels.dylib", "win32": "libkernels.dll"}
LIBRARY_PATH = Path(__file__).with_name(LIBRARY_NAMES.get(sys.platform, "libkernels.so"))


def _open_library() -> ctypes.CDLL | None:
    """A checkout has none, and one that was copied from another system does not open."""
    try:
        return ctypes.CDLL(str(LIBRARY_PATH))
    except OSError:
        return None


# Opened at import, so that it matches the Python in memory even if an upgrade follows.
_LIBRARY = _open_library()


def library_level(variant: Variant, level: str) -> str | None:
    """The best level, up to `level`, for which the library holds a variant."""
    usable = reversed(LEVELS[: LEVELS.index(level) + 1])
    return next((each for each in usable if hasattr(_LIBRARY, variant.symbol(each))), None)


@functools.cache
def _announce_compiling(hardware: str) -> None:
    outlook = (
        "Later runs will reuse them."
        if cache.cache_folder()
        else "To keep them for later runs, set HORNBEAM_CACHE_DIR to a private folder."
    )
    if sys.stderr:
        print(f"hornbeam: compiling kernels for this {hardware}. {outlook}", file=sys.stderr)


def cached_code(name: str, hardware: str, compile_: Callable[[], bytes]) -> bytes:
    """Code from the cache, or else compiled now, with one note to the user, and put there."""
    code = cache.read_entry(name)
    if code is None:
        if CONFIG.get().verbosity:
            _announce_compiling(hardware)
        code = compile_uninterrupted(compile_)
        cache.write_entry(name, code)
    return code


def object_code(variant: Variant, level: str) -> bytes:
    """A variant's code for this process. Only the engine's own is cached."""

    def compile_() -> bytes:
        from hornbeam._engine.runtime.compiler import compile_for_this_process

        return compile_for_this_process(variant, level)

    if variant.function.__module__.startswith(ENGINE) and is_built_in(variant.signature or ()):
        return cached_code(variant.symbol(level), "processor", compile_)
    return compile_uninterrupted(compile_)


def address_of(variant: Variant, level: str) -> int:
    """The address of a variant's machine code, which lasts as long as the process."""
    if built := library_level(variant, level):
        function = getattr(_LIBRARY, variant.symbol(built))
        return ctypes.c_size_t.from_buffer(function).value
    with needing_extras(f"This install has no kernels for {level} processors. Compiling them"):
        with COMPILER_LOCK:
            from hornbeam._engine.runtime import machine_code
        code = object_code(variant, level)
    with COMPILER_LOCK:
        return machine_code.load(code, variant.symbol(level))
