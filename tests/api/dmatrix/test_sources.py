"""Matrices from files, from batches and from other matrices."""

import json

import numpy as np
import pandas as pd
import pytest
import xgboost

import hornbeam
from hornbeam.core import XGBoostError
from tests.batches import Batches
from tests.samples import generated

TABLE = generated(rows=90, missing=0.2, weighted=True)
FRAME = pd.DataFrame(TABLE.values[:, :2], columns=["é", "b"]).assign(
    town=pd.Categorical(np.repeat(["z", "北", "a"], 30)), size=pd.Categorical(np.arange(90) % 4)
)
RANKED = generated("rank:ndcg", rows=90)
FULL = TABLE.changed(
    base_margin=TABLE.label / 2,
    label_lower_bound=np.ones(90),
    label_upper_bound=np.full(90, np.inf),
)
TABLES = {"dense": FULL, "sparse": FULL.sparse(), "frame": FULL.changed(values=FRAME)}


def contents(matrix):
    data, names = matrix.get_data(), ("label", "weight", "base_margin", "label_upper_bound")
    parts = [data.indptr, data.indices, data.data, matrix.get_uint_info("group_ptr")]
    parts += [matrix.get_float_info(name) for name in names]
    return data.shape, matrix.feature_names, matrix.feature_types, [each.tolist() for each in parts]


def model_of(matrix, **params):
    return hornbeam.train(params, matrix, 2).save_raw("json")


@pytest.mark.filterwarnings("ignore:.*Text file input")
@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("1 0:1.5 3:-2\n0 1:0\n2\n", "libsvm"),
        ("1 1:1.5 3:-2\n0 2:4\n", "libsvm&indexing_mode=1"),
        ("1 1:1.5 3:-2\n0 2:4\n", "libsvm&indexing_mode=-1"),
        ("1 qid:4 0:1\n0 qid:4 1:2 # qid:9 x\n2 qid:10 0:3\n", "libsvm"),
        ("1 2:7 0:5\n0 1:3 3:1 2:4\n", "libsvm"),
        ("1:0.5 0:1\n0:2e1 1:2\n", "libsvm"),
        ("1,2,3\n4,,6\n", "csv"),
        ("1,2,3\n4,5,6\n", "csv&label_column=1"),
        ("1;2;3\n4;5;6\n", "csv&label_column=2&weight_column=0&delimiter=;"),
    ],
)
def test_text_files_give_what_xgboost_reads(text, query, tmp_path):
    uri = f"{tmp_path / 'data'}?format={query}"
    (tmp_path / "data").write_text(text)
    expected = contents(xgboost.DMatrix(uri))
    assert contents(hornbeam.DMatrix(uri)) == expected
    (tmp_path / "data").write_bytes(("\ufeff" + text + "\n").replace("\n", "\r\n").encode())
    assert contents(hornbeam.DMatrix(f"file://{uri}")) == expected


@pytest.mark.parametrize(
    ("text", "query", "cause"),
    [
        ("1 0:1\n0 0:oops\n", "?format=libsvm", "line 2"),
        ("1:2 0:1\n0 0:1\n", "?format=libsvm", "Only 1 of the lines.*weight"),
        ("1:x 0:1\n", "?format=libsvm", "line 1"),
        ("1 qid:1 0:1\n0 0:1\n", "?format=libsvm", "Only 1 of the lines.*qid"),
        ("1 0:1\n", "?format=libsvm&indexing_mode=1", "has the index 0"),
        ("", "?format=libsvm", "empty"),
        ("\n", "?format=csv", "empty"),
        ("a,b\n1,2\n", "?format=csv", "no header"),
        ("1,2\n3\n", "?format=csv", "number of columns"),
        ("1,2\n", "?format=csv&label_column=2", "has 2 columns"),
        ("1,2\n", "?format=csv&label=0", "csv takes label_column"),
        ("1,2\n", "?format=tsv", "libsvm or csv"),
        ("1,2\n", "", r"add \?format=libsvm"),
    ],
)
def test_a_bad_text_file_is_refused_with_the_cause(text, query, cause, tmp_path):
    (tmp_path / "data").write_text(text)
    with pytest.raises(XGBoostError, match=cause):
        hornbeam.DMatrix(f"{tmp_path / 'data'}{query}")


@pytest.mark.parametrize("params", [{}, {"tree_method": "exact"}, {"booster": "gblinear"}])
def test_the_last_features_that_a_libsvm_file_never_mentions_are_missing(params, tmp_path):
    (tmp_path / "data").write_text("1 0:1.5 1:-1\n0 1:0.5\n")
    short = hornbeam.DMatrix(f"{tmp_path / 'data'}?format=libsvm")
    short.slice([0, 1]).save_binary(tmp_path / "saved")
    padded = short.get_data()
    padded.resize(2, 6)
    padded, model = hornbeam.DMatrix(padded, [1, 0]), TABLE.sparse().train(hornbeam, params)
    for matrix in (short, hornbeam.DMatrix(tmp_path / "saved")):
        for options in ({}, {"pred_contribs": True}):
            expected = model.predict(padded, **options)
            np.testing.assert_array_equal(model.predict(matrix, **options), expected)
        more = (hornbeam.train(params, each, 1, xgb_model=model) for each in (matrix, padded))
        assert next(more).save_raw() == next(more).save_raw()


