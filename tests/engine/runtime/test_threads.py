"""Forks, worker processes and Python threads, and how many threads of its own hornbeam takes."""

import os
import pickle
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest

import hornbeam
from hornbeam._engine.runtime import threads
from hornbeam._engine.runtime.interrupts import compile_uninterrupted
from tests.children import in_child, needs_linux
from tests.samples import generated

TABLE, TWO = generated(rows=40_000), {"nthread": 2}


def trained(seed=0):
    return bytes(TABLE.train(hornbeam, TWO | {"subsample": 0.5, "seed": seed}, 2).save_raw())


def workers():
    return [thread for thread in threading.enumerate() if thread.name == "hornbeam"]


@pytest.fixture
def frequent_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


@needs_linux
def test_a_forked_child_trains_and_goes_on_with_its_parents_booster():
    matrix, model = TABLE.matrix(hornbeam, 2), hornbeam.Booster(TWO)
    model.update(matrix, 0)

    def go_on():
        model.update(matrix, 1)
        return trained(), model.predict(matrix).tobytes()

    trained(), model.predict(TABLE.matrix(hornbeam))
    assert in_child(go_on) == go_on()


@needs_linux
def test_a_child_that_is_forked_while_another_thread_trains_a_booster_can_use_it():
    matrix, model = TABLE.matrix(hornbeam), TABLE.train(hornbeam, TWO, 1)
    expected, inside, forked = model.predict(matrix), threading.Event(), threading.Event()

    def objective(margins, _):
        inside.set()
        forked.wait()
        return margins, np.ones_like(margins)

    with ThreadPoolExecutor() as pool:
        pool.submit(model.update, matrix, 1, objective)
        inside.wait()
        try:
            np.testing.assert_array_equal(in_child(lambda: model.predict(matrix), 20), expected)
        finally:
            forked.set()


def test_joblibs_processes_train_and_predict():
    model = TABLE.train(hornbeam, TWO, 2)
    expected = [trained(), model.inplace_predict(TABLE.values)]
    jobs = [joblib.delayed(TABLE.train)(sys.modules["hornbeam"], TWO, 2)]
    jobs.append(joblib.delayed(model.inplace_predict)(TABLE.values))
    try:  # The array reaches its worker as a read-only memory map.
        theirs, predictions = joblib.Parallel(2, max_nbytes=1000)(jobs)
    finally:
        joblib.externals.loky.get_reusable_executor().shutdown()
    assert theirs.save_raw() == model.save_raw()
    np.testing.assert_array_equal(predictions, expected[1])


@pytest.mark.usefixtures("frequent_switches")
def test_threads_train_on_one_matrix_at_once():
    matrix = TABLE.matrix(hornbeam, 2)

    def train(bins):
        return hornbeam.train(TWO | {"max_bin": bins}, matrix, 2).save_raw()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(train, [4, 64] * 4)) == [train(4), train(64)] * 4


@pytest.mark.usefixtures("frequent_switches")
def test_threads_predict_with_one_booster_at_once():
    model, matrix = TABLE.train(hornbeam, TWO, 6), TABLE.rows(slice(3000)).matrix(hornbeam)

    def predict(job):
        rounds = {"iteration_range": (0, job % 7)}
        values = model.predict(matrix, pred_contribs=job % 2, **rounds)
        return (
            values.tobytes(),
            model.eval(matrix),
            model.inplace_predict(TABLE.values[:job]).tobytes(),
        )

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(predict, range(42))) == list(map(predict, range(42)))


