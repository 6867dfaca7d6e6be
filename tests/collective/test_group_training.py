"""Every rank ends with the model of training in memory, or with an error."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import median_absolute_error

import hornbeam
from hornbeam import collective
from hornbeam.callback import EarlyStopping, LearningRateScheduler, TrainingCallback
from hornbeam.hep import KFoldClassifier, Reweighter
from tests.batches import Batches, cut, own_categories
from tests.collective.groups import errors, results
from tests.samples import OBJECTIVES, Table, generated, params_for, with_categories, with_targets

pytestmark = pytest.mark.slow

PLAIN = generated(missing=0.1)
ENDS = 0, 1, 250  # No rows, one row, and two larger shares.
SAMPLED = {"subsample": 0.7, "colsample_bynode": 0.7, "nthread": 1}
NOTHING = Table(np.empty((0, 0)))


def in_memory(table, **options):
    return hornbeam.DMatrix(table.values, **table.info, **options)


def binned(table, **options):
    return hornbeam.QuantileDMatrix(table.values, **table.info, **options)


def on_disk(table, **options):
    batches = cut(table, table.values.shape[0] // 2) if table is not NOTHING else []
    return hornbeam.ExtMemQuantileDMatrix(Batches(batches, min_cache_page_bytes=0), **options)


MATRICES = pytest.mark.parametrize("build", [in_memory, binned, on_disk])


def trained(build, table, valid=None, params=SAMPLED, rounds=4, **options):
    """The model's bytes, and its scores."""
    dtrain, log = build(table), {}
    evals = [(dtrain, "train")]
    if valid is not None:
        evals.append((build(valid) if build is in_memory else build(valid, ref=dtrain), "valid"))
    options |= {"evals": evals, "evals_result": log, "verbose_eval": False}
    return hornbeam.train(params, dtrain, rounds, **options).save_raw(), log


def assert_same(whole, shares, work):
    assert results(len(shares), lambda rank: work(shares[rank])) == [work(whole)] * len(shares)


def cut_between_queries(table):
    ids = table.info.get("qid")
    return cut(table, *ENDS) if ids is None else cut(table, 0, *np.searchsorted(ids, [1, 12]))


def raw_frame(rows=900):
    """Text and dates, sorted so that the shares have other texts, and some have only nulls."""
    random = np.random.default_rng(0)
    days, town = random.integers(400, size=rows), np.sort(random.integers(12, size=rows))[::-1]
    late = np.arange(rows) > 400
    frame = pd.DataFrame(
        {
            "town": [f"town {each}" for each in town],
            "sold": pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")).where(late),
            "agent": pd.Series(random.choice(["Ann", "Bo"], rows), dtype=object).where(late, None),
            "rooms": random.integers(1, 6, rows),
        }
    )
    return Table(frame, label=town % 3 + days / 200 + (frame["agent"] == "Bo").to_numpy())


# The same bytes


@pytest.mark.parametrize("objective", [each for each in OBJECTIVES if each != "survival:cox"])
def test_every_objective(objective):
    table = generated(objective, missing=0.1, weighted=not objective.startswith("rank"))
    params = SAMPLED | params_for(objective)
    assert_same(table, cut_between_queries(table), lambda x: trained(in_memory, x, params=params))


@pytest.mark.parametrize(
    "params",
    [
        {"tree_method": "approx"},
        {"booster": "dart", "rate_drop": 0.5},
        {"grow_policy": "lossguide", "max_leaves": 9},
        {"sampling_method": "gradient_based"},
        {"num_parallel_tree": 2, "extra_trees": True, "min_samples_leaf": 20},
        {"zero_as_missing": True, "max_bin": 16},
        {"multi_strategy": "multi_output_tree"},
    ],
    ids=lambda params: next(iter(params)),
)
def test_every_way_to_grow(params):
    table = with_targets(levels=20) if "multi_strategy" in params else generated(levels=20)
    assert_same(table, cut(table, *ENDS), lambda x: trained(in_memory, x, params=SAMPLED | params))


