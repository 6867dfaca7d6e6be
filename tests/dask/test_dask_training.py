"""Training on a cluster gives the bytes, and the scores, that training in memory does."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pytest
from distributed import Client

import hornbeam
from hornbeam import dask as dxgb
from hornbeam.callback import LearningRateScheduler, TrainingCallback, TrainingCheckPoint
from hornbeam.core import XGBoostError
from hornbeam.objective import CompiledLoss
from tests.batches import cut, own_categories
from tests.dask.clusters import matrix_of, spread
from tests.samples import OBJECTIVES, Table, generated, params_for, with_categories, with_targets

pytestmark = pytest.mark.slow

PLAIN = generated("binary:logistic", missing=0.2, weighted=True)
FRAME = own_categories(with_categories("binary:logistic", rows=600, missing=0.1))
RANKED = generated("rank:map", weighted=True)
SAMPLED = {"subsample": 0.6, "colsample_bynode": 0.5, "seed": 3}
METRICS = {
    "binary": ["auc", "aucpr", "ams@0.15", "ams@0", "error", "logloss", "ks", "gini", "lift"],
    "count": ["poisson-nloglik", "poisson-deviance", "tweedie-deviance", "gini", "lift@0.5"],
    "multi": ["auc", "aucpr", "merror", "mlogloss", "brier"],
    "rank": ["auc", "ndcg@3", "ndcg-"],
}


def both(client, table, params, rounds=3, valid=None, kind="DMatrix", **options):
    """Assert that the cluster's model and scores are those from memory, and return the model."""
    builders = (
        lambda part, **ref: getattr(hornbeam, kind)(part.values, **part.info, **ref),
        lambda part, **ref: matrix_of(client, part, getattr(dxgb, f"Dask{kind}"), **ref),
    )
    evals = []
    for build in builders:
        evals.append([(dtrain := build(table), "train")])
        if valid:
            evals[-1].append((build(valid, **{"ref": dtrain} if "Quan" in kind else {}), "valid"))
    log, options = {}, options | {"verbose_eval": False}
    local = hornbeam.train(
        params, evals[0][0][0], rounds, evals=evals[0], evals_result=log, **options
    )
    found = dxgb.train(client, params, evals[1][0][0], rounds, evals=evals[1], **options)
    assert found["booster"].save_raw() == local.save_raw()
    assert found["history"] == log
    return found["booster"]


@pytest.mark.parametrize("objective", [each for each in OBJECTIVES if each != "survival:cox"])
def test_every_objective_and_its_metrics(objective, client):
    metrics = METRICS.get(objective.partition(":")[0]) if "hinge" not in objective else None
    params = params_for(objective) | SAMPLED | {"eval_metric": metrics}
    both(client, generated(objective, missing=0.1, weighted=True), params, rounds=2)


