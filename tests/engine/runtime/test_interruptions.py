"""A full disk, a kill or Ctrl-C loses no model, and leaves none with part of a round."""

import functools
import gc
import os
import pickle
import resource
import signal
import threading
import time

import numpy as np
import pytest
from numba.extending import overload

import hornbeam
from hornbeam._engine.runtime import parallel
from hornbeam._engine.runtime.jit import kernel
from hornbeam.callback import TrainingCallback, TrainingCheckPoint
from tests.children import in_child, needs_linux
from tests.samples import generated, params_for

pytestmark = [pytest.mark.slow, needs_linux]

TABLE = generated(rows=300, missing=0.1)


def checkpointed(path):
    checkpoint = TrainingCheckPoint(path.parent, as_pickle=path.suffix == ".pkl", interval=1)
    TABLE.train(hornbeam, rounds=2, callbacks=[checkpoint])


SAVES = {
    "model.json": lambda path: TABLE.train(hornbeam).save_model(path),
    "model.ubj": lambda path: TABLE.train(hornbeam).save_model(path),
    "dump.txt": lambda path: TABLE.train(hornbeam).dump_model(path),
    "matrix": lambda path: TABLE.matrix(hornbeam).save_binary(path),
    "model_1.ubj": checkpointed,
    "model_1.pkl": checkpointed,
}


@pytest.mark.parametrize("is_killed", [False, True], ids=["full disk", "kill"])
@pytest.mark.parametrize("name", SAVES)
def test_a_save_that_stops_halfway_leaves_the_old_file(name, is_killed, tmp_path):
    SAVES[name](path := tmp_path / name)
    half = path.stat().st_size // 2
    path.write_bytes(b"the old file")

    def save():
        # Past this size a write fails, or the signal ends the process without any cleaning up.
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_killed else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (half, half))
        with pytest.raises(OSError, match="File too large"):
            SAVES[name](path)

    in_child(save, dies_with=signal.SIGXFSZ if is_killed else None)
    assert path.read_bytes() == b"the old file"
    assert [each for each in tmp_path.iterdir() if not (is_killed and each.name[0] == ".")] == [
        path
    ]


def test_a_save_keeps_a_link_and_the_files_permissions(tmp_path):
    (real := tmp_path / "real.json").touch(0o600)
    (link := tmp_path / "link.json").symlink_to(real)
    (model := TABLE.train(hornbeam)).save_model(link)
    assert link.is_symlink()
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (model.save_raw("json"), 0o600)


class Kill(TrainingCallback):
    def before_iteration(self, model, epoch, evals_log):
        if epoch == 6:
            os.kill(os.getpid(), signal.SIGKILL)


SAMPLED = {"subsample": 0.6, "colsample_bytree": 0.8, "colsample_bynode": 0.6, "seed": 3}
RUNS = {
    "sampling": ("reg:squarederror", SAMPLED),
    "by gradient": ("binary:logistic", {"subsample": 0.5, "sampling_method": "gradient_based"}),
    "exact": ("count:poisson", SAMPLED | {"tree_method": "exact"}),
    "approx": ("reg:quantileerror", SAMPLED | {"tree_method": "approx"}),
    "forest": ("multi:softprob", SAMPLED | {"num_parallel_tree": 2}),
    "vectors": ("multi:softprob", SAMPLED | {"multi_strategy": "multi_output_tree"}),
    "dropout": ("reg:squarederror", {"booster": "dart", "rate_drop": 0.4, "skip_drop": 0.3}),
    "linear": ("multi:softprob", {"booster": "gblinear", "feature_selector": "shuffle"}),
    "unbiased": ("rank:ndcg", {"lambdarank_unbiased": True}),
    "drawn pairs": ("rank:pairwise", {"lambdarank_pair_method": "mean"}),
    "base_score": ("reg:gamma", {"base_score": 1.1}),
}


@pytest.mark.parametrize("name", RUNS)
def test_a_killed_run_resumes_to_the_same_bytes(name, tmp_path):
    objective, params = RUNS[name]
    table, params = generated(objective, rows=300, missing=0.1), params_for(objective) | params
    unbroken = table.train(hornbeam, params, 9).save_raw()
    checkpoints = [TrainingCheckPoint(tmp_path, interval=2, as_pickle=each) for each in (0, 1)]
    in_child(
        lambda: table.train(hornbeam, params, 9, callbacks=[*checkpoints, Kill()]),
        dies_with=signal.SIGKILL,
    )
    assert (
        table.train(hornbeam, params, 4, xgb_model=tmp_path / "model_4.ubj").save_raw() == unbroken
    )
    pickled = pickle.loads((tmp_path / "model_4.pkl").read_bytes())
    assert table.train(hornbeam, {}, 4, xgb_model=pickled).save_raw() == unbroken