@MATRICES
@pytest.mark.parametrize("table", [PLAIN, PLAIN.sparse(), raw_frame()], ids=["dense", "csr", "raw"])
def test_every_matrix_with_data_to_evaluate_on(build, table):
    valid = table.rows(slice(None, None, -2))
    shares, valid_shares = [NOTHING, *cut(table, *ENDS)], [*cut(valid, 5, 200, 200), NOTHING]
    found = results(5, lambda rank: trained(build, shares[rank], valid_shares[rank]))
    assert found == [trained(binned if build is on_disk else build, table, valid)] * 5


def test_histograms_that_are_large_enough_to_scatter():
    table = generated(rows=1500, columns=60)
    assert_same(table, cut(table, 300, 800), lambda share: trained(binned, share))


def test_sparse_and_dense_shares_mix():
    first, second = cut(PLAIN, 200)
    assert_same(PLAIN.sparse(), [first, second.sparse()], lambda share: trained(in_memory, share))


def test_libsvm_files_need_not_reach_the_last_feature(tmp_path):
    lines = [f"{row % 5} 0:{row}" + f" 3:{row % 5 + 1}" * (row > 20) for row in range(60)]
    for name, part in {"all": lines, "0": lines[:20], "1": lines[20:]}.items():
        (tmp_path / name).write_text("\n".join(part))
    whole, *shares = (Table(f"{tmp_path / name}?format=libsvm") for name in ("all", "0", "1"))
    assert_same(whole, shares, lambda share: trained(in_memory, share))


def test_feature_weights_reach_a_rank_without_rows():
    weights = {"feature_weights": [1, 0, 5, 2, 0, 1]}
    shares = [NOTHING, *(each.changed(**weights) for each in cut(PLAIN, 200))]
    assert_same(PLAIN.changed(**weights), shares, lambda share: trained(in_memory, share))


def test_a_matrix_serves_before_in_and_after_a_group():
    def train(matrix):
        return hornbeam.train(SAMPLED, matrix, 3, evals=[(matrix, "x")], verbose_eval=False)

    matrices = [in_memory(share) for share in cut(raw_frame(), 300)]
    alone, expected = train(matrices[0]).save_raw(), train(in_memory(raw_frame())).save_raw()
    for _ in range(2):
        assert results(2, lambda rank: train(matrices[rank]).save_raw()) == [expected] * 2
    assert train(matrices[0]).save_raw() == alone


def test_early_stopping_on_auc_where_each_rank_has_one_class():
    table, valid = cut(with_categories("binary:logistic", rows=1200), 900)
    valid = valid.rows(np.argsort(valid.label, kind="stable"))
    shares = list(map(own_categories, cut(table, 20)))
    valid_shares = cut(valid, int((valid.label == 0).sum()))
    params = SAMPLED | {"objective": "binary:logistic", "eval_metric": ["aucpr", "auc"], "eta": 1}

    def work(share, own_valid):
        callbacks = [LearningRateScheduler(lambda epoch: 0.9), EarlyStopping(rounds=2)]
        return trained(in_memory, share, own_valid, params, 50, callbacks=callbacks)

    expected = work(own_categories(table), valid)
    assert len(expected[1]["valid"]["auc"]) < 50
    assert results(2, lambda rank: work(shares[rank], valid_shares[rank])) == [expected] * 2


@pytest.mark.parametrize(
    ("objective", "metrics"),
    [
        ("reg:gamma", ["rmsle", "mape", "gamma-deviance", "gini", "lift"]),
        ("binary:logistic", ["error", "ams@0.15", "ks", "brier"]),
        ("multi:softprob", ["merror", "auc", "aucpr"]),
        ("rank:map", ["ndcg@3", "map@3", "pre@2", "auc"]),
    ],
)
def test_metrics_cover_all_rows_of_shares_that_are_sorted_by_label(objective, metrics):
    table, params = generated(objective), params_for(objective) | {"eval_metric": metrics}
    if "qid" not in table.info:
        table = table.rows(np.argsort(table.label))
    assert_same(table, cut_between_queries(table), lambda x: trained(in_memory, x, params=params))