@pytest.mark.parametrize(
    ("table", "params"),
    [
        (PLAIN.sparse(), SAMPLED),
        (PLAIN, SAMPLED | {"sampling_method": "gradient_based"}),
        (PLAIN, {"tree_method": "approx", "objective": "binary:logistic", "max_bin": 16}),
        (PLAIN, {"grow_policy": "lossguide", "max_leaves": 9, "monotone_constraints": "(1)"}),
        (PLAIN, {"min_samples_leaf": 9, "extra_trees": True, "rate_drop": 0.5}),
        (generated(levels=4), {"zero_as_missing": True}),
        (with_targets(), {"multi_strategy": "multi_output_tree"}),
        (PLAIN.changed(base_margin=np.linspace(-1, 1, 600)), {}),
        (PLAIN.changed(weight=np.arange(600.0) // 450), {}),  # Two workers have no weight.
        (RANKED, {"objective": "rank:map", "eval_metric": ["map@4", "pre", "aucpr"]}),
        (RANKED, {"objective": "rank:ndcg", "lambdarank_pair_method": "mean"}),
        (RANKED, {"objective": "rank:ndcg", "lambdarank_unbiased": True}),
    ],
)
def test_ways_to_train(table, params, client):
    both(client, table, params)


def test_sampled_cuts_and_packed_sums(client):
    table = generated("binary:logistic", rows=280_000, missing=0.05, weighted=True)
    table.values[:, 4] = np.arange(280_000) // 1000  # Few on each worker, but not on all.
    both(client, table, SAMPLED | {"eval_metric": "auc"}, rounds=2, kind="QuantileDMatrix")


@pytest.mark.parametrize("kind", ["DMatrix", "QuantileDMatrix"])
def test_early_stopping_on_categories_that_differ_between_partitions(kind, client):
    train, valid = map(own_categories, cut(FRAME, 450))
    params = {"objective": "binary:logistic", "eta": 1, "eval_metric": ["logloss", "auc"]}
    model = both(client, train, params, 30, valid, kind, early_stopping_rounds=2)
    assert model.best_iteration + 3 == model.num_boosted_rounds() < 30


@pytest.mark.parametrize("objective", ["reg:quantileerror", "binary:logistic", "rank:ndcg"])
def test_more_workers_than_rows_or_queries(objective, client):
    table = generated(objective)
    rows = slice(0, 25) if "rank" in objective else [table.label.argmin(), table.label.argmax()]
    few = table.rows(rows).changed(**{"qid": np.zeros(25)} if "rank" in objective else {})
    params = params_for(objective) | {"eval_metric": METRICS.get(objective.partition(":")[0])}
    both(client, few, params | {"min_child_weight": 0})


def test_early_stopping_by_the_gini_of_rates(client):
    table = generated("count:poisson", weighted=True)
    table = table.changed(base_margin=np.log(np.linspace(0.1, 2, len(table.values))))
    params = {"objective": "count:poisson", "max_depth": 1, "eval_metric": ["lift", "gini"]}
    assert both(client, table, params, rounds=4, early_stopping_rounds=2).best_iteration > 0


def test_a_users_objective_and_a_metric_that_is_no_mean(client):
    def squared(margins, matrix):
        return margins - matrix.get_label(), np.ones_like(margins)

    def median(predictions, matrix):
        errors = abs(predictions - matrix.get_label())
        return [
            ("median", np.median(errors)),
            ("queries", matrix.get_group() @ matrix.get_weight()),
        ]

    both(client, RANKED, {}, obj=squared, custom_metric=median)
    both(client, PLAIN, {}, obj=CompiledLoss(lambda margin, label: (margin - label, 1.0)))


def test_a_model_is_continued_or_reworked(client):
    start = with_categories(rows=600).train(hornbeam)  # Its categories have another order.
    both(client, FRAME, SAMPLED, xgb_model=start)
    both(client, FRAME, {"process_type": "update", "updater": "refresh"}, xgb_model=start)


def test_callbacks_run_once_on_the_client_and_reach_the_workers(client, tmp_path, capsys):
    class Meddling(TrainingCallback):
        def after_iteration(self, model, epoch, evals_log):
            threads.append(threading.current_thread())
            if epoch == 1:
                model.load_model(model[:1].save_raw())
                model.set_attr(note="kept")

    threads, rates = [], LearningRateScheduler([0.1, 0.5, 0.2, 0.9])
    model = both(client, PLAIN, {}, 4, callbacks=[rates, Meddling()])
    assert (model.num_boosted_rounds(), model.attr("note")) == (3, "kept")
    assert threads == [threading.current_thread()] * 8
    dtrain, saving = matrix_of(client, PLAIN), TrainingCheckPoint(tmp_path, interval=1)
    dxgb.train(client, {}, dtrain, 2, evals=[(dtrain, "train")], callbacks=[saving])
    assert [line[:14] for line in capsys.readouterr().out.splitlines()] == [
        "[0]\ttrain-rmse",
        "[1]\ttrain-rmse",
    ]
    assert [path.name for path in tmp_path.iterdir()] == ["model_1.ubj"]


def test_a_workers_warning_reaches_the_client_once(client):
    times = Table(1.7e9 + np.arange(600.0)[:, None], label=PLAIN.label)
    with pytest.warns(UserWarning, match="float32") as caught:
        dxgb.train(client, {}, matrix_of(client, times), 2)
    assert len(caught) == 1


def test_two_jobs_share_workers_of_one_thread(client):
    def job(table):
        return dxgb.train(client, {}, matrix_of(client, table), 5)["booster"].save_raw()

    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(job, [PLAIN, FRAME]))
    assert found == [table.train(hornbeam).save_raw() for table in (PLAIN, FRAME)]


def test_a_task_may_train(client):
    def job():
        values, labels = (da.from_array(each, 200) for each in (PLAIN.values, PLAIN.label))
        return dxgb.train(None, {}, dxgb.DaskDMatrix(None, values, labels), 5)["booster"]

    found = client.submit(job).result(timeout=120)
    assert found.save_raw() == PLAIN.changed(weight=None).train(hornbeam).save_raw()


def test_an_asynchronous_client(client):
    async def job():
        async with Client(client.scheduler.address, asynchronous=True, set_as_default=False) as own:
            matrix = await matrix_of(own, PLAIN)
            trained = await dxgb.train(own, {}, matrix, 5)
            estimator, parts = dxgb.DaskXGBRegressor(n_estimators=5), spread(PLAIN)
            estimator.client = own
            await estimator.fit(parts.values, parts.label, sample_weight=parts.info["weight"])
            lazy = [await dxgb.predict(own, trained, matrix), await estimator.predict(parts.values)]
            return await own.gather(own.compute(lazy))

    for found in asyncio.run(job()):
        np.testing.assert_array_equal(found, PLAIN.fitted(hornbeam))


def sessions():
    return [thread for thread in threading.enumerate() if thread.name == "hornbeam job"]


def assert_no_session_lasts():
    deadline = time.monotonic() + 20
    while sessions() and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not sessions()


def test_an_error_on_one_worker_ends_the_job_with_that_error(client):
    def failing(margins, matrix):
        if matrix.get_label()[0] == 400:
            raise OSError("only the last worker")
        return margins, np.ones_like(margins)

    dtrain = matrix_of(client, PLAIN.changed(label=np.arange(600)))
    with pytest.raises(OSError, match=r"only the last worker\n.*on the worker tcp://127.0.0.1"):
        dxgb.train(client, {}, dtrain, obj=failing)
    assert_no_session_lasts()


def test_sessions_end_when_their_client_goes(client):
    class Leaving(TrainingCallback):
        def after_iteration(self, model, epoch, evals_log):
            assert len(sessions()) == 3
            own.close()
            assert_no_session_lasts()
            raise KeyboardInterrupt

    own = Client(client.scheduler.address, set_as_default=False)
    with pytest.raises(KeyboardInterrupt):
        dxgb.train(own, {}, matrix_of(own, PLAIN), callbacks=[Leaving()])


WITH_INF = PLAIN.changed(values=np.where(np.arange(600)[:, None] == 135, np.inf, PLAIN.values))
SCATTERED = RANKED.changed(qid=np.arange(600) // 20 % 25, weight=np.ones(600))


@pytest.mark.parametrize(
    ("table", "params", "cause"),
    [
        (PLAIN, {"tree_method": "exact"}, "tree_method='exact' needs all of the rows in one place"),
        (PLAIN, {"booster": "gblinear"}, "gblinear needs all of the rows"),
        (generated("survival:cox"), {"objective": "survival:cox"}, "survival:cox needs all"),
        (PLAIN, {"eval_metric": "cox-nloglik"}, "cox-nloglik needs all"),
        (PLAIN, {"eval_metric": "ndcg"}, "Ranking without qid needs all"),
        (SCATTERED, {}, "Sort the data by qid"),
        (PLAIN.changed(weight=np.zeros(600)), {}, "has no weight"),
        (PLAIN.changed(label=np.arange(599)), {}, "label has 599 values, but the data has 600"),
        (PLAIN.changed(group=np.array([600])), {}, "Give each row a qid"),
        (WITH_INF, {}, r"inf.* in row 5\..*\(In partition \d"),
        (
            PLAIN.changed(label=np.arange(600) // 599 * 2),
            {"objective": "binary:logistic"},
            r"row 199 has 2\. \(In part 3 of 3",
        ),
    ],
)
def test_what_cannot_be_done_is_named(table, params, cause, client):
    def attempt():
        dtrain = matrix_of(client, table)
        dxgb.train(client, params, dtrain, evals=[(dtrain, "train")])

    with pytest.raises(XGBoostError, match=cause):
        attempt()


def test_arguments_of_the_wrong_kind_are_named(client):
    with pytest.raises(TypeError, match="label must be a Dask array"):
        dxgb.DaskDMatrix(client, spread(PLAIN).values, PLAIN.label)
    with pytest.raises(TypeError, match="dtrain must be a DaskDMatrix"):
        dxgb.train(client, {}, PLAIN.matrix(hornbeam))
    with pytest.raises(TypeError, match="client must be"):
        dxgb.train({}, matrix_of(client, PLAIN), 5)
    dtrain, other = (matrix_of(client, PLAIN, dxgb.DaskQuantileDMatrix) for _ in range(2))
    with pytest.raises(XGBoostError, match="bins of its own"):
        dxgb.train(client, {}, dtrain, evals=[(other, "valid")])
    with pytest.warns(UserWarning, match="coll_cfg is not used"):
        dxgb.train(client, {}, dtrain, 0, coll_cfg=object())


def test_tasks_form_a_collective_group_in_the_order_of_their_workers(client):
    def work(args):
        with dxgb.CommunicatorContext(**args, dmlc_timeout=300):
            return hornbeam.collective.get_rank(), hornbeam.collective.get_world_size()

    names = client.run(lambda dask_worker: dask_worker.name)
    tracker = hornbeam.RabitTracker(3, "127.0.0.1", sortby="task")
    tracker.start()
    tasks = [
        client.submit(work, tracker.worker_args(), workers=[address], pure=False)
        for address in sorted(names, key=names.get)
    ]
    assert client.gather(tasks) == [(0, 3), (1, 3), (2, 3)]
    tracker.wait_for()
