"""The driver and the workers under a launcher of threads, which needs no Dask."""

import pickle
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

import numpy as np
import pytest

import hornbeam
from hornbeam._collective import WorkerLostError
from hornbeam._distributed import driver
from hornbeam._distributed.mailbox import Mailbox
from hornbeam._distributed.partitions import Partitioning
from hornbeam._distributed.shards import MatrixOptions, Shard
from hornbeam._distributed.worker import TrainingSpec, TrainingWorker
from hornbeam._engine import Communicator
from hornbeam.callback import TrainingCallback
from hornbeam.core import XGBoostError
from tests.samples import generated

TABLE = generated("binary:logistic", missing=0.1)
PARAMS = {"objective": "binary:logistic", "subsample": 0.7, "nthread": 1}
PARTS = {"data": np.split(TABLE.values, [1, 250]), "label": np.split(TABLE.label, [400])}
INFO = dict.fromkeys(["feature_names", "feature_types", "feature_weights"])


class ThreadCommunicator(Communicator):
    def __init__(self, rank, mailboxes):
        super().__init__(rank, len(mailboxes))
        self.mailboxes = mailboxes

    def send(self, rank, step, value):
        self.mailboxes[rank].put((self.rank, step), value)

    def receive(self, rank, step):
        return self.mailboxes[self.rank].take((rank, step))


class ThreadGroup:
    """It has `sizes[0]` workers, then `sizes[1]` once it is started again, and so on."""

    def __init__(self, *sizes):
        self.sizes, self.mailboxes = iter(sizes), []

    def start(self):
        size, self.workers = next(self.sizes), []
        self.mailboxes = [Mailbox(lambda: None) for _ in range(size)]
        partitioning = Partitioning({name: list(map(len, PARTS[name])) for name in PARTS}, [])
        spec = TrainingSpec(0, [(0, "train")], None, None)
        for rank in range(size):
            slices = partitioning.slices(rank, size)
            data = {name: [PARTS[name][each.partition] for each in slices[name]] for name in PARTS}
            shard = Shard(MatrixOptions(np.nan, INFO, True), slices, None)
            communicator = ThreadCommunicator(rank, self.mailboxes)
            self.workers.append(TrainingWorker(communicator, spec, [shard], [data]))

    def execute(self, command):
        with ThreadPoolExecutor(len(self.workers)) as pool:
            futures = [pool.submit(each.execute, copied(command)) for each in self.workers]
            done, _ = wait(futures, return_when=FIRST_EXCEPTION)
            for future in done:
                if future.exception():
                    self.stop()
                    raise future.exception()
            return [copied(future.result()) for future in futures]

    def stop(self):
        for mailbox in self.mailboxes:
            mailbox.close("the job has ended")


def copied(message):
    return pickle.loads(pickle.dumps(message))


class Losing(TrainingCallback):
    def __init__(self, group):
        self.group = group

    def after_iteration(self, model, epoch, evals_log):
        if epoch == 1:
            self.group.mailboxes[-1].close("its machine is gone")


@pytest.fixture(scope="module")
def expected():
    log, matrix = {}, TABLE.matrix(hornbeam)
    options = {"evals": [(matrix, "train")], "evals_result": log, "verbose_eval": False}
    return hornbeam.train(PARAMS, matrix, 4, **options), log


@pytest.fixture(autouse=True)
def _no_backoff(monkeypatch):
    monkeypatch.setattr(driver, "_BACKOFF_SECONDS", 0)


@pytest.mark.parametrize("size", [1, 2, 3, 4, 7])
def test_any_number_of_workers_trains_the_model_of_one_process(size, expected):
    booster, history = driver.train_on(ThreadGroup(size), hornbeam.Booster(PARAMS), 4, [])
    assert (booster.save_raw(), history) == (expected[0].save_raw(), expected[1])


def test_fewer_workers_go_on_from_the_last_round(expected):
    group = ThreadGroup(5, 2)
    with pytest.warns(UserWarning, match="last finished round: its machine is gone"):
        booster, history = driver.train_on(group, hornbeam.Booster(PARAMS), 4, [Losing(group)])
    assert (booster.save_raw(), history) == (expected[0].save_raw(), expected[1])


def test_rows_that_change_after_a_loss_are_refused(monkeypatch):
    class Changing(Losing):
        def after_iteration(self, *arguments):
            monkeypatch.setitem(PARTS, "label", [TABLE.label[::-1]])
            super().after_iteration(*arguments)

    group = ThreadGroup(2, 2)
    with (
        pytest.warns(UserWarning, match="last finished round"),
        pytest.raises(XGBoostError, match="hold other rows than before"),
    ):
        driver.train_on(group, hornbeam.Booster(PARAMS), 4, [Changing(group)])


def test_a_trained_model_is_evaluated(expected):
    booster, log = expected
    scores = driver.evaluate_on(ThreadGroup(3), booster)
    assert scores == {("train", "logloss"): log["train"]["logloss"][-1]}


def test_a_closed_mailbox_gives_what_it_has_and_then_its_first_cause():
    mailbox = Mailbox(lambda: None)
    assert mailbox.put("early", 1)
    mailbox.close("first")
    mailbox.close("second")
    assert not mailbox.put("late", 2)
    assert mailbox.take("early") == 1
    with pytest.raises(WorkerLostError, match="first"):
        mailbox.take("late")
