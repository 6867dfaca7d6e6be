"""A table in several files, or in chunks, gives what one file of the same rows gives."""

import os
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hornbeam as hb

pytestmark = pytest.mark.usefixtures("run")  # For its empty folder.

RANDOM = np.random.default_rng(0)
SALES = pd.DataFrame({"x": RANDOM.normal(size=120).round(2), "year": [2023, 2024] * 60})
SALES["town"] = RANDOM.choice(["Ely", "St. John's/East", "a=b"], 120)
SALES["y"] = SALES["x"] + SALES["town"].str.len() + SALES["year"] % 2


def save(*parts, folder="d"):
    Path(folder).mkdir()
    for number, part in enumerate(parts):
        Path(folder, f"{number}.csv").write_text(part)
    return folder


@pytest.mark.parametrize("data", ["hive", "hive/**/*.parquet"])
@pytest.mark.parametrize("flags", ["", "--memory-limit 1MB"])
def test_the_keys_of_partitions_are_columns(run, data, flags):
    SALES.to_parquet("hive", partition_cols=["year", "town"], index=False)
    rows = SALES.sort_values(["year", "town"], kind="stable")
    rows.to_csv("t.csv", index=False)
    trained = run(f"train {data} --target y --model parts.json --rounds 3 {flags}")
    assert "with --ignore: 'year', 'town'." in trained.err
    run("train t.csv --target y --model whole.json --rounds 3")
    assert run(f"predict parts.json {data}").out == run("predict whole.json t.csv").out
    kept = run("predict whole.json hive/year=2024 --keep town --keep year").table
    assert kept[["year", "town"]].equals(rows[["year", "town"]][60:].reset_index(drop=True))


def test_a_partition_key_may_be_the_target_left_out_or_null(run):
    table = SALES.assign(town=SALES["town"].where(SALES["town"] != "Ely"))
    table.to_parquet("hive", partition_cols=["year", "town"], index=False)
    assert hb.read_table("hive")["town"].isna().sum() == table["town"].isna().sum()
    run("train hive --target year --ignore town --model m.json --rounds 3")
    assert hb.load("m.json").feature_names_in_.tolist() == ["x", "y"]
    assert run("evaluate m.json hive --ignore town --json").json["rows"] == 120


def test_an_empty_file_beside_the_partitions_does_not_hide_their_keys():
    SALES.to_parquet("hive", partition_cols=["year"], index=False)
    Path("hive/_SUCCESS").touch()
    with pytest.warns(UserWarning, match="_SUCCESS"):
        assert "year" in hb.read_table("hive/**/*")


def test_a_key_that_all_files_share_or_that_tells_samples_apart_is_no_feature(run):
    for kind in ("signal", "background"):
        Path(f"kind={kind}").mkdir()
        for part in "ab":
            SALES[["x"]].to_csv(f"kind={kind}/{part}.csv", index=False)
    assert list(hb.read_table("kind=signal")) == ["x"]
    run("train --signal kind=signal --background kind=background --model m.json --rounds 1")
    assert hb.load("m.json").feature_names_in_.tolist() == ["x"]


def test_parts_with_no_rows_add_nothing(run, refusal):
    save("", "x,y\n", "x,y\n1,2.5\n3,4.5\n")
    SALES[["x", "y"]][:0].to_parquet("d/3.parquet")
    with pytest.warns(UserWarning, match="3 file.s. with no rows: 'd/0.csv', 'd/1.csv', 'd/3.par"):
        assert hb.read_table("d").to_dict("list") == {"x": [1, 3], "y": [2.5, 4.5]}
    run("train d --target y --model m.json --rounds 1")
    assert len(run("predict m.json d").table) == 2
    assert "has no rows" in refusal("predict m.json", save("x,y\n", "x,y\n", folder="none"))
    assert "no header" in refusal("predict m.json", save("3,4\n", "x,y\n1,2\n", folder="bare"))


def test_classes_keep_their_spelling_in_a_file_that_has_only_numbers(run):
    save("x,y\n1,01\n2,True\n", "x,y\n3,other\n4,01\n5,True\n")
    run("train d --target y --model m.json --rounds 1 -p objective=multi:softprob")
    assert hb.load("m.json").classes_.tolist() == ["01", "True", "other"]


def test_files_may_have_their_columns_in_any_order():
    frame = hb.read_table(save("x,town\n1,Ely\n", "town,x\nYork,2\n"))
    assert frame.to_dict("list") == {"x": [1, 2], "town": ["Ely", "York"]}
    with pytest.raises(ValueError, match="Only some have 'id'"):
        hb.read_table(save("x\n1\n", "x,id\n2,3\n", folder="other"))


@pytest.mark.parametrize(("proof", "first"), [("15/03", "2024-03-01"), ("03/15", "2024-01-03")])
def test_any_file_shows_whether_the_day_is_first(proof, first):
    folder = save("day,n\n01/03/2024,1\n", f"day,n\n{proof}/2024,2\n")
    assert hb.read_table(folder)["day"].tolist() == [
        pd.Timestamp(first),
        pd.Timestamp("2024-03-15"),
    ]


