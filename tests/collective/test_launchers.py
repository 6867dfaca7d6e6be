"""Workers that are processes, started with the calls of Ray Train, Kubeflow and SageMaker."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import hornbeam
from hornbeam.core import XGBoostError
from tests.children import needs_linux
from tests.collective import programs
from tests.collective.groups import TIMEOUT, free_port, results, started

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PIPES = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)


@pytest.fixture(scope="module")
def expected():
    """The digest of training in memory."""
    matrices = [programs.matrix(hornbeam.DMatrix, x) for x in (programs.TRAIN, programs.VALID)]
    return programs.digest(hornbeam, *matrices)


@pytest.fixture
def launch():
    """Start a process for each (settings, variables) pair. All are ended with the test."""
    with ExitStack() as stack:

        def launch(launcher, workers):
            processes = []
            for settings, variables in workers:
                command = [sys.executable, "-m", programs.__name__, launcher, json.dumps(settings)]
                options = {"cwd": ROOT, "env": os.environ | variables, "text": True}
                processes.append(stack.enter_context(subprocess.Popen(command, **options, **PIPES)))
                stack.callback(processes[-1].kill)
            for process in processes:
                assert process.stdout.readline() == "ready\n", process.stderr.read()
            for process in processes:
                print(file=process.stdin, flush=True)
            return processes

        yield launch


def assert_all_have(expected, processes):
    for rank, process in enumerate(processes):
        output, errors = process.communicate(timeout=TIMEOUT)
        assert process.returncode == 0, errors
        assert json.loads(output) == [rank, expected]


def test_ray(launch, expected):
    with started(3, sortby="task") as tracker:
        args = {"n_workers": 3} | tracker.worker_args()
        assert_all_have(
            expected, launch("ray", [({"args": args, "rank": r}, {}) for r in range(3)])
        )
        tracker.wait_for()


def test_kubeflow(launch, expected):
    variables = {
        "DMLC_TRACKER_URI": "localhost",
        "DMLC_TRACKER_PORT": str(free_port()),
        "DMLC_NUM_WORKER": "2",
        "HORNBEAM_TRACKER_SECRET": "from the cluster's secrets",
    }
    workers = [({}, variables | {"DMLC_TASK_ID": rank}) for rank in "01"]
    assert_all_have(expected, launch("kubeflow", workers))


@needs_linux
def test_sagemaker(launch, expected):
    ports = [free_port(), free_port()]
    workers = [({"index": index, "size": 2, "ports": ports}, {}) for index in range(2)]
    assert_all_have(expected, launch("sagemaker", workers))


@needs_linux
@pytest.mark.parametrize(
    ("signal_name", "timeout", "fate"),
    [("SIGKILL", 2 * TIMEOUT, "is lost"), ("SIGSTOP", 10, "has not answered for 10 seconds")],
)
def test_a_worker_that_dies_or_stops_is_named_everywhere(launch, signal_name, timeout, fate):
    results(3, lambda _: programs.train(hornbeam))  # No worker is to be slow for compiling.
    with started(3, sortby="task") as tracker:
        args = tracker.worker_args() | {"dmlc_timeout": timeout}
        workers = [{"args": args, "rank": rank} for rank in range(3)]
        workers[1]["signal_name"] = signal_name
        first, _, last = launch("ray", [(each, {}) for each in workers])
        for process in (first, last):
            error = process.communicate(timeout=TIMEOUT)[1].splitlines()[-1]
            assert "Error: Rank 1 (task '[xgboost.ray-rank=00000001]:" in error
            assert fate in error
        with pytest.raises(XGBoostError, match=f"^Rank 1 .* {fate}"):
            tracker.wait_for(TIMEOUT)
