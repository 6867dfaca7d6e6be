"""Signals and full disks."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.children import needs_linux

pytestmark = [pytest.mark.slow, needs_linux]
TRAIN = "train t.csv --target y --model m.json --rounds 2"


def start(line, **options):
    """A command in a process of its own, whose temporary folder is `scratch`."""
    Path("scratch").mkdir()
    environment = os.environ | {"TMPDIR": str(Path("scratch").absolute())}
    command = [sys.executable, "-m", "hornbeam", *line.split()]
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize(
    ("line", "sent"),
    [
        ("train /dev/stdin --target y --model new.json --memory-limit 1GB", signal.SIGTERM),
        ("predict m.json /dev/stdin --out new.csv", signal.SIGINT),
    ],
)
def test_a_signal_ends_a_command_quietly_and_leaves_nothing(run, frame, line, sent):
    run(TRAIN)

    def listen():
        signal.signal(sent, signal.SIG_DFL)

    with start(line, stdin=subprocess.PIPE, preexec_fn=listen) as child:
        while child.poll() is None and not list(Path("scratch").glob("*/text")):
            time.sleep(0.05)
        child.send_signal(sent)
        assert (child.wait(), child.stderr.read()) == (128 + sent, "")
    assert sorted(each.name for each in Path().rglob("*")) == ["m.json", "scratch", "t.csv"]


def test_full_standard_output_is_named_once(run, frame):
    run(TRAIN)
    with Path("/dev/full").open("w") as full, start("predict m.json t.csv", stdout=full) as child:
        assert child.stderr.read().endswith("error: 'standard output': No space left on device\n")
    assert child.returncode == 1


def test_a_full_disk_names_the_output(run, refusal, frame):
    run(TRAIN)
    assert "'/dev/full': No space left" in refusal("predict m.json t.csv --out /dev/full")


def test_a_scratch_file_that_cannot_grow_is_named(frame, run):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    with start(TRAIN, preexec_fn=limit) as child:
        error = child.stderr.read()
    assert error.startswith(f"error: '{Path('scratch').absolute()}")
    assert "File too large" in error
