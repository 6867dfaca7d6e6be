"""Training from pages on disk gives the bytes that training in memory does."""

import gc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hornbeam
from hornbeam import DMatrix, ExtMemQuantileDMatrix, QuantileDMatrix
from hornbeam.core import XGBoostError
from tests.batches import Batches, cut, own_categories
from tests.children import needs_linux
from tests.samples import Table, generated, params_for, with_categories, with_targets

pytestmark = pytest.mark.slow

ENDS = (0, 1, 130, 130, 411)
PLAIN = generated("binary:logistic", missing=0.2, weighted=True)
FRAME = own_categories(with_categories(rows=600, missing=0.1))
SAMPLED = {"subsample": 0.6, "colsample_bynode": 0.5, "seed": 3}
CASES = {
    "sampled": (PLAIN, SAMPLED | {"objective": "binary:logistic"}),
    "by gradient": (PLAIN, SAMPLED | {"sampling_method": "gradient_based"}),
    "sparse": (PLAIN.sparse(), SAMPLED),
    "categories": (FRAME, SAMPLED),
    "best first": (PLAIN, {"grow_policy": "lossguide", "max_leaves": 12, "max_depth": 0}),
    "small pool": (PLAIN, {"max_cached_hist_node": 4, "min_samples_leaf": 5}),
    "dropout": (PLAIN, {"rate_drop": 0.5}),
    "vector leaves": (with_targets(), {"multi_strategy": "multi_output_tree"}),
    **{
        name: (generated(name), params_for(name))
        for name in ("multi:softprob", "rank:ndcg", "survival:cox", "survival:aft")
    },
}


def on_disk(batches, folder, least=0, **options):
    iterator = Batches(batches, cache_prefix=str(folder / "cache"), min_cache_page_bytes=least)
    return ExtMemQuantileDMatrix(iterator, **options)


def model_of(matrix, params=None, rounds=4, **options):
    return hornbeam.train(params or {}, matrix, rounds, verbose_eval=False, **options)


@pytest.mark.parametrize("least", [0, 2000, None])
@pytest.mark.parametrize("case", CASES)
def test_pages_give_the_model_of_the_whole_table(case, least, tmp_path):
    table, params = CASES[case]
    batches = [own_categories(each) if table is FRAME else each for each in cut(table, *ENDS)]
    found = model_of(on_disk(batches, tmp_path, least), params)
    assert found.save_raw() == model_of(table.matrix(hornbeam), params).save_raw()


@pytest.mark.parametrize("layout", ["dense", "sparse", "both"])
def test_sampled_cuts_and_packed_sums_do_not_depend_on_the_batches(layout, tmp_path, capsys):
    table = generated("binary:logistic", rows=300_000, columns=7, missing=0.05, weighted=True)
    values, weights = table.values, table.info["weight"]
    values[:, 3] = np.round(values[:, 3] * 30)  # Fewer values than bins.
    values[:, 4] = np.arange(len(values)) // 1000  # Few in each batch, but not in all.
    values[200_000:, 5] = values[:299_900, 6] = np.nan
    weights[::7], weights[5::5000] = 0, 30
    batches = cut(table, 1, 70_000, 70_000, 210_001)
    for number in {"dense": (), "sparse": range(5), "both": (1,)}[layout]:
        batches[number] = batches[number].sparse()
    whole = (table if layout == "dense" else table.sparse()).matrix(hornbeam)
    paged, params = on_disk(batches, tmp_path), SAMPLED | {"verbosity": 2, "nthread": 2}
    np.testing.assert_array_equal(paged.get_quantile_cut()[1], whole.get_quantile_cut()[1])
    assert model_of(paged, params).save_raw() == model_of(whole, params).save_raw()
    assert "packed" in capsys.readouterr().err


def test_a_large_batch_is_cut_into_pages_and_small_ones_are_joined(tmp_path):
    for batches in ([PLAIN], cut(PLAIN, *range(0, 600, 10))):
        assert len(on_disk(batches, tmp_path, least=1800)._dataset.features.pages) == 4


@pytest.mark.parametrize("table", [PLAIN, PLAIN.sparse(), FRAME])
def test_evaluation_and_prediction_read_pages_too(table, tmp_path):
    train, valid = cut(table, 400)
    results = []
    for build in (
        lambda part, **ref: QuantileDMatrix(part.values, **part.info, **ref),
        lambda part, **ref: on_disk(cut(part, 7, 90), tmp_path, **ref),
    ):
        dtrain, log = build(train), {}
        dvalid = build(valid, ref=dtrain)
        model = model_of(
            dtrain,
            {"eval_metric": ["mae", "rmse"], "eta": 0.9},
            rounds=30,
            evals=[(dtrain, "train"), (dvalid, "valid")],
            evals_result=log,
            early_stopping_rounds=2,
        )
        asked = [{}, {"pred_leaf": True}, {"pred_contribs": True}]
        outputs = [model.predict(dvalid, **each).tolist() for each in asked]
        facts = [dvalid.num_nonmissing(), dvalid.get_label().tolist(), dvalid.get_data().sum()]
        results.append([model.save_raw(), log, outputs, facts])
    assert results[0] == results[1]
    assert model.num_boosted_rounds() < 30


