"""Losses from which training cannot go on get an error, and never a hang."""

import dask
import dask.array as da
import numpy as np
import pytest

from hornbeam import dask as dxgb
from hornbeam.callback import TrainingCallback
from hornbeam.core import XGBoostError
from tests.dask.clusters import local_client, matrix_of
from tests.samples import generated

TABLE = generated()
pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:Training goes on from its last finished round"),
]


@pytest.fixture
def client():
    with local_client(2, processes=False, protocol="tcp://") as client:
        yield client


class Losing(TrainingCallback):
    """Closes workers after the first round, with no handing over of their data."""

    def __init__(self, client, addresses):
        self.client, self.addresses = client, addresses

    def after_iteration(self, model, epoch, evals_log):
        for worker in self.client.cluster.workers.values():
            if worker.address in self.addresses and not epoch:
                self.client.sync(worker.close)


def only_holder(client, matrix):
    """A worker that alone has some partition."""
    holders = client.who_has(matrix._futures["data"]).values()
    return next(each for each in holders if len(each) == 1)


def test_scattered_data_that_is_lost(client):
    addresses = sorted(client.nthreads())
    halves = [
        da.from_delayed(dask.delayed(client.scatter(half, workers=[address])), half.shape, "f4")
        for half, address in zip(np.split(TABLE.values, 2), addresses, strict=True)
    ]
    dtrain = dxgb.DaskDMatrix(client, da.concatenate(halves), da.from_array(TABLE.label))
    with pytest.raises(XGBoostError, match="Dask cannot compute it again"):
        dxgb.train(client, {}, dtrain, callbacks=[Losing(client, addresses[:1])])


def test_data_that_comes_back_in_another_order(client):
    def shuffled(block):
        return np.random.default_rng().permutation(block)

    values = da.from_array(TABLE.values, (300, -1)).map_blocks(shuffled, meta=TABLE.values[:0])
    dtrain = dxgb.DaskDMatrix(client, values, da.from_array(TABLE.label))

    class LosingAHolder(Losing):
        def after_iteration(self, *arguments):
            self.addresses = self.addresses or only_holder(client, dtrain)
            super().after_iteration(*arguments)

    with pytest.raises(XGBoostError, match="hold other rows than before"):
        dxgb.train(client, {}, dtrain, callbacks=[LosingAHolder(client, None)])


def test_a_cluster_that_loses_every_worker(client):
    dtrain, losing = matrix_of(client, TABLE), Losing(client, list(client.nthreads()))
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        pytest.raises(XGBoostError, match="no workers for 1s"),
    ):
        dxgb.train(client, {}, dtrain, callbacks=[losing])


def test_a_round_that_always_loses_a_worker(client, monkeypatch):
    def dropping(margins, matrix):
        from hornbeam.dask import _session

        for mailbox in list(_session._MAILBOXES.values()):
            mailbox.close("it ran out of memory")
        return margins, np.ones_like(margins)

    monkeypatch.setattr("hornbeam._distributed.driver._BACKOFF_SECONDS", 0)
    with pytest.raises(XGBoostError, match="lost a worker 4 times without finishing a round"):
        dxgb.train(client, {}, matrix_of(client, TABLE), obj=dropping)


def test_a_partition_that_cannot_be_read(client):
    def unreadable(block):
        raise FileNotFoundError("part 7")

    values = da.from_array(TABLE.values).map_blocks(unreadable, meta=TABLE.values[:0])
    with pytest.raises(FileNotFoundError, match="part 7"):
        dxgb.DaskDMatrix(client, values)
