"""Ending on Ctrl-C, SIGTERM or a closed terminal: with no traceback, and no temporary file left."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_ENDING = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@contextmanager
def exiting_on_signals() -> Iterator[None]:
    """Unwind the block at such a signal, and exit with the shell's status for it, 128 + its number.

    By default, SIGTERM would end the process at once and run no `finally`.
    """
    received: list[int] = []

    def unwind(number: int, _frame: object) -> None:
        # `timeout` and batch systems signal both a process and its group. The second signal must
        # not cut the cleaning short, unless it comes from someone who presses Ctrl-C again.
        if not received or number == signal.SIGINT:
            received.append(number)
            raise KeyboardInterrupt

    previous = {}
    if threading.current_thread() is threading.main_thread():
        for each in _ENDING:
            if signal.getsignal(each) not in (signal.SIG_IGN, None):  # As under `nohup`.
                previous[each] = signal.signal(each, unwind)
    try:
        yield
    except BaseException:
        # A library that is interrupted may raise an error of its own in place of ours.
        if received:
            sys.exit(128 + received[0])
        raise
    finally:
        for each, handler in previous.items():
            signal.signal(each, handler)
