"""Sums and exchanges between any number of workers."""

import pickle
import queue
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest

from hornbeam._engine.runtime.cluster import Communicator


class Queued(Communicator):
    def __init__(self, rank, size, queues):
        super().__init__(rank, size)
        self.queues, self.sent = queues, 0

    def send(self, rank, step, value):
        self.sent += 1
        self.queues[self.rank, rank].put((step, pickle.dumps(value)))

    def receive(self, rank, step):
        found, message = self.queues[rank, self.rank].get(timeout=30)
        assert found == step
        return pickle.loads(message)


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 7, 8, 13])
def test_every_worker_gets_the_whole_from_a_logarithmic_number_of_messages(size):
    queues = {pair: queue.Queue() for pair in product(range(size), repeat=2)}
    values = np.random.default_rng(0).integers(-(2**40), 2**40, (size, 4, 3))

    def work(rank):
        cluster = Queued(rank, size, queues)
        total, highest, some = (values[rank].copy() for _ in range(3))
        cluster.sum(total)
        assert cluster.sent <= np.log2(size) + 1
        cluster.max(highest)
        cluster.sum_selected(some, np.array([3, 1]))
        np.testing.assert_array_equal(total, values.sum(axis=0))
        np.testing.assert_array_equal(highest, values.max(axis=0))
        np.testing.assert_array_equal(some[1::2], total[1::2])
        np.testing.assert_array_equal(some[::2], values[rank, ::2])
        assert cluster.gather(-rank) == [-each for each in range(size)]
        parts = [(rank, each) for each in range(size)]
        assert cluster.exchange(parts) == [(each, rank) for each in range(size)]

    with ThreadPoolExecutor(size) as pool:
        list(pool.map(work, range(size)))
    assert all(each.empty() for each in queues.values())
