"""Compiled kernels on disk.

Numba's own cache keys an entry by one source file, so it serves stale code when a callee in
another file changes, and concurrent writers can mix up its index. Here the key covers every
source of the engine, and each entry is one checksummed file that is written atomically.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import stat
import sys
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from hornbeam._engine.config import CONFIG
from hornbeam._engine.runtime.files import write_atomically

TRANSIENT = "_of_this_process"
"""In the name of an argument's class, it keeps a kernel off the disk: the user's code is in it."""

# The layers above the kernels, from which compiled code can import nothing.
_NEVER_COMPILED = ("__init__.py", "boost", "inference", "objectives", "metrics")
_DIGEST_BYTES = hashlib.sha256().digest_size


def _fingerprint() -> str:
    settings = (numba.config.BOUNDSCHECK, numba.config.OPT)
    versions = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
    digest = hashlib.sha256(repr((settings, versions)).encode())
    engine = Path(__file__).parents[1]
    for source in sorted(engine.rglob("*.py")):
        if source.relative_to(engine).parts[0] not in _NEVER_COMPILED:
            digest.update(source.read_bytes())
    return digest.hexdigest()[:20]


# Taken at import, so that it describes the code in memory even if an upgrade follows.
_FINGERPRINT = _fingerprint()


def _others_can_write(folder: Path) -> bool:
    if sys.platform == "win32":
        return False
    status = folder.stat()
    return bool(status.st_mode & stat.S_IWOTH) or status.st_uid not in (0, os.getuid())


@functools.cache
def cache_folder() -> Path | None:
    """The folder for this build's entries, or None where there is no safe one."""
    root = Path(os.environ.get("HORNBEAM_CACHE_DIR") or platformdirs.user_cache_dir("hornbeam"))
    folder = root / f"kernels-{_FINGERPRINT}"
    try:
        folder.mkdir(mode=0o755, parents=True, exist_ok=True)
        # An entry is machine code, so whoever can write one can run code as this user.
        return None if _others_can_write(root) or _others_can_write(folder) else folder
    except OSError:
        return None


@functools.cache
def _announce_compiling(target: str) -> None:
    outlook = (
        "Later runs will reuse them."
        if cache_folder()
        else "To keep them for later runs, set HORNBEAM_CACHE_DIR to a private folder."
    )
    if sys.stderr:
        print(f"hornbeam: compiling kernels for this {target}. {outlook}", file=sys.stderr)


def _path(name: str, key: object) -> Path | None:
    folder, digest = cache_folder(), hashlib.sha256(repr(key).encode()).hexdigest()
    return folder / f"{name}-{digest[:20]}" if folder and TRANSIENT not in repr(key) else None


def read_entry(name: str, key: object, target: str) -> bytes | None:
    """Where there is no sound entry, it tells the user that compiling comes next."""
    path, entry = _path(name, key), b""
    with contextlib.suppress(OSError):
        entry = path.read_bytes() if path else b""
    checksum, payload = entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:]
    if hashlib.sha256(payload).digest() == checksum:
        return payload
    if CONFIG.get().verbosity and TRANSIENT not in repr(key):
        _announce_compiling(target)
    return None


def write_entry(name: str, key: object, payload: bytes) -> None:
    if path := _path(name, key):
        with contextlib.suppress(OSError):
            write_atomically(path, hashlib.sha256(payload).digest() + payload)


class KernelCache(NullCache):  # type: ignore[misc]
    """The entries of one kernel. Without a usable folder, compiled code stays in memory."""

    def __init__(self, name: str) -> None:
        self._name = name

    def load_overload(self, signature: object, context: Any) -> Any:
        payload = read_entry(self._name, (signature, context.codegen().magic_tuple()), "processor")
        # Numba would first load all that it can compile, which takes longer than all the rest.
        return payload and CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: object, result: Any) -> None:
        if TRANSIENT not in repr(signature) and not result.library.has_dynamic_globals:
            key = signature, result.codegen.magic_tuple()
            write_entry(self._name, key, serialize.dumps(result._reduce()))
