"""Notes, warnings and errors: one plain line each, on standard error."""

import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import NoReturn


def _print(message: str) -> None:
    print(" ".join(message.splitlines()), file=sys.stderr)


_SHOW: ContextVar[Callable[[str], None]] = ContextVar("show", default=_print)


def note(message: str) -> None:
    _SHOW.get()(message)


@contextmanager
def noting(show: Callable[[str], None]) -> Iterator[None]:
    """Have this thread's notes, and the warnings that `reporting` prints, go to `show`."""
    token = _SHOW.set(show)
    try:
        yield
    finally:
        _SHOW.reset(token)


def once_each() -> AbstractContextManager[None]:
    """For many pieces of data, whose messages would differ only in their numbers."""
    seen: set[str] = set()

    def show(message: str) -> None:
        if (kind := re.sub(r"(?<![^\s/._-])\d[\d,]*", "", message)) not in seen:
            seen.add(kind)
            _print(message)

    return noting(show)


@contextmanager
def writing_to_stdout() -> Iterator[None]:
    """Name standard output in a failure to write, which Python would else repeat at exit."""
    try:
        yield
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        error.filename = "standard output"
        raise


def result(line: str) -> None:
    """Print a line of results, on standard output."""
    with writing_to_stdout():
        print(line, flush=True)


@contextmanager
def reporting() -> Iterator[None]:
    """Print warnings plainly, and turn a user's mistake into a message and exit status 1."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
        try:
            try:
                yield
            finally:
                with writing_to_stdout():
                    sys.stdout.flush()
        except BrokenPipeError:
            sys.exit(1)
        except ValueError as error:
            from hornbeam._engine import HornbeamError

            if not isinstance(error, HornbeamError):
                raise
            _fail(str(error))
        except OSError as error:
            where = f"'{error.filename}': " if error.filename else ""
            _fail(f"{where}{error.strerror or error}")
        except MemoryError:
            _fail("there is not enough memory. Try fewer rows or columns.")


def _fail(message: str) -> NoReturn:
    note(f"error: {message}")
    sys.exit(1)
