"""Workers that are processes: how many there are, what becomes of them, and how they talk."""

import os
import re
import signal
import sys
import warnings

import numpy as np
import psutil
import pytest

import hornbeam
from benchmarks import cluster
from hornbeam import dask as dxgb
from hornbeam.callback import TrainingCallback
from tests import gpu_emulator
from tests.batches import Batches, cut, own_categories
from tests.dask.clusters import local_client, matrix_of
from tests.samples import with_categories

pytestmark = pytest.mark.slow

TRAIN, VALID = map(own_categories, cut(with_categories("binary:logistic", missing=0.1), 2400))
PARAMS = {
    "objective": "binary:logistic",
    "eval_metric": "auc",
    "subsample": 0.7,
    "colsample_bylevel": 0.7,
    "eta": 1,
}
OPTIONS = {"num_boost_round": 40, "early_stopping_rounds": 4, "verbose_eval": False}
LOST = "Training goes on from its last finished round"


@pytest.fixture(scope="module")
def expected():
    evals = [(VALID.matrix(hornbeam), "valid")]
    model = hornbeam.train(PARAMS, TRAIN.matrix(hornbeam), evals=evals, **OPTIONS)
    assert 5 < model.num_boosted_rounds() < 40
    return model.save_raw()


@pytest.fixture(scope="module")
def processes():
    with local_client(3) as client:
        yield client


def trained(client, *callbacks):
    dtrain, evals = matrix_of(client, TRAIN), [(matrix_of(client, VALID), "valid")]
    found = dxgb.train(client, PARAMS, dtrain, evals=evals, callbacks=callbacks, **OPTIONS)
    return found["booster"].save_raw()


def ports_of(client):
    """Those on which this process and the workers listen."""
    owners = map(psutil.Process, [os.getpid(), *client.run(os.getpid).values()])
    found = (each for owner in owners for each in owner.net_connections())
    return {each.laddr for each in found if each.status == psutil.CONN_LISTEN}


class After(TrainingCallback):
    def __init__(self, epoch, act):
        self.epoch, self.act = epoch, act

    def after_iteration(self, model, epoch, evals_log):
        if epoch == self.epoch:
            self.act()


def kill_a_worker(client):
    processes = client.run(os.getpid)
    os.kill(processes[min(processes)], signal.SIGKILL)


def test_disk(expected, tmp_path):
    batches = Batches(list(map(own_categories, cut(TRAIN, 9, 700))), cache_prefix=tmp_path)
    dtrain, evals = hornbeam.ExtMemQuantileDMatrix(batches), [(VALID.matrix(hornbeam), "valid")]
    assert hornbeam.train(PARAMS, dtrain, evals=evals, **OPTIONS).save_raw() == expected


def test_three_workers_with_no_port_of_our_own(expected, processes):
    processes.wait_for_workers(3)
    before, during = ports_of(processes), set()
    assert trained(processes, After(1, lambda: during.update(ports_of(processes)))) == expected
    assert during == before


@pytest.mark.skipif(sys.platform != "linux", reason="the GPU emulator is for Linux")
def test_each_worker_trains_on_a_gpu_of_its_own(processes):
    def start_recording(dask_worker):
        os.environ["GPU_EMULATOR_GPUS"] = "3"
        dask_worker.recording = gpu_emulator.recording()
        dask_worker.gpu_events = dask_worker.recording.__enter__()

    def gpus_used(dask_worker):
        dask_worker.recording.__exit__(None, None, None)
        return {each.gpu for each in dask_worker.gpu_events.launches}

    table, params = TRAIN.rows(slice(600)), PARAMS | {"max_depth": 3, "max_bin": 8}
    processes.run(start_recording)
    found = dxgb.train(processes, params | {"device": "cuda"}, matrix_of(processes, table), 2)
    assert (
        found["booster"].save_raw() == own_categories(table).train(hornbeam, params, 2).save_raw()
    )
    assert sorted(processes.run(gpus_used).values(), key=min) == [{0}, {1}, {2}]


def test_a_worker_that_is_killed_between_two_rounds(expected, processes):
    with pytest.warns(UserWarning, match=LOST):
        assert trained(processes, After(2, lambda: kill_a_worker(processes))) == expected


def test_a_worker_that_is_killed_while_the_others_wait_for_its_sums(processes, tmp_path):
    client = os.getpid()

    class Dying(hornbeam.objective.Objective):
        def __call__(self, iteration, margins, matrix):
            if iteration == 3 and os.getpid() != client:
                try:
                    (tmp_path / "killed").mkdir()
                    os.kill(os.getpid(), signal.SIGKILL)
                except FileExistsError:
                    pass
            return margins - matrix.get_label(), np.ones_like(margins)

    with pytest.warns(UserWarning, match=LOST):
        found = dxgb.train(processes, {"subsample": 0.5}, matrix_of(processes, TRAIN), obj=Dying())
    local = hornbeam.train({"subsample": 0.5}, TRAIN.matrix(hornbeam), obj=Dying())
    assert found["booster"].save_raw() == local.save_raw()


@pytest.mark.parametrize("ending", [signal.SIGCONT, signal.SIGKILL], ids=["resumes", "is killed"])
def test_a_worker_that_stops_answering_is_named(ending, expected, processes, monkeypatch):
    processes.wait_for_workers(3)
    address, process = min(processes.run(os.getpid).items())
    messages = []

    def on_warning(message):
        messages.append(message)
        if address in message:
            os.kill(process, ending)

    monkeypatch.setattr("hornbeam.dask._client._STALL_POLLS", 4)
    monkeypatch.setattr("hornbeam.dask._client.warn", on_warning)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", LOST)
        assert trained(processes, After(2, lambda: os.kill(process, signal.SIGSTOP))) == expected
    assert any(f"worker {address} has not answered for 2 s" in each for each in messages)


def test_the_benchmark_gives_like_losses_and_the_messages_of_a_round(processes, capsys):
    with processes.as_current():
        cluster.compare(processes, rows=8000, rounds=3, repeats=1)
    table, messages = capsys.readouterr().out.split("\n\n")
    ours, theirs = (float(line.split("|")[-2]) for line in table.splitlines()[2:])
    assert ours == pytest.approx(theirs, rel=0.02)
    assert int(re.search(r"of ([\d,]+) bytes", messages)[1].replace(",", "")) > 28 * 256 * 16 * 16


def test_two_workers_over_tls_and_then_one(expected):
    with local_client(2, security=True) as client:
        assert all(address.startswith("tls://") for address in client.nthreads())
        assert trained(client) == expected
        client.retire_workers([min(client.nthreads())], close_workers=True)
        assert len(client.nthreads()) == 1
        assert trained(client) == expected