def delay_of_ctrl_c(work, after):
    """In the caller's processor time, which a busy machine does not stretch."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.callbacks.clear()  # Hypothesis leaves one, and Python ignores an interrupt within it.
    clock, sent = time.pthread_getcpuclockid(threading.get_ident()), []

    def press():
        sent.append(time.clock_gettime(clock))
        os.kill(os.getpid(), signal.SIGINT)

    def start():
        threading.Timer(after, press).start()  # On a busy machine, it may fire before this returns.
        work()

    with pytest.raises(KeyboardInterrupt):
        start()
    return time.clock_gettime(clock) - sent[0]


@pytest.mark.parametrize("params", [{}, {"rate_drop": 0.2}, {"tree_method": "exact"}])
def test_ctrl_c_leaves_whole_rounds_and_a_booster_that_goes_on(params):
    table = generated("multi:softprob", rows=500)
    params = params_for("multi:softprob") | params | {"nthread": 2, "subsample": 0.7}
    table.train(hornbeam, params, 2)

    def interrupted():
        matrix, model = table.matrix(hornbeam), hornbeam.Booster(params)

        def step_for_ever():
            while True:
                model.update(matrix, 0)

        for after in np.linspace(0.005, 0.02, 12):
            assert delay_of_ctrl_c(step_for_ever, after) < 1
        model.update(matrix, 0)
        unbroken = table.train(hornbeam, params, model.num_boosted_rounds())
        assert model.save_raw() == unbroken.save_raw()

    in_child(interrupted)


def test_ctrl_c_while_a_worker_starts_frees_nothing_that_it_uses():
    TABLE.train(hornbeam, {"nthread": 2})

    def sizes_of_closed_pools():
        patch, start, closed = pytest.MonkeyPatch(), threading.Thread.start, []

        def interrupted(thread):
            start(thread)
            raise KeyboardInterrupt

        patch.setattr(threading.Thread, "start", interrupted)
        patch.setattr(parallel, "close_pool", lambda each: closed.append(parallel.size(each)))
        with pytest.raises(KeyboardInterrupt):
            TABLE.train(hornbeam, {"nthread": 2})
        gc.collect()
        return closed

    assert 2 not in in_child(sizes_of_closed_pools)


def slow_to_compile(started, allowed, finished):
    def step():
        raise NotImplementedError

    @overload(step, jit_options={"_nrt": False})
    def _():
        started.set()
        allowed.wait(20)
        finished.set()
        return lambda: 7

    return kernel(lambda: step())


def test_ctrl_c_does_not_strike_inside_the_compiler_and_a_fork_waits_for_it():
    def interrupted():
        started, allowed, finished = events = [threading.Event() for _ in range(3)]
        compiled = slow_to_compile(*events)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        press = functools.partial(os.kill, os.getpid(), signal.SIGINT)
        threading.Thread(target=lambda: started.wait() and press()).start()
        with pytest.raises(KeyboardInterrupt):
            compiled()
        assert not finished.is_set()
        threading.Timer(0.1, allowed.set).start()
        assert in_child(lambda: (finished.is_set(), compiled()), 60) == (True, 7)

    in_child(interrupted)


def test_ctrl_c_stops_a_long_round():
    matrix, model = TABLE.matrix(hornbeam), TABLE.train(hornbeam, rounds=1)
    model.set_param("num_parallel_tree", 10**6)

    def interrupted():
        assert delay_of_ctrl_c(lambda: model.update(matrix, 1), 0.2) < 1
        assert len(model.get_dump()) == 1

    in_child(interrupted)


def test_ctrl_c_stops_the_sorting_of_a_large_table():
    params = {"tree_method": "exact", "nthread": 1}
    TABLE.train(hornbeam, params, 1)

    def interrupted():
        values = np.random.default_rng(0).random((500_000, 200), np.float32)
        matrix = hornbeam.DMatrix(values, values[:, 0], nthread=1)
        return delay_of_ctrl_c(lambda: hornbeam.train(params, matrix, 1), 0.5)

    assert in_child(interrupted) < 1


@pytest.mark.parametrize(
    ("request_", "rows"),
    [("output_margin", 8 * 10**6), ("pred_contribs", 10**6), ("pred_interactions", 10**6)],
)
def test_ctrl_c_stops_a_long_prediction(request_, rows):
    params = {"max_depth": 0, "num_parallel_tree": 100, "subsample": 0.7}
    model = generated(rows=1000).train(hornbeam, params, 1)
    model.predict(TABLE.matrix(hornbeam), **{request_: True})
    matrix = hornbeam.DMatrix(np.resize(TABLE.values, (rows, 6)))
    work = lambda: model.predict(matrix, **{request_: True})  # noqa: E731
    assert in_child(lambda: delay_of_ctrl_c(work, 0.3)) < 1