@pytest.mark.parametrize("others", [["02/03/2024"], ["15/03/2024", "03/15/2024", "16/03/2024"]])
def test_an_order_that_no_file_shows_or_on_which_they_differ_is_not_guessed(others):
    folder = save(*(f"day,n\n{day},1\n" for day in ["01/03/2024", *others]))
    with pytest.raises(ValueError, match=r"day or the month is first|leave that open"):
        hb.read_table(folder)


@pytest.mark.filterwarnings("ignore:.*commas as decimal marks")
def test_any_file_shows_what_groups_the_thousands():
    assert hb.read_table(save("x\tn\n1.251\t1\n", "x\tn\n1.250,5\t2\n"))["x"].tolist() == [
        1251,
        1250.5,
    ]
    folder = save('x,n\n"1,251",1\n', 'x,n\n"1,250.5",2\n', folder="us")
    assert hb.read_table(folder)["x"].tolist() == [1251, 1250.5]
    with pytest.raises(ValueError, match=r"'1\.251'.* decimal mark"):  # Commas suggest a point.
        hb.read_table(save("x,n\n1.251,1\n", 'x,n\n"1.250,5",2\n', folder="mixed"))


def test_a_day_that_equals_its_month_shows_no_order(run, refusal):
    days = [f"day,y\n03/{day:02}/2024,{day}.5\n" for day in (1, 3, 13)]
    assert hb.read_table(save(*days))["day"].dt.day.tolist() == [1, 3, 13]
    with pytest.raises(ValueError, match="whether the day or the month is first"):
        hb.read_table(save(*days[:2], folder="open"))
    Path("t.csv").write_text("day,y\n01/01/2023,1.5\n01/01/2024,2.5\n")
    run("train t.csv --target y --model m.json --rounds 1")
    assert "whether the day or the month is first" in refusal("predict m.json d/0.csv")


@pytest.mark.filterwarnings("ignore:.*commas as decimal marks")
@pytest.mark.parametrize("sep", "\t;")
@pytest.mark.parametrize(
    ("proof", "cell", "value"),
    [("3,75", "1.250", 1250), ("3,75", "2.000", 2000), ("3,75%", "1,250%", 1.25)],
)
def test_a_fraction_in_one_file_shows_the_mark_of_all(sep, proof, cell, value):
    folder = save(*(f"x{sep}n\n{each}{sep}1\n" for each in (cell, proof)))
    assert hb.read_table(folder)["x"].tolist() == [value, 3.75]


@pytest.mark.parametrize("command", ["predict m.json d --out s.csv", "evaluate m.json d"])
@pytest.mark.parametrize(
    ("trained", "cells", "flag"),
    [
        ("15/03/2024", ["03/01/2024", "03/15/2024"], "--date-format '%m/%d/%Y'"),
        ("1.5", ["1.251", "3,75"], "--decimal ','"),
    ],
)
def test_scoring_stops_if_a_later_file_belies_how_one_was_read(
    run, refusal, command, trained, cells, flag
):
    Path("t.csv").write_text(f"x,y\n{trained},1.5\n{trained},2.5\n")
    run("train t.csv --target y --model m.json --rounds 1")
    save(*(f"x\ty\n{cell}\t{at}\n" for at, cell in enumerate(cells)))
    assert f"column 'x' show {flag}" in refusal(command)
    assert not Path("s.csv").exists()
    run(f"{command} {flag}".replace("'", ""))


def test_a_column_whose_mark_is_not_its_files_is_not_guessed_in_a_chunk(refusal):
    amounts = [f"{each:,}".replace(",", ".") for each in range(1001, 1_100_000, 2000)]
    pd.DataFrame({"x": amounts, "y": 0.5}).to_csv("t.tsv", sep="\t", index=False)
    assert hb.read_table("t.tsv")["x"][0] == 1001
    assert "--decimal" in refusal("train t.tsv --target y --model m.json --memory-limit 100KB")


def test_a_pipe_is_not_opened_a_second_time(refusal):
    os.mkfifo("pipe")
    text = "town,y\n" + ",1\n,2\n" * 200 + "Ely,3\n"
    writer = threading.Thread(target=Path("pipe").write_text, args=[text])
    writer.start()
    assert "is a pipe" in refusal("train pipe --target y --model m.json --memory-limit 100KB")
    writer.join()


def test_a_late_chunk_settles_the_early_ones(run):
    amounts = np.append(np.arange(1001, 400_000, 1000), np.arange(1, 30) * 1_000_000)
    days = pd.Timestamp("2024-03-01") + pd.to_timedelta(np.arange(len(amounts)) // 25, "D")
    table = pd.DataFrame({"x": [f"{x:,}".replace(",", ".") for x in amounts], "day": days})
    table["y"] = np.log(amounts) + days.day
    table.assign(y=table["y"].astype(int)).to_csv(
        "t.tsv", sep="\t", index=False, date_format="%d/%m/%Y"
    )
    run("train t.tsv --target y --model whole.json --rounds 3")
    run("train t.tsv --target y --model chunks.json --rounds 3 --memory-limit 100KB")
    assert Path("chunks.json").read_bytes() == Path("whole.json").read_bytes()
    assert (
        run("predict whole.json t.tsv --memory-limit 100KB").out
        == run("predict whole.json t.tsv").out
    )
