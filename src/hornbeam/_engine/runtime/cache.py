"""The disk cache of kernels that were compiled on demand.

Numba's own cache keys an entry by one source file, so it serves stale code when a callee in
another file changes, and concurrent writers can mix up its index. Here the key covers every
source that a kernel may use, and each entry is one checksummed file that is written atomically.
"""

import contextlib
import functools
import hashlib
import os
import platform
import re
import shutil
import stat
import sys
import time
from pathlib import Path

from hornbeam._engine.runtime.files import write_atomically

# The layers above the kernels, from which compiled code can import nothing.
_NEVER_COMPILED = ("__init__.py", "boost", "inference")
_DIGEST_BYTES = hashlib.sha256().digest_size
_FOLDER_NAME = re.compile("kernels-[0-9a-f]{20}")
_KEPT_FOLDERS, _KEPT_SECONDS = 3, 24 * 3600


def _hash_sources() -> str:
    engine, digest = Path(__file__).parents[1], hashlib.sha256()
    for source in sorted(engine.rglob("*.py")):
        if source.relative_to(engine).parts[0] not in _NEVER_COMPILED:
            digest.update(source.read_bytes())
    return digest.hexdigest()


# Taken at import, so that it describes the code in memory even if an upgrade follows.
_SOURCES = _hash_sources()


def _fingerprint() -> str:
    from importlib.metadata import version

    system = sys.platform, platform.machine(), sys.version
    compiler = version("numba"), version("llvmlite"), os.environ.get("NUMBA_BOUNDSCHECK")
    return hashlib.sha256(repr((_SOURCES, system, compiler)).encode()).hexdigest()[:20]


def _others_can_write(folder: Path) -> bool:
    if sys.platform == "win32":
        return False
    status = folder.stat()
    return bool(status.st_mode & stat.S_IWOTH) or status.st_uid not in (0, os.getuid())


def _prune(root: Path) -> None:
    """Delete other builds' folders, but for the last few to be used and those used in a day."""
    folders = [each for each in root.iterdir() if _FOLDER_NAME.fullmatch(each.name)]
    folders.sort(key=lambda folder: folder.stat().st_mtime, reverse=True)
    for folder in folders[_KEPT_FOLDERS:]:
        if time.time() - folder.stat().st_mtime > _KEPT_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)


@functools.cache
def cache_folder() -> Path | None:
    """The folder for this build's entries, or None where there is no safe one."""
    import platformdirs

    root = Path(os.environ.get("HORNBEAM_CACHE_DIR") or platformdirs.user_cache_dir("hornbeam"))
    folder = root / f"kernels-{_fingerprint()}"
    try:
        folder.mkdir(mode=0o755, parents=True, exist_ok=True)
        # An entry is machine code, so whoever can write one can run code as this user.
        if _others_can_write(root) or _others_can_write(folder):
            return None
    except OSError:
        return None
    with contextlib.suppress(OSError):  # A cache that is read-only still serves.
        folder.touch()
        _prune(root)
    return folder


def read_entry(name: str) -> bytes | None:
    """An entry's content, or None if it is absent or damaged."""
    folder = cache_folder()
    if folder is None:
        return None
    try:
        entry = (folder / name).read_bytes()
    except OSError:
        return None
    checksum, content = entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:]
    return content if hashlib.sha256(content).digest() == checksum else None


def write_entry(name: str, content: bytes) -> None:
    """Keep an entry if that is possible. A failure only costs a later run time."""
    if folder := cache_folder():
        with contextlib.suppress(OSError):
            write_atomically(folder / name, hashlib.sha256(content).digest() + content)
