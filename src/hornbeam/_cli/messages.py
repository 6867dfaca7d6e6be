"""Notes, warnings and errors: one plain line each, on standard error."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from hornbeam._engine.errors import HornbeamError


def note(message: str) -> None:
    print(" ".join(message.splitlines()), file=sys.stderr)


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
                sys.stdout.flush()  # At exit, a failure to write would print a traceback.
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(1)
        except HornbeamError as error:
            _fail(str(error))
        except OSError as error:
            where = f"'{error.filename}': " if error.filename else ""
            _fail(f"{where}{error.strerror or error}")
        except MemoryError:
            _fail("there is not enough memory. Try fewer rows or columns.")


def _fail(message: str) -> NoReturn:
    note(f"error: {message}")
    sys.exit(1)