@pytest.mark.usefixtures("frequent_switches")
@pytest.mark.parametrize("params", [{}, {"rate_drop": 0.3}])
def test_threads_that_train_and_use_one_booster_see_whole_rounds(params):
    table, params = generated(rows=2000), TWO | params
    matrix, alone = table.matrix(hornbeam), table.train(hornbeam, params, 1)
    model, stages = alone.copy(), {alone.predict(matrix).tobytes()}
    for step in range(20):
        alone.update(matrix, step)
        stages.add(alone.predict(matrix).tobytes())
    jobs = [
        lambda: model.update(matrix, 0),
        lambda: model.predict(matrix).tobytes(),
        lambda: model.inplace_predict(table.values).tobytes(),
        lambda: pickle.loads(pickle.dumps(model)).predict(matrix).tobytes(),
    ]
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda job: job(), jobs * 20)) <= {*stages, None}
    assert model.save_raw() == alone.save_raw()


def test_a_threads_workers_end_with_it():
    before = workers()
    (thread := threading.Thread(target=trained)).start()
    thread.join()
    assert workers() == before


@needs_linux
def test_pools_of_sizes_that_are_no_longer_in_use_end():
    def workers_left():
        os.environ["OMP_NUM_THREADS"] = "1"
        models = [TABLE.train(hornbeam, {"nthread": count}, 1) for count in (*range(2, 9), 3)]
        return len(models), len(workers())

    trained()
    assert in_child(workers_left) == (8, 2)


def test_a_pool_outlives_its_last_use_while_something_refers_to_it():
    held = threads.get_thread_pool(5)
    threads.get_thread_pool(3)
    assert threads.get_thread_pool(5) is held


@needs_linux
def test_the_compilers_thread_is_gone_when_its_caller_goes_on():
    def thread_counts():
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # So the caller can overtake it.
        counts = set()
        for _ in range(50):
            compile_uninterrupted(abs, 1)
            counts.add(len(list(Path("/proc/self/task").iterdir())))
        return counts

    assert in_child(thread_counts) == {1}


@needs_linux
def test_idle_workers_sleep():
    def processor_time_while_idle():
        trained()
        assert workers()
        start = time.process_time()
        time.sleep(0.5)
        return time.process_time() - start

    trained()
    assert in_child(processor_time_while_idle) < 0.1


def _with_quota(files):
    def restrict(patch, folder):
        (folder / "cpu").mkdir()
        for name, text in files.items():
            (folder / name).write_text(text)

    return restrict


LIMITS = {
    "none": (lambda patch, _: None, 8),
    "affinity": (lambda patch, _: patch.setattr(os, "sched_getaffinity", lambda _: {1, 5}), 2),
    "quota": (_with_quota({"cpu.max": "250000 100000\n"}), 3),
    "no quota": (_with_quota({"cpu.max": "max 100000\n"}), 8),
    "quota of cgroups 1": (
        _with_quota({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}),
        3,
    ),
    "LOKY_MAX_CPU_COUNT": (lambda patch, _: patch.setenv("LOKY_MAX_CPU_COUNT", "6"), 6),
    "OMP_NUM_THREADS": (lambda patch, _: patch.setenv("OMP_NUM_THREADS", "4,1"), 4),
    "OMP_NUM_THREADS too high": (lambda patch, _: patch.setenv("OMP_NUM_THREADS", "64"), 8),
    "OMP_NUM_THREADS unreadable": (lambda patch, _: patch.setenv("OMP_NUM_THREADS", "x"), 8),
    "set_config": (lambda patch, _: hornbeam.set_config(nthread=5), 5),
}


@needs_linux
@pytest.mark.parametrize("limit", LIMITS)
def test_the_default_thread_count_respects(limit, tmp_path):
    restrict, expected = LIMITS[limit]

    def count():
        patch = pytest.MonkeyPatch()
        patch.delenv("OMP_NUM_THREADS", raising=False)
        patch.setattr(os, "cpu_count", lambda: 8)
        patch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
        patch.setattr(threads, "_CGROUP", tmp_path)
        restrict(patch, tmp_path)
        hornbeam.train({}, hornbeam.DMatrix(TABLE.values[:99], TABLE.label[:99]), 1)
        return 1 + len(workers())

    trained()
    assert in_child(count) == expected