def test_a_custom_objective_sees_its_share_and_a_custom_metric_all_rows():
    def objective(margins, matrix):
        return margins - matrix.get_label(), np.ones_like(margins)

    def metric(margins, matrix):
        error = abs(margins - matrix.get_label())
        return [("rmse", np.median(error)), ("worst", error.max())]

    options = {"params": SAMPLED | {"eval_metric": ["rmse", "mae"]}, "early_stopping_rounds": 2}
    options |= {"obj": objective, "custom_metric": metric}
    assert_same(PLAIN, cut(PLAIN, *ENDS), lambda share: trained(in_memory, share, **options))


@MATRICES
@pytest.mark.filterwarnings("ignore:The model splits inside the bins")
def test_a_model_is_continued_on_new_categories(build):
    table = raw_frame()
    start = table.rows(slice(450, None)).train(hornbeam)
    assert_same(table, cut(table, *ENDS), lambda share: trained(build, share, xgb_model=start))


def test_numbers_that_stand_for_a_models_categories_are_joined_in_the_order_of_the_rows():
    table = with_column(raw_frame(), rooms=np.arange(900)[::-1] // 100)
    first = table.rows(slice(150))
    start = with_column(first, rooms=first.values["rooms"].astype("category")).train(hornbeam)
    assert_same(table, cut(table, *ENDS), lambda share: trained(in_memory, share, xgb_model=start))


def test_rank_0_writes_checkpoints_from_which_another_group_goes_on(tmp_path, capsys):
    shares = cut(PLAIN, 200)

    def work(rank):
        saving = hornbeam.callback.TrainingCheckPoint(tmp_path / str(rank), interval=2)
        matrix = in_memory(shares[rank])
        hornbeam.train(SAMPLED, matrix, 3, evals=[(matrix, "train")], callbacks=[saving])

    results(2, work)
    assert [each.name for each in tmp_path.glob("[01]")] == ["0"]
    assert len(capsys.readouterr().out.splitlines()) == 3
    options, others = {"xgb_model": tmp_path / "0/model_2.ubj"}, cut(PLAIN, *ENDS)
    found = results(4, lambda rank: others[rank].train(hornbeam, SAMPLED, 2, **options).save_raw())
    assert found == [PLAIN.train(hornbeam, SAMPLED, 5).save_raw()] * 4


def test_a_loop_of_ones_own_in_which_one_rank_changes_its_data():
    def work(table, is_changed):
        matrix = in_memory(table)
        booster = hornbeam.Booster(SAMPLED, [matrix])
        for epoch in range(4):
            if epoch == 2 and is_changed:
                matrix.set_label(np.where(table.info["weight"] == 2, 0, table.label))
                assert booster.predict(matrix).shape == table.label.shape  # It needs no other rank.
            booster.update(matrix, epoch)
        return booster.eval(matrix), booster.save_raw()

    table = PLAIN.changed(weight=np.repeat([1.0, 2.0], 300))
    shares = cut(table, 300)
    assert results(2, lambda rank: work(shares[rank], rank == 1)) == [work(table, True)] * 2


class Calling(TrainingCallback):
    def __init__(self, action, epoch=1):
        self.action, self.epoch = action, epoch

    def after_iteration(self, model, epoch, evals_log):
        return epoch == self.epoch and self.action(model)


@pytest.mark.parametrize(
    ("params", "action", "rounds"),
    [
        ({}, lambda model: True, 2),
        ({"time_limit": 1e-9}, None, 1),
        ({"nthread": 2, "verbosity": 0}, None, 4),
        ({}, lambda model: model.set_param("nthread", 2), 4),
        ({}, lambda model: model.load_model(model.save_raw()), 4),
    ],
    ids=["a stop", "a time limit", "threads", "new threads", "a reload"],
)
def test_what_only_one_rank_does_keeps_all_in_step(params, action, rounds):
    def work(rank):
        callbacks = [Calling(action)] if rank and action else []
        own = SAMPLED | (params if rank else {})
        return cut(PLAIN, 200)[rank].train(hornbeam, own, 4, callbacks=callbacks).save_raw()

    assert results(2, work) == [PLAIN.train(hornbeam, SAMPLED, rounds).save_raw()] * 2


def test_only_a_rank_that_is_not_quiet_says_why_nothing_was_learned():
    def work(rank):
        params = {"min_child_weight": 1e6, "verbosity": rank % 2}
        return cut(PLAIN, 0, 200)[rank].train(hornbeam, params, 1)

    with pytest.warns(UserWarning, match="all 600 rows together") as heard:
        results(3, work)
    assert len(heard) == 1


def test_a_group_of_one_trains_as_a_lone_process_does():
    params = {"tree_method": "exact"}
    assert_same(PLAIN, [PLAIN], lambda table: table.train(hornbeam, params).save_raw())


# Estimators


def fitted(estimator, table, **options):
    queries = {"qid": table.info["qid"]} if "qid" in table.info else {}
    eval_queries = {"eval_qid": [table.info["qid"]]} if queries else {}
    model = estimator(n_estimators=4, n_jobs=1, subsample=0.7, **options)
    eval_set = [(table.values, table.label)]
    model.fit(table.values, table.label, eval_set=eval_set, verbose=0, **queries, **eval_queries)
    return model.get_booster().save_raw(), model.evals_result()


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_classifier_has_the_classes_of_all_ranks(class_weight):
    table = raw_frame()
    table = table.changed(label=np.repeat(["oak", "elm", "ash"], [200, 300, 400]))
    options = {"class_weight": class_weight}
    assert_same(table, cut(table, *ENDS), lambda x: fitted(hornbeam.XGBClassifier, x, **options))


def test_a_regressor_with_an_offset_and_a_metric_of_its_own():
    options = {"offset": "rooms", "eval_metric": median_absolute_error}
    table = raw_frame()
    assert_same(table, cut(table, *ENDS), lambda x: fitted(hornbeam.XGBRegressor, x, **options))


def test_a_rank_without_rows_passes_one_empty_table_to_train_and_to_evaluate_on():
    def work(tables):
        training, valid = ((table.values, table.label) for table in tables)
        model = hornbeam.XGBRegressor(n_estimators=2, n_jobs=1)
        model.fit(*training, eval_set=[valid], verbose=False)
        return model.get_booster().save_raw(), model.evals_result()

    whole, empty = cut(PLAIN, 200), NOTHING.changed(label=np.empty(0))
    assert_same(whole, [whole, (empty, empty)], work)


def test_a_ranker():
    table = generated("rank:ndcg")
    options = {"lambdarank_pair_method": "mean"}
    shares = cut_between_queries(table)
    assert_same(table, shares, lambda share: fitted(hornbeam.XGBRanker, share, **options))


# Errors

FRAME = raw_frame()
ONE_ROUND = generated().train(hornbeam, rounds=1)
OUTSIDE = [binned(share) for share in cut(PLAIN, 300)]


def train_on(table, **options):
    return table.train(hornbeam, **options)


def with_column(table, **columns):
    return table.changed(values=table.values.assign(**columns))


@pytest.mark.parametrize(
    ("work", "cause"),
    [
        (lambda r: train_on(PLAIN, params={"seed": r}), "seed is 0 on rank 0, but 1 on rank 1"),
        (
            lambda r: fitted(hornbeam.XGBRegressor, PLAIN, missing=[np.nan, -1][r]),
            "missing is None on rank 0, but -1 on rank 1",
        ),
        (lambda r: train_on(PLAIN, rounds=2 + r), "num_boost_round is 2 on rank 0, but 3"),
        (lambda r: train_on(PLAIN, xgb_model=ONE_ROUND if r else None), "rounds is 0 on rank 0"),
        (lambda r: train_on(PLAIN, evals=[(in_memory(PLAIN), "x")][:r]), "names of evals"),
        (lambda r: train_on(generated(columns=6 + r)), "columns is 6 on rank 0, but 7 on rank 1"),
        (lambda r: train_on(generated(weighted=r)), r"\['label', 'weight'\] on rank 1"),
        (
            lambda r: train_on(FRAME.changed(values=FRAME.values.iloc[:, :: 1 - 2 * r])),
            r"columns is \['town', .* but \['rooms', ",
        ),
        (lambda r: train_on(with_column(FRAME, town=1) if r else FRAME), "such as 'town'"),
        (lambda r: train_on(with_column(FRAME, sold=1) if r else FRAME), "'sold' holds dates"),
        (lambda r: train_on(PLAIN.changed(feature_weights=[1 + r] * 6)), "feature_weights is"),
        (lambda r: binned(PLAIN, max_bin=16 + r), "max_bin is 16 on rank 0"),
        (lambda r: hornbeam.train({}, OUTSIDE[r]), "inside the communicator's context"),
        (lambda r: train_on(NOTHING), "no feature columns"),
        (lambda r: train_on(cut(PLAIN, 0)[0]), "it has no rows"),
        (
            lambda r: train_on(PLAIN.changed(qid=np.repeat([r, r + 1], 300))),
            "ranks 0 and 1 both have the query 1",
        ),
        (
            lambda r: train_on(
                PLAIN.changed(label=np.full(600, 5 * r)), params={"objective": "binary:logistic"}
            ),
            "binary:logistic needs labels",
        ),
        (lambda r: train_on(PLAIN, callbacks=[Calling(lambda _: 0 / r)]), "division by zero"),
        (
            lambda r: train_on(PLAIN, callbacks=[Calling(lambda m: m.set_param("eta", 1))][:r]),
            "eta is 0.3.* on rank 0, but 1.0 on rank 1",
        ),
        (
            lambda r: train_on(
                PLAIN, rounds=2, callbacks=[Calling(lambda m: m.load_model(m[:1].save_raw()))][:r]
            ),
            "rounds is 2 on rank 0, but 1 on rank 1",
        ),
        (
            lambda r: binned(PLAIN) if r else train_on(PLAIN),
            "is in (train|QuantileDMatrix) while rank . is in",
        ),
        (lambda r: train_on(PLAIN, params={"tree_method": "exact"}), "exact.* in one place"),
        (lambda r: train_on(PLAIN, params={"booster": "gblinear"}), "gblinear needs all"),
        (lambda r: hornbeam.cv({}, in_memory(PLAIN)), "cv needs all"),
        (lambda r: fitted(hornbeam.XGBRegressor, PLAIN, validation_fraction=0.2), "fraction needs"),
        (lambda r: fitted(hornbeam.XGBRegressor, PLAIN, normalize_weights=True), "weights needs"),
        (lambda r: hornbeam.AutoRegressor().fit(PLAIN.values, PLAIN.label), "AutoRegressor needs"),
        (lambda r: KFoldClassifier().fit(FRAME.values, FRAME.label), "KFoldClassifier needs"),
        (lambda r: Reweighter().fit(PLAIN.values, PLAIN.values), "Reweighter needs"),
    ],
)
def test_what_cannot_be_right_is_an_error_on_every_rank(work, cause):
    assert [each for each in errors(2, work) if not re.search(cause, each)] == []


def test_a_group_goes_on_after_an_error():
    shares = cut(PLAIN, 100, 300)

    def work(rank):
        with pytest.raises((ZeroDivisionError, ValueError), match="division by zero") as raised:
            train_on(shares[rank], callbacks=[Calling(lambda _: 0 / (rank - 1))])
        assert (rank == 1) != str(raised.value).startswith("Rank 1 (task '1' on 127.0.0.1) failed")
        return train_on(shares[rank]).save_raw(), collective.get_world_size()

    assert results(3, work) == [(train_on(PLAIN).save_raw(), 3)] * 3
