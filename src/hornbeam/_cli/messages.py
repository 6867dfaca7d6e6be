"""Notes, warnings and errors: one plain line each, on standard error."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

from hornbeam._extras import MissingExtraError

if TYPE_CHECKING:
    from hornbeam._api.fitted import FittedModel

_shown: set[str] = set()


def note(message: str) -> None:
    """Print a line on standard error, unless this command has printed it before."""
    if message not in _shown:
        _shown.add(message)
        print(" ".join(message.splitlines()), file=sys.stderr)


def note_best_round(model: "FittedModel") -> None:
    """Say so if the model predicts with fewer rounds than it holds."""
    total = 0 if model.booster is None else model.booster.num_boosted_rounds()
    if model.rounds < total:
        note(f"Using the first {model.rounds:,} of {total:,} rounds: the best in validation.")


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
    _shown.clear()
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
        except MissingExtraError as error:
            _fail(str(error))
        except MemoryError:
            _fail("there is not enough memory. Try fewer rows or columns.")


def _fail(message: str) -> NoReturn:
    note(f"error: {message}")
    sys.exit(1)
