"""Running part of a test in a forked child, which may be limited, killed or interrupted."""

import multiprocessing
import sys
import traceback
import warnings

import pytest

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")


def _answer(function, pipe):
    try:
        pipe.send((function(), None))
    except BaseException:
        pipe.send((None, traceback.format_exc()))


def in_child(function, seconds=120, dies_with=None):
    """What `function` returns there. Call it here first if it compiles, or the child will too."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=_answer, args=(function, theirs))
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Of threads.
        child.start()
    theirs.close()
    try:
        assert ours.poll(seconds), f"no answer in {seconds} s"
        result, failure = ours.recv()
    except EOFError:
        child.join()
        assert child.exitcode == -(dies_with or 0), f"the child died with {child.exitcode}"
        return None
    finally:
        child.kill()
        child.join()
        ours.close()
    assert failure is None, failure
    assert dies_with is None, "the child lived"
    return result
