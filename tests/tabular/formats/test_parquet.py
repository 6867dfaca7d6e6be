import datetime
import decimal
import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hornbeam import read_table
from hornbeam._engine.errors import HornbeamError
from hornbeam._tabular.formats import Dialect, open_table


def save(path, **columns):
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.table(columns), path)
    return path


def read(path, names, missing=None, dialect=None):
    with open_table(path, dialect) as table:
        return table.numbers(table.header.find(names), missing)


def test_every_numeric_type_reads_with_nulls_as_nan(tmp_path):
    columns = {
        "small": pa.array([1, None], pa.uint8()),
        "flag": [True, None],
        "money": [decimal.Decimal("1.00"), None],
        "digits": [" 1 ", "NA"],
        "single": pa.array([1, 0.1], pa.float32()),
    }
    values = read(save(tmp_path / "t.parquet", **columns), list(columns), missing="0.1")
    np.testing.assert_array_equal(values, [[1] * 5, [np.nan] * 5])


def test_names_are_kept_beside_nested_columns_and_in_both_cases(tmp_path):
    path = save(tmp_path / "t.parquet", nest=[{"x": [1], "z": 2}], x=[3], X=[4])
    assert read(path, ["X", "x"]).tolist() == [[4, 3]]


@pytest.mark.parametrize("cell", [datetime.datetime(2024, 1, 2), [1, 2], "red", b"\xff"])
def test_a_column_of_another_type_is_named(tmp_path, cell):
    with pytest.raises(HornbeamError, match="column 'odd'"):
        read(save(tmp_path / "t.parquet", a=[1], odd=[cell]), ["a", "odd"])


def test_a_path_is_neither_a_pattern_nor_a_partition(tmp_path):
    save(tmp_path / "year=2024" / "t1.parquet", a=[1])
    with open_table(save(tmp_path / "year=2024" / "t[1].parquet", a=[2])) as table:
        assert table.header.names == ["a"]
        assert table.numbers([0]).tolist() == [[2]]


def test_a_pandas_index_is_no_feature(tmp_path):
    pd.DataFrame({"a": [1, 2, 3]}, index=[7, 3, 9]).to_parquet(tmp_path / "t.parquet")
    with pytest.warns(UserWarning, match="no name"):
        assert list(read_table(tmp_path / "t.parquet")) == ["a"]


def test_a_compressed_file_is_read(tmp_path):
    packed = tmp_path / "t.parquet.gz"
    packed.write_bytes(gzip.compress(save(tmp_path / "t.parquet", a=[1]).read_bytes()))
    assert read(packed, ["a"]).tolist() == [[1]]


def test_a_flag_for_text_files_is_not_silently_ignored(tmp_path):
    with pytest.warns(UserWarning, match="--sep has no effect"):
        read(save(tmp_path / "t.parquet", a=[1]), ["a"], dialect=Dialect(sep=";"))


@pytest.mark.parametrize("name", ["000000_0", "t.parquet.gzip", "t.parquet.gz"])
def test_a_file_is_known_by_its_content_under_any_name(tmp_path, name):
    assert read_table(save(tmp_path / name, x=[1.5, 2])).x.tolist() == [1.5, 2]


def test_stored_text_with_a_word_among_numbers_is_text(tmp_path):
    path = save(tmp_path / "t.parquet", years=["1", "2", "3", ">20"], cost=["$1", "$2", "$3", None])
    frame = read_table(path)
    assert frame["years"].tolist() == ["1", "2", "3", ">20"]
    assert frame["cost"][:3].tolist() == [1, 2, 3]