def test_pages_are_recoded_for_a_model_with_other_categories(tmp_path):
    declared = with_categories(rows=600, missing=0.1)
    model, paged = declared.train(hornbeam), on_disk(cut(FRAME, *ENDS), tmp_path)
    np.testing.assert_array_equal(model.predict(paged), model.predict(declared.matrix(hornbeam)))
    further = [model_of(each, xgb_model=model) for each in (paged, declared.matrix(hornbeam))]
    assert further[0].save_raw() == further[1].save_raw()


def test_a_column_of_whole_numbers_with_gaps_in_one_batch_is_float_as_in_the_whole(tmp_path):
    whole = FRAME.changed(values=FRAME.values.assign(count=[None, *range(599)]))
    first, second = cut(whole, 100)
    second.values = second.values.astype({"count": int})
    assert on_disk([second, first], tmp_path).feature_types[-1] == "float"


def test_text_that_one_batch_lacks_is_still_text(tmp_path):
    whole = FRAME.changed(values=FRAME.values.astype({"of 9": object}))
    whole.values.loc[:99, "of 9"] = None
    dtrain, params = on_disk(cut(whole, 100), tmp_path), {"min_samples_leaf": 2}
    model = model_of(dtrain, params)
    assert model.save_raw() == model_of(whole.matrix(hornbeam), params).save_raw()
    again = on_disk(cut(whole, 100), tmp_path, ref=dtrain)
    np.testing.assert_array_equal(model.predict(again), model.predict(dtrain))


def test_a_batch_may_reuse_its_buffer(tmp_path):
    class Reusing(Batches):
        buffer = np.empty((100, 6), np.float32)

        def next(self, input_data):
            def through_buffer(data, **info):
                self.buffer[:] = data
                input_data(data=self.buffer, **info)

            return super().next(through_buffer)

    iterator = Reusing(cut(PLAIN, *range(100, 600, 100)), cache_prefix=tmp_path)
    found = model_of(ExtMemQuantileDMatrix(iterator))
    assert found.save_raw() == model_of(PLAIN.matrix(hornbeam)).save_raw()


def test_a_warning_comes_once_for_all_batches_and_passes(tmp_path):
    times = Table(1.7e9 + np.arange(600.0)[:, None], label=PLAIN.label)
    with pytest.warns(UserWarning, match="float32") as caught:
        on_disk(cut(times, 300), tmp_path)
    assert len(caught) == 1


def test_the_cache_goes_with_the_matrix(tmp_path):
    matrix = on_disk([PLAIN], tmp_path)
    model = model_of(matrix)
    assert [path.name[:6] for path in tmp_path.iterdir()] == ["cache-"]
    del matrix
    assert not list(tmp_path.iterdir())
    assert model.num_boosted_rounds() == 4


@pytest.mark.parametrize("case", ["sampled", "sparse", "categories", "rank:ndcg"])
@pytest.mark.parametrize("method", [{"tree_method": "approx"}, {"tree_method": "hist"}])
def test_a_plain_matrix_with_a_cache_keeps_its_values_on_disk(case, method, tmp_path):
    table, params = CASES[case]
    batches = [own_categories(each) if table is FRAME else each for each in cut(table, *ENDS)]
    cached = DMatrix(Batches(batches, cache_prefix=str(tmp_path / "cache")))
    whole = table.matrix(hornbeam)
    model = model_of(cached, params | method)
    assert model.save_raw() == model_of(whole, params | method).save_raw()
    np.testing.assert_array_equal(model.predict(cached), model.predict(whole))
    assert (cached.get_data() != whole.get_data()).nnz == 0
    assert (
        sum(each.stat().st_size for each in tmp_path.glob("cache-*")) > 4 * whole.num_nonmissing()
    )
    del cached, model
    assert not list(tmp_path.iterdir())


def test_a_plain_matrix_with_a_cache_reads_its_batches_once(tmp_path):
    cached = DMatrix(Changing([], good_passes=1, cache_prefix=tmp_path))
    linear = {"booster": "gblinear"}
    assert (
        model_of(cached, linear).save_raw() == model_of(PLAIN.matrix(hornbeam), linear).save_raw()
    )


class Counted(str):
    """A category that counts how often any such is hashed or compared."""

    uses = 0

    def __hash__(self):
        Counted.uses += 1
        return super().__hash__()

    def __lt__(self, other):
        Counted.uses += 1
        return super().__lt__(other)

    def __str__(self):
        return self


