"""The functions of `hornbeam.collective`, and what becomes of a group when a rank misbehaves."""

import pickle
import threading
from functools import reduce

import numpy as np
import pytest

import hornbeam
from hornbeam import collective
from hornbeam._collective import WorkerLostError, channel
from hornbeam.collective import CommunicatorContext, Config, Op
from hornbeam.core import XGBoostError
from tests.collective.groups import errors, outcomes, results, side_by_side, started

ONES = np.ones(3)
UFUNCS = np.maximum, np.minimum, np.add, np.bitwise_and, np.bitwise_or, np.bitwise_xor


def test_a_process_outside_a_group_is_a_world_of_one(capsys):
    assert (collective.get_rank(), collective.get_world_size()) == (0, 1)
    assert not collective.is_distributed()
    assert collective.broadcast("text", 0) == "text"
    total = collective.allreduce(ONES, Op.SUM)
    assert total.tolist() == ONES.tolist()
    assert not np.shares_memory(total, ONES)
    collective.communicator_print(" a line\n")
    assert capsys.readouterr().out == "a line\n"
    collective.finalize()


def test_rounds_outside_a_group_enter_no_collective_call(monkeypatch):
    monkeypatch.setattr("hornbeam._api.booster.collective_call", pytest.fail)
    matrix, log = hornbeam.DMatrix([[0.0], [1.0]] * 5, [0, 1] * 5), {}
    hornbeam.train({}, matrix, 2, evals=[(matrix, "own")], evals_result=log, verbose_eval=False)
    assert len(log["own"]["rmse"]) == 2


def test_without_a_tracker_init_warns_and_the_context_raises():
    with pytest.warns(UserWarning, match="goes on alone"):
        collective.init()
    with pytest.raises(XGBoostError, match="No tracker is named"), CommunicatorContext():
        pass


@pytest.mark.parametrize("size", [2, 3, 6])
def test_allreduce_applies_each_op(size):
    arrays = np.random.default_rng(0).integers(99, size=(size, 2, 3), dtype=np.int16)
    found = results(size, lambda rank: [collective.allreduce(arrays[rank].T, op) for op in Op])
    for own in found:
        for array, ufunc in zip(own, UFUNCS, strict=True):
            np.testing.assert_array_equal(array, reduce(ufunc, arrays).T, strict=True)


def test_floats_larger_than_any_buffer_sum_to_the_same_bits_on_all_ranks():
    arrays = np.random.default_rng(0).normal(size=(3, 2_000_000))
    found = results(3, lambda rank: collective.allreduce(arrays[rank], Op.SUM))
    assert found[0].tobytes() == found[1].tobytes() == found[2].tobytes()
    np.testing.assert_allclose(found[0], arrays.sum(axis=0), atol=1e-12)


def test_each_rank_broadcasts_in_turn():
    def work(rank):
        own = {"rank": rank, "rows": np.full(50_000, rank), "op": Op.SUM}
        heard = [collective.broadcast(own if root == rank else None, root) for root in range(5)]
        return [(each["rank"], each["rows"].sum(), each["op"]) for each in heard]

    assert results(5, work) == [[(rank, 50_000 * rank, Op.SUM) for rank in range(5)]] * 5


def test_the_tracker_prints_for_the_workers(capsys):
    with started(1) as tracker:
        with CommunicatorContext(**tracker.worker_args()):
            collective.communicator_print(["a list"])
        tracker.wait_for()
    assert capsys.readouterr().out == "['a list']\n"


def test_a_config_becomes_settings():
    config = Config(retry=2, timeout=9, worker_port=lambda: 7000)
    expected = {"dmlc_retry": 2, "dmlc_timeout": 9, "dmlc_worker_port": 7000}
    assert config.update_worker_args(config.get_comm_config({})) == expected
    assert Config().update_worker_args(Config().get_comm_config({})) == {}


