import gzip

import numpy as np
import pytest

from hornbeam._engine.errors import HornbeamError
from hornbeam._tabular.formats import SparseTable, Table, open_table

CONTENT = "# a comment\n-1\n+1 1:0.5 3:0\r\n\n-1 2:-999\n"


def read(path, content):
    path.write_bytes(gzip.compress(content.encode()) if path.suffix == ".gz" else content.encode())
    with open_table(path) as table:
        return table


@pytest.mark.parametrize("name", ["t.libsvm", "t.txt.gz", "a9a"])
def test_indices_are_taken_as_written_and_stored_zeros_stay(tmp_path, name):
    table = read(tmp_path / name, CONTENT)
    assert isinstance(table, SparseTable)
    matrix = table.numbers(missing="-999")
    assert table.labels.tolist() == [-1, 1, -1]
    assert matrix.shape == (3, 4)
    assert matrix.indices.tolist() == [1, 3, 2]
    np.testing.assert_array_equal(matrix.data, [0.5, 0, np.nan])


@pytest.mark.parametrize(("width", "indices"), [(9, [1, 3, 2]), (3, [1, 2])])
def test_the_width_is_the_callers(tmp_path, width, indices):
    matrix = read(tmp_path / "t.svm", CONTENT).numbers(width=width)
    assert matrix.shape == (3, width)
    assert matrix.indices.tolist() == indices


@pytest.mark.parametrize(
    "line", ["1 2:abc", "yes 1:1", "1 3:1 2:1 3:2", "1 1:2:3 4", "1 99999999999:1", "1 2"]
)
def test_a_bad_line_is_named(tmp_path, line):
    with pytest.raises(HornbeamError, match="line 1,501"):
        read(tmp_path / "t.svm", "0 1:1\n" * 1500 + line + "\n0 1:1\n")


def test_an_infinite_value_is_named(tmp_path):
    with pytest.raises(HornbeamError, match=r"feature 4 .* inf in row 2"):
        read(tmp_path / "t.svm", "0 1:1\n1 4:inf\n").numbers()


def test_a_table_of_times_is_not_taken_for_libsvm(tmp_path):
    assert isinstance(read(tmp_path / "t.txt", "id\ttime\n1\t12:30\n2\t13:45\n"), Table)


def test_indices_may_come_in_any_order(tmp_path):
    table = read(tmp_path / "t.svm", "1:2 qid:a 2:7 0:5\n0:3 qid:a 3:1 2:4\n")
    assert table.matrix.indices.tolist() == [0, 2, 2, 3]
    assert table.matrix.data.tolist() == [5, 7, 4, 1]
    assert (table.weights.tolist(), table.queries) == ([2, 3], ["a", "a"])
