"""Writing a file so that a failure leaves the old one whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def naming_file(path: str | os.PathLike[str]) -> Iterator[None]:
    """Give `path` to any error of the system that names no file, such as that of a full disk."""
    try:
        yield
    except OSError as error:
        if error.errno is not None and error.filename is None:
            error.filename = os.fspath(path)
        raise


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write, which takes the place of `path` once the block succeeds.

    The block must close what it opens, since Windows cannot rename an open file.
    """
    target = Path(path).expanduser()
    if target.exists() and not target.is_file():
        with naming_file(path):
            yield target  # A pipe or a device is written to, never replaced.
        return
    target = target.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write '{path}': there is no folder '{target.parent}'")
    draft = target.with_name(f".{os.urandom(16).hex()}{target.suffix}")
    try:
        with naming_file(path):
            yield draft
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
        # On Windows a mode can only say read-only, and such a draft could not be removed.
        if target.exists() and os.name == "posix":
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if str(draft) in (str(error.filename), str(error.filename2)):
            error.filename = os.fspath(path)
            del error.filename2
        raise
    finally:
        with suppress(OSError):  # It must not hide the error that left the draft.
            draft.unlink()


def write_atomically(path: str | os.PathLike[str], content: bytes | bytearray) -> None:
    """Write the whole file or, if that fails, leave any old one as it was."""
    with replacing(path) as draft:
        draft.write_bytes(content)