@pytest.mark.parametrize(
    ("work", "cause"),
    [
        (lambda r: collective.allreduce(ONES[r:], Op.SUM), "shape is (3,) on rank 0, but (2,)"),
        (lambda r: collective.allreduce(ONES, Op(r % 2)), "op is 'MAX' on rank 0, but 'MIN'"),
        (lambda r: collective.allreduce(ONES, Op.BITWISE_OR), "BITWISE_OR to the type float64"),
        (lambda r: collective.allreduce([1] if r else ONES, Op.SUM), "a NumPy array, not list"),
        (lambda r: collective.broadcast(1, r), "root is 0 on rank 0, but 1 on rank 1"),
        (lambda r: collective.broadcast(1, 3), "root must be a whole number from 0 to 2"),
        (lambda r: collective.broadcast(threading.Lock(), 1), "cannot pickle"),
        (
            lambda r: collective.broadcast(1, 0) if r else collective.allreduce(ONES, Op.SUM),
            "must make the same collective calls",
        ),
        (lambda r: collective.init(), "in a group already"),
    ],
)
def test_a_bad_call_is_an_error_on_every_rank(work, cause):
    assert [each for each in errors(3, work) if cause not in each] == []


def test_a_message_over_the_limit_is_refused_by_its_sender(monkeypatch):
    monkeypatch.setattr(channel, "MOST_BYTES", 2**16)
    found = errors(2, lambda rank: collective.broadcast(np.zeros(10_000), 0))
    assert all("80,000 bytes is over the limit of 65,536" in each for each in found)


def test_a_rank_that_leaves_early_is_named():
    found = outcomes(4, lambda rank: rank == 2 or collective.allreduce(ONES, Op.SUM))
    assert found.pop(2) is True
    assert all(str(each).startswith("Rank 2 (task '2' on 127.0.0.1) has left") for each in found)


def test_an_error_between_calls_reaches_the_other_ranks_and_the_tracker():
    def work(rank):
        with CommunicatorContext(**tracker.worker_args(), dmlc_task_id=rank):
            collective.allreduce(np.array([[1, 2][rank]]), Op.SUM)

    with started(3) as tracker:
        *others, own = side_by_side(3, work)
        with pytest.raises(XGBoostError) as raised:
            tracker.wait_for()
    cause = "Rank 2 (task '2' on 127.0.0.1) failed: IndexError: list index out of range"
    assert isinstance(own, IndexError)
    assert list(map(str, [*others, raised.value])) == [cause] * 3
    assert not any(isinstance(each, WorkerLostError) for each in others)


def test_a_rank_that_never_calls_is_named_by_those_that_wait_for_others():
    have_failed = threading.Barrier(5)

    def work(rank):
        if rank == 3:
            have_failed.wait(60)
        try:
            collective.allreduce(ONES, Op.SUM)
        finally:
            if rank != 3:
                have_failed.wait(60)

    found = errors(5, work, dmlc_timeout=3)
    assert all("Rank 3 (task '3' on 127.0.0.1) has not answered for 3 s" in each for each in found)


def test_signal_error_ends_the_group():
    def work(rank):
        collective.signal_error() if rank == 1 else collective.allreduce(ONES, Op.SUM)

    assert errors(3, work) == ["Rank 1 (task '1' on 127.0.0.1) has called signal_error()."] * 3


def test_another_thread_is_warned_that_it_trains_alone():
    matrix = hornbeam.DMatrix([[0.0], [1.0]] * 5, [0, 1] * 5)

    def work(rank):
        found = side_by_side(1, lambda _: hornbeam.train({}, matrix, 1))
        collective.allreduce(ONES, Op.SUM)
        return str(found[0])

    assert all("uses only its own rows" in each for each in results(2, work))


def test_a_booster_that_has_trained_in_a_group_leaves_it():
    matrix = hornbeam.DMatrix([[0.0], [1.0]] * 5, [0, 1] * 5)

    def work(rank):
        booster, own = hornbeam.Booster(), matrix.slice(range(10))
        booster.update(own, 0)
        return booster

    booster = results(2, work)[0]
    twin = pickle.loads(pickle.dumps(booster))
    booster.update(matrix, 1)
    twin.update(matrix, 1)
    assert booster.save_raw() == twin.save_raw()