def in_batches(table):
    return [table.rows(slice(*ends)) for ends in ((0, 25), (25, 25), (25, 61), (61, 90))]


@pytest.mark.parametrize("kind", [hornbeam.DMatrix, hornbeam.QuantileDMatrix])
@pytest.mark.parametrize("name", [*TABLES, "ranked"])
def test_batches_give_the_whole_tables_matrix(name, kind):
    table = TABLES.get(name, RANKED)
    joined, whole = kind(Batches(in_batches(table))), kind(table.values, **table.info)
    assert contents(joined) == contents(whole)
    assert model_of(joined) == model_of(whole)


def test_batches_with_their_own_categories_take_the_sorted_union():
    batches = in_batches(TABLES["frame"])
    for batch in batches:
        batch.values = batch.values.assign(town=batch.values.town.cat.remove_unused_categories())
    assert model_of(hornbeam.DMatrix(Batches(batches))) == model_of(
        TABLES["frame"].matrix(hornbeam)
    )


@pytest.mark.parametrize(
    ("batches", "cause"),
    [
        ([], "gave no data"),
        ([TABLE, TABLE.changed(values=TABLE.values[:, 1:])], "Batch 1 has other columns"),
        ([TABLES["frame"], FULL.changed(values=FRAME.iloc[:, ::-1])], "Batch 1 has other columns"),
        ([TABLE, TABLE.changed(weight=None)], "Only some of the batches have weight"),
        ([TABLE.changed(labels=TABLE.label)], "Unknown field 'labels'"),
    ],
)
def test_batches_that_disagree_are_refused(batches, cause):
    with pytest.raises(XGBoostError, match=cause):
        hornbeam.QuantileDMatrix(Batches(batches))


def test_a_quantile_matrix_refuses_a_cache_on_disk_with_the_remedy():
    with pytest.raises(XGBoostError, match=r"Use ExtMemQuantileDMatrix.*leave out .* cache_prefix"):
        hornbeam.QuantileDMatrix(Batches([TABLE], cache_prefix="cache"))


@pytest.mark.parametrize("name", TABLES)
def test_a_slice_is_the_matrix_of_those_rows(name):
    table, rows = TABLES[name], [5, 80, 3, 3, *range(20, 70)]
    part = table.matrix(hornbeam).slice(rows)
    assert contents(part) == contents(table.matrix(xgboost).slice(rows))
    assert model_of(part) == model_of(table.rows(rows).matrix(hornbeam))
    assert table.matrix(hornbeam).slice([]).num_row() == 0


@pytest.mark.parametrize("rows", [[90], [-1], [0.5], [True, False], [[0]]])
def test_a_slice_takes_only_row_numbers(rows):
    with pytest.raises(XGBoostError, match="row numbers"):
        TABLE.matrix(hornbeam).slice(rows)


def test_a_slice_drops_groups_only_when_allowed():
    with pytest.raises(XGBoostError, match="allow_groups"):
        RANKED.matrix(hornbeam).slice([0, 1])
    assert not len(RANKED.matrix(hornbeam).slice([0, 1], allow_groups=True).get_group())


@pytest.mark.parametrize("name", [*TABLES, "ranked"])
def test_a_saved_matrix_comes_back_whole(name, tmp_path):
    matrix, path = TABLES.get(name, RANKED).matrix(hornbeam), tmp_path / "format=what?.buffer"
    matrix.set_info(feature_weights=1 + np.arange(matrix.num_col()))
    matrix.save_binary(path)
    loaded = hornbeam.DMatrix(path)
    assert contents(loaded) == contents(matrix)
    assert model_of(loaded, colsample_bynode=0.5) == model_of(matrix, colsample_bynode=0.5)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": 2}, "from a newer hornbeam"),
        ({"levels": [[2, "object", ["a"]]]}, "do not fit its codes"),
        ({"levels": [[2, "object", ["a", "a", "b"]]]}, "not distinct"),
        ({"levels": [[2, "U500000000", ["a", "b", "c"]]]}, "integers or text"),
        ({"levels": [[0, "int64", [1]]]}, "not categorical"),
        ({"names": ["a"]}, "1 entries for 4 features"),
    ],
)
def test_a_saved_matrix_is_checked_as_it_loads(changes, cause, tmp_path):
    TABLES["frame"].matrix(hornbeam).save_binary(path := tmp_path / "data.npz")
    with np.load(path) as archive:
        arrays = dict(archive)
    description = json.dumps(json.loads(arrays["hornbeam"].tobytes()) | changes)
    np.savez(path, **arrays | {"hornbeam": np.frombuffer(description.encode(), np.uint8)})
    with pytest.raises(XGBoostError, match=cause):
        hornbeam.DMatrix(path)


def test_xgboosts_own_binary_matrix_is_named(tmp_path):
    TABLE.matrix(xgboost).save_binary(tmp_path / "data")
    with pytest.raises(XGBoostError, match="XGBoost's own binary matrix"):
        hornbeam.DMatrix(tmp_path / "data")
