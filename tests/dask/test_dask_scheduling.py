"""What Dask's scheduler sees of training, and what training does about paused workers."""

import time

import dask
import pytest
from distributed.core import Status

import hornbeam
from hornbeam import dask as dxgb
from hornbeam.callback import TrainingCallback
from hornbeam.core import XGBoostError
from hornbeam.dask import _client, _worker_group
from tests.dask.clusters import local_client, matrix_of
from tests.samples import generated

pytestmark = pytest.mark.slow

TABLE = generated()


@pytest.fixture
def client(monkeypatch):
    monkeypatch.setattr(_client, "_POLL_SECONDS", 0.05)
    monkeypatch.setattr(_client, "_STALL_POLLS", 40)
    with local_client(3, processes=False, protocol="tcp://") as client:
        yield client


class AfterFirstRound(TrainingCallback):
    def __init__(self, act):
        self.act = act

    def after_iteration(self, model, epoch, evals_log):
        if epoch == 0:
            self.act()


def assert_trains(client, dtrain, *callbacks):
    found = dxgb.train(client, {}, dtrain, 5, callbacks=callbacks)["booster"]
    assert found.save_raw() == TABLE.train(hornbeam).save_raw()


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_idle(dask_scheduler):
    """The first check after any task's transition only takes note of that."""
    dask_scheduler.check_idle()
    return dask_scheduler.check_idle() is not None


def set_status(client, addresses, status):
    def on_worker(dask_worker):
        dask_worker.status = status

    def is_known(dask_scheduler):
        return all(dask_scheduler.workers[each].status == status for each in addresses)

    client.run(on_worker, workers=addresses)
    eventually(lambda: client.run_on_scheduler(is_known))


def test_a_cluster_is_busy_while_it_trains_and_idle_afterwards(client):
    def target():
        return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.adaptive_target())

    seen = []
    watching = AfterFirstRound(lambda: seen.extend([client.run_on_scheduler(is_idle), target()]))
    assert_trains(client, matrix_of(client, TABLE), watching)
    assert seen == [False, 3]
    eventually(lambda: client.run_on_scheduler(is_idle) and target() < 3)
    eventually(
        lambda: not any(client.run(lambda dask_worker: len(dask_worker.active_keys)).values())
    )


def test_an_adaptive_cluster_keeps_its_workers_until_training_ends(client):
    def adapt():
        client.cluster.adapt(minimum=1, maximum=3, interval="20ms", wait_count=1)
        time.sleep(0.5)
        counts.append(len(client.nthreads()))

    counts = []
    assert_trains(client, matrix_of(client, TABLE), AfterFirstRound(adapt))
    assert counts == [3]
    eventually(lambda: len(client.nthreads()) == 1)


def test_other_tasks_run_on_workers_that_train(client):
    def run_tasks():
        for address in client.nthreads():
            results.append(client.submit(abs, -1, workers=[address], pure=False).result(20))

    results = []
    assert_trains(client, matrix_of(client, TABLE), AfterFirstRound(run_tasks))
    assert results == [1, 1, 1]


def test_a_paused_worker_is_named_and_left_out(client):
    dtrain, address = matrix_of(client, TABLE), min(client.nthreads())
    set_status(client, [address], Status.paused)
    with pytest.warns(UserWarning, match=f"paused the worker {address}.* goes on without it"):
        assert_trains(client, dtrain)


def test_a_worker_that_pauses_before_it_has_its_rows_is_left_out(client, monkeypatch):
    def pausing_one(client):
        running = _client.running_workers(client)
        set_status(client, [address], Status.paused)
        return running

    dtrain, address = matrix_of(client, TABLE), min(client.nthreads())
    monkeypatch.setattr(_worker_group, "running_workers", pausing_one)
    with pytest.warns(UserWarning, match=f"paused the worker {address}"):
        assert_trains(client, dtrain)


def test_a_worker_that_pauses_while_it_trains_goes_on(client):
    pausing = AfterFirstRound(lambda: set_status(client, [min(client.nthreads())], Status.paused))
    assert_trains(client, matrix_of(client, TABLE), pausing)


def test_a_cluster_whose_workers_all_stay_paused(client):
    dtrain = matrix_of(client, TABLE)
    set_status(client, list(client.nthreads()), Status.paused)
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        pytest.raises(XGBoostError, match=r"Every worker has been paused for 1s.* memory"),
    ):
        dxgb.train(client, {}, dtrain)


def test_a_matrix_that_waits_for_paused_workers_says_so(client, monkeypatch):
    def resume(message):
        messages.append(message)
        set_status(client, addresses, Status.running)

    messages, addresses = [], list(client.nthreads())
    set_status(client, addresses, Status.paused)
    monkeypatch.setattr(_client, "warn", resume)
    assert matrix_of(client, TABLE).num_col() == TABLE.values.shape[1]
    assert "short of memory. Its tasks wait until it resumes" in messages[0]