@pytest.mark.parametrize("with_ref", [False, True])
@pytest.mark.parametrize("kind", [ExtMemQuantileDMatrix, QuantileDMatrix])
def test_batches_with_their_own_categories_take_linear_work(kind, with_ref):
    def work(count):
        users = np.array([Counted(f"u{each}") for each in range(50 * count)], object)
        frames = [
            pd.DataFrame({"user": pd.Categorical(pd.Index(part, object))})
            for part in np.split(users, count)
        ]
        batches = Batches([Table(each, label=np.zeros(50)) for each in frames])
        reference = kind(batches) if with_ref else None
        Counted.uses = 0
        assert kind(batches, ref=reference).num_row() == len(users)
        return Counted.uses

    assert 0 < work(64) < 12 * work(8)


class Changing(Batches):
    def __init__(self, later, good_passes, **options):
        super().__init__(cut(PLAIN, 200, 400), min_cache_page_bytes=0, **options)
        self.later, self.resets_left = later, 2 * good_passes

    def reset(self):
        self.tables = self.tables if self.resets_left > 0 else self.later
        self.resets_left -= 1
        super().reset()


SWAPPED = [*range(500), 501, 500, *range(502, 600)]


@pytest.mark.parametrize("good_passes", [1, 2])
@pytest.mark.parametrize(
    ("later", "cause"),
    [
        ([], "gave only 0 of the 3 batches"),
        ([*cut(PLAIN, 200, 400), PLAIN], "gave more than the 3 batches"),
        (cut(PLAIN, 200, 401), "batch 1 has other rows"),
        (cut(PLAIN.changed(values=PLAIN.values[SWAPPED]), 200, 400), "batch 2 has other rows"),
        (cut(PLAIN.changed(label=1 - PLAIN.label), 200, 400), "batch 0 has other rows"),
    ],
)
def test_an_iterator_that_changes_is_refused(later, cause, good_passes, tmp_path):
    with pytest.raises(XGBoostError, match=f"other data on a later pass.*{cause}") as held:
        ExtMemQuantileDMatrix(Changing(later, good_passes, cache_prefix=tmp_path))
    assert not list(tmp_path.iterdir()), held  # Though the error still holds the frames.


def test_the_iterators_own_error_comes_through_and_leaves_no_cache(tmp_path):
    def failing():
        yield cut(PLAIN, 200)[0]
        raise FileNotFoundError("part 2")

    with pytest.raises(FileNotFoundError, match="part 2"):
        ExtMemQuantileDMatrix(Changing(failing(), 2, cache_prefix=tmp_path))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", [ExtMemQuantileDMatrix, DMatrix])
def test_a_full_disk_is_named_and_leaves_no_cache(tmp_path, kind):
    resource = pytest.importorskip("resource")
    batches = Batches(cut(PLAIN, 100, 200, 300) * 2, cache_prefix=tmp_path)
    kind(batches)  # So that only the cache is written below.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(XGBoostError, match=f"cache in '{tmp_path}/hornbeam.* Free some space"):
            kind(batches)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


@needs_linux
def test_pages_do_not_stay_in_memory(tmp_path):
    def resident():
        mapping = Path("/proc/self/smaps").read_text().split(str(tmp_path))[1]
        return int(mapping.split("Rss:")[1].split()[0]) * 1024

    gc.collect()
    matrix = on_disk([generated(rows=200_000, columns=32)], tmp_path, least=2**20)
    model_of(matrix, rounds=1).predict(matrix)
    assert resident() < next(tmp_path.iterdir()).stat().st_size / 4


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda at: on_disk([PLAIN], at / "absent"), "no folder .*absent"),
        (lambda at: on_disk([PLAIN], at, least=-1), "min_cache_page_bytes must"),
        (lambda at: on_disk([], at), "gave no data"),
        (lambda at: on_disk(cut(PLAIN, 0)[:1], at), "have no rows"),
        (lambda at: on_disk([FRAME], at, enable_categorical=False), "enable_categorical"),
        (lambda at: on_disk([PLAIN, PLAIN.changed(label=[1])], at), r"label.*\(In batch 1"),
        (lambda at: on_disk([PLAIN.changed(feature_types=["c"] * 6)], at), "whole numbers"),
        (lambda at: on_disk([PLAIN], at, ref=DMatrix(np.eye(2))), "ref has 2 features"),
        (lambda at: model_of(on_disk([PLAIN], at), {"max_bin": 9}), "max_bin is 9"),
        (lambda at: model_of(on_disk([PLAIN], at), {"tree_method": "exact"}), "exact.*on disk"),
        (lambda at: model_of(on_disk([PLAIN], at), {"tree_method": "approx"}), "approx.*on disk"),
        (lambda at: model_of(on_disk([PLAIN], at), {"booster": "gblinear"}), "gblinear.*on disk"),
    ],
)
def test_what_cannot_be_done_is_named(attempt, cause, tmp_path):
    with pytest.raises(XGBoostError, match=cause):
        attempt(tmp_path)
