"""`hornbeam.read_table`."""

import datetime

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from hornbeam import read_table
from hornbeam._engine import HornbeamError

TABLE = pd.DataFrame(
    {
        "count": [1, 2, 3, 4],
        "size": [1.5, np.nan, 3, -999],
        "town": [None, None, "Ely", "Bath"],
        "day": pd.to_datetime([None, None, "2024-01-31", "2024-02-01"]).as_unit("us"),
    }
)


@pytest.fixture(autouse=True)
def _saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("t.csv", index=False)


def test_numbers_text_and_dates_come_back_typed_from_any_format(tmp_path):
    TABLE.to_parquet("t.parquet")
    (tmp_path / "parts").mkdir()
    TABLE[:2].to_csv("parts/2.csv.gz", index=False)
    TABLE[2:].to_csv("parts/10.csv.gz", index=False)
    for path in (tmp_path / "t.csv", "t.parquet", "parts", "parts/*.gz"):
        assert_frame_equal(read_table(path), TABLE)


def test_columns_are_ignored_marked_missing_or_made_categories():
    frame = read_table("t.csv", category="count", ignore=["town", "day"], missing=-999)
    expected = {"count": pd.Categorical([1, 2, 3, 4]), "size": [1.5, np.nan, 3, np.nan]}
    assert_frame_equal(frame, pd.DataFrame(expected))


def test_a_time_of_day_is_a_timedelta():
    TABLE.assign(day=datetime.time(18)).to_csv("t.csv", index=False)
    assert (read_table("t.csv").day == pd.Timedelta(hours=18)).all()


def test_long_identifiers_keep_their_digits():
    ids = [2**53 + 1, 2**62 + 1, 3, 4]
    TABLE.assign(count=ids).to_csv("t.csv", index=False)
    with pytest.warns(UserWarning, match="'count' .* rounded.*category="):
        read_table("t.csv")
    assert read_table("t.csv", category="count")["count"].tolist() == list(map(str, ids))


def test_a_libsvm_file_gives_labels_and_sparse_columns(tmp_path):
    (tmp_path / "t.svm").write_text("1 qid:a 1:7 0:0\n0 qid:b 1:3\n")
    frame = read_table("t.svm")
    assert (frame.label.tolist(), frame.qid.tolist()) == ([1, 0], ["a", "b"])
    np.testing.assert_array_equal(frame[["f0", "f1"]].sparse.to_dense(), [[0, 7], [np.nan, 3]])


def test_messages_name_keywords_and_not_flags():
    with pytest.warns(UserWarning, match="date_format= has no effect"):
        read_table("t.csv", ignore="day", date_format="%d/%m/%Y")
    TABLE.assign(day="01/02/2024").to_csv("t.csv", index=False)
    with pytest.raises(HornbeamError, match="Pass date_format='%d/%m/%Y' or"):
        read_table("t.csv")


def test_files_in_other_units_are_not_joined():
    for name, cell in (("a", "5%"), ("b", "0.05")):
        TABLE.assign(size=cell).to_csv(f"{name}.tsv", sep="\t", index=False)
    with pytest.raises(HornbeamError, match=r"'size' is in % in some rows.*b\.tsv"):
        read_table("*.tsv")


def test_a_warning_about_many_files_comes_once():
    for name in "abc":
        TABLE.to_csv(f"{name}.tsv", sep="\t", index=False, decimal=",")
    with pytest.warns(UserWarning, match="commas as decimal marks") as caught:
        read_table("*.tsv")
    assert len(caught) == 1
