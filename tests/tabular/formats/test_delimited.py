import bz2
import gzip
import lzma
import os
import threading
import zipfile

import duckdb
import numpy as np
import pandas as pd
import pytest

from hornbeam import read_table
from hornbeam._engine.errors import HornbeamError
from hornbeam._tabular.formats import ColumnType, Dialect, open_table

CLEAN = "a,b,y\n1.5,-2,yes\n,4.25,no\n5,6,yes\n"
VALUES = [[1.5, -2], [np.nan, 4.25], [5, 6]]
LABELS = ["yes", "no", "yes"]


@pytest.fixture
def save(tmp_path):
    def save(content, name="t.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def read(path, names=("a", "b"), missing=None, **dialect):
    with open_table(path, Dialect(**dialect)) as table:
        return table.numbers(table.header.find(names), missing)


def assert_reads_clean(path, **dialect):
    frame = read_table(path, **dialect).rename(columns=str.lower)
    assert sorted(frame) == ["a", "b", "y"]
    np.testing.assert_array_equal(frame[["a", "b"]], VALUES)
    assert frame.y.tolist() == LABELS


SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "blank lines": CLEAN.replace("no\n", "no\n\n   \n") + "\n\n",
    "padded": CLEAN.replace(",", " ,\u00a0"),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "capitals": CLEAN.replace("a,b,y", "A,B,Y"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "reordered": "y,b,a\nyes,-2,1.5\nno,4.25,\nyes,6,5\n",
    "minus sign": CLEAN.replace("-", "\u2212"),
    **{
        marker: CLEAN.replace("\n,", f"\n{marker},") for marker in ["NA", "#N/A", "n/a", "nan", "?"]
    },
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_as_people_save_it_reads_as_the_clean_one(save, form):
    assert_reads_clean(save(SAVED_AS[form]))


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        ("Survey\n\n" + CLEAN, "skipped 2 line"),
        ("Survey,,\n,,\n" + CLEAN, "skipped 2 line"),
        ('# By: "Ann", Bo\n# On: Monday\n' + CLEAN, "skipped 2 line"),
        ('"Survey\nof May",,\n' + CLEAN, "skipped 2 line"),
        ("sep=;\n" + CLEAN.replace(",", ";"), "skipped 1 line"),
        ('"Big" survey\n' + CLEAN.replace(",", "\t"), "skipped 1 line"),
        (CLEAN + ",,\n , ,\n", "skipped 2 empty row"),
        (CLEAN.replace(",", "\t") + "\t\t\n", "skipped 1 empty row"),
        (CLEAN.replace(",", ";").replace(".", ","), "commas as decimal marks"),
        (",a,b,y\n0,1.5,-2,yes\n1,,4.25,no\n2,5,6,yes\n", "column 1, which has no name"),
    ],
)
def test_what_is_skipped_or_inferred_is_reported(save, content, notice):
    with pytest.warns(UserWarning, match=notice):
        assert_reads_clean(save(content))


@pytest.mark.parametrize(
    ("content", "flag", "dialect"),
    [
        ("Survey,of,May\n,,\n" + CLEAN, "--skip", {"skip": 2}),
        (CLEAN.replace(",", "~"), "--sep", {"sep": "~"}),
        (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
        (("Année\n" + CLEAN).encode("cp1252"), "--encoding", {"encoding": "cp1252", "skip": 1}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*empty row")
def test_the_flag_that_an_error_names_settles_it(save, content, flag, dialect):
    with pytest.raises(HornbeamError, match=flag):
        read(save(content))
    assert_reads_clean(save(content), **dialect)


def test_a_comma_that_may_mark_thousands_is_never_guessed(save):
    path = save("a;b\n1,250;2\n3,500;4\n")
    with pytest.raises(HornbeamError, match=r"'a'.*'1,250' in row 1.*--decimal ','"):
        read(path)
    assert read(path, decimal=",").tolist() == [[1.25, 2], [3.5, 4]]


def test_a_point_among_decimal_commas_groups_thousands_or_is_refused(save):
    assert read(save("a;b\n1,5;2\n1.250;4\n"), decimal=",").tolist() == [[1.5, 2], [1250, 4]]
    with pytest.raises(HornbeamError, match=r"'1\.25' in row 2"):
        read(save("a;b\n1,5;2\n1.25;4\n"), decimal=",")


def test_one_comma_among_decimal_points_is_the_cell_named(save):
    with pytest.raises(HornbeamError, match="'2,5' in row 2"):
        read(save("a;b\n1.5;2\n2,5;4\n3.5;1\n"))


@pytest.mark.parametrize("cell", ["12 50", "about 3", "#DIV/0!", "2024_01", "(3", "inf", "1e+39"])
def test_a_stray_cell_is_named_with_its_column_and_row(save, cell):
    with pytest.raises(HornbeamError, match=r"column 'b' .* in row 3") as error:
        read(save(f"a,b\n1,2\n3,4\n5,{cell}\n"))
    assert cell in str(error.value)


def test_every_text_and_date_column_is_named_at_once(save):
    with pytest.raises(HornbeamError, match=r"column 'a'.*; column 'b'.*text or dates"):
        read(save("a,b\n2024-01-02,red\n2024-01-03,blue\n"))


@pytest.mark.parametrize("line", ["1,2", "1,2,3,4"])
@pytest.mark.parametrize("above", [0, 5, 50])
def test_a_ragged_row_is_named_and_never_skipped(save, line, above):
    content = "a,b,y\n" + "1,2,3\n" * above + line + "\n" + "1,2,3\n" * (50 - above)
    with pytest.raises(HornbeamError, match=f"line {above + 2} has . cell.*header has 3"):
        read(save(content))


def test_an_unclosed_quote_swallows_no_rows(save):
    with pytest.raises(HornbeamError, match="in line 2, a cell opens with a quotation mark"):
        read(save('a,b,y\n1,2,"no\n3,4,yes\n5,6,no\n'))


def test_apostrophes_are_not_quotes(save):
    assert read(save("y,a,b\n'80s,1,2\nrockin',3,4\n")).tolist() == [[1, 2], [3, 4]]


def test_true_and_false_are_numbers(save):
    assert read(save("a,b\nTrue,FALSE\nfalse,1\n")).tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("cell", "missing"), [("-999.0", "-999"), ("Not_given", "not_given"), ("inf", "inf")]
)
def test_the_users_missing_value_becomes_nan(save, cell, missing):
    values = read(save(f"a,b\n1,{cell}\n3,4\n"), missing=missing)
    np.testing.assert_array_equal(values, [[1, np.nan], [3, 4]])


def test_labels_that_are_mostly_numbers_become_text_only_on_request(save):
    with open_table(save("a,y\n1,1\n2,2\n3,3+\n")) as table:
        with pytest.raises(HornbeamError, match=r"'3\+' in row 3"):
            table.read([(1, ColumnType("target"))])
        assert table.read([(1, ColumnType("class"))])[0].strings().tolist() == ["1", "2", "3+"]


def test_names_that_differ_in_case_only_stay_apart(save):
    assert read(save("x,X\n1,2\n"), ["X", "x"]).tolist() == [[2, 1]]
    with pytest.raises(HornbeamError, match="both 'X' and 'x'"):
        read(save("x,y\n1,2\n"), ["X", "x"])


def test_a_repeated_name_is_refused_only_where_it_is_needed(save):
    path = save("a,b,b\n1,2,3\n")
    assert read(path, ["a"]).tolist() == [[1]]
    with pytest.raises(HornbeamError, match="2 columns named 'b'"):
        read(path)


def test_a_misspelt_name_gets_a_suggestion(save):
    with pytest.raises(HornbeamError, match=r"no column 'incme'\. Did you mean 'income'"):
        read(save("age,income\n1,2\n"), ["age", "incme"])


def test_names_and_markers_with_sql_in_them_stay_text(save):
    path = save('"x""); DROP VIEW cells; --",it\'s\n1,o\'k\n', "it's [1] *.csv")
    values = read(path, ['x"); DROP VIEW cells; --', "it's"], missing="o'k")
    np.testing.assert_array_equal(values, [[1, np.nan]])


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_compressed_files_are_read_and_damaged_ones_refused(save, suffix, module):
    packed = module.compress(CLEAN.encode())
    assert_reads_clean(save(packed, f"t.csv.{suffix}"))
    for damaged in (packed[:-12], CLEAN.encode()):
        with pytest.raises(HornbeamError, match="damaged"):
            read(save(damaged, f"t.csv.{suffix}"))


def test_zstd_files_are_read(tmp_path):
    duckdb.connect().execute(
        "COPY (FROM (VALUES (1.5, -2, 'yes'), (NULL, 4.25, 'no'), (5, 6, 'yes')) t(a, b, y)) "
        f"TO '{tmp_path}/t' (format csv, compression zstd, force_quote *)"
    )
    assert_reads_clean((tmp_path / "t").rename(tmp_path / "t[1].csv.zst"))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_whole(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[CLEAN], daemon=True).start()
    assert_reads_clean(pipe)


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("", "t.csv", "is empty"),
        ("\n \n", "t.csv", "is empty"),
        ("a,b\n", "t.csv", "no rows"),
        ("PK", "t.xlsx", r"\.xlsx is not a format"),
        (CLEAN, "t.parquet", "cannot read .*damaged, cut short"),
    ],
)
def test_a_file_with_no_table_is_refused(save, content, name, cause):
    with pytest.raises(HornbeamError, match=cause):
        read(save(content, name))


@pytest.mark.parametrize(
    "dialect", [{"sep": ";;"}, {"decimal": "x"}, {"skip": -1}, {"encoding": "klingon"}]
)
def test_a_bad_dialect_names_its_flag(save, dialect):
    with pytest.raises(HornbeamError, match=f"--{next(iter(dialect))}"):
        read(save(CLEAN), **dialect)


def test_a_zip_of_one_table_is_read_and_any_other_is_refused(save):
    path = save(b"not a zip", "training.zip")
    with pytest.raises(HornbeamError, match=r"not a \.zip file"):
        read(path)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/training.csv", CLEAN)
        archive.writestr("__MACOSX/._training.csv", b"\0")
    assert_reads_clean(path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("test.csv", CLEAN)
    with pytest.raises(HornbeamError, match="holds 2 files"):
        read(path)


def test_a_totals_row_is_pointed_out_but_a_chance_sum_is_not(save):
    with pytest.warns(UserWarning, match="sum of the others"):
        read_table(save("id,a,b\n" + "x,1.5,-2\n" * 5 + "Total,7.5,\n"))
    assert len(read_table(save("a,b\n1,0\n" + "0,0\n" * 5 + "1,0\n"))) == 7


def test_an_accent_is_the_same_text_however_it_is_encoded(save):
    with open_table(save("a,y\n1,tr\u00e8s\n2,tre\u0300s\n")) as table:
        assert table.text(1).tolist() == ["tr\u00e8s"] * 2


def test_missing_is_suggested_only_while_it_is_free(save):
    with pytest.raises(HornbeamError, match="empty it"):
        read(save("a,b\n1,2\n3,4\n5,none\n"), missing="-999")


@pytest.mark.parametrize(
    "texts",
    [
        ['"big" end', "plain", '"quoted"'],
        ['5" pipe', "plain", '3" and 4"'],
        ['"opens', "plain", 'closes"'],
        ['"', "plain", "plain"],
    ],
)
def test_bare_quotation_marks_in_a_tsv_file_are_text(save, texts):
    rows = [f"{at}\t{text}\t{text}\n" for at, text in enumerate(["plain"] * 300 + texts)]
    for lines in (rows, rows[300:]):
        frame = read_table(save("n\tpart\tlast\n" + "".join(lines), "t.tsv"))
        assert len(frame) == len(lines)
        assert frame.part.tolist()[-3:] == frame["last"].tolist()[-3:] == texts


@pytest.mark.parametrize("sep", "\t,;")
@pytest.mark.parametrize("texts", [['"big" end', "a"], ["two\nlines", 'a\t"tab"'], ["a,b", "c;d"]])
def test_cells_that_a_spreadsheet_has_quoted_are_unquoted(tmp_path, sep, texts):
    frame = pd.DataFrame({"n": [1, 2], "the\npart": texts})
    frame.to_csv(tmp_path / "t.txt", sep=sep, index=False)
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.txt"), frame)


@pytest.mark.parametrize(
    "content",
    [
        "2.4,2.4,1\n1.5,3.5,0\n",
        "1,2,3\n",
        "39,State-gov,77516\n50,Private,83311\n",
        "2024-01-02,$5,NA\n2024-01-03,$6,3\n",
        "p,x,s\ne,x,y\np,b,s\n",
    ],
)
def test_a_file_with_no_header_is_told_so(save, content):
    for reader in (read, read_table):
        with pytest.raises(HornbeamError, match="no header"):
            reader(save(content))


@pytest.mark.parametrize(
    "header", ["0,1,2,3,4", "name,2019,2020,2021,2023", "kind,400,410,420,430", "name,7,3,1,size"]
)
def test_numbers_may_be_names(save, header):
    assert ",".join(read_table(save(f"{header}\nx,1,2,3,4\nz,5,6,7,8\n"))) == header


def test_skip_says_that_numbers_are_the_header(save):
    assert read_table(save("7,3\n1,2\n"), skip=0).to_dict("list") == {"7": [1], "3": [2]}


def test_a_quotation_mark_may_follow_a_backslash_as_spark_writes_it(save):
    frame = read_table(save('item,n\n"TV, 32\\" wide",1\nC:\\new,2\n"a \\\\ \\"b\\"",3\n'))
    assert frame["item"].tolist() == ['TV, 32" wide', "C:\\new", 'a \\ "b"']
    assert read_table(save('item,n\n"C:\\",1\n"x""y",2\n'))["item"].tolist() == ["C:\\", 'x"y']


def test_sparks_tsv_is_not_taken_for_one_with_bare_quotation_marks(save):
    frame = read_table(save('item\tn\n"TV 32\\" wide"\t1\nradio\t2\n', "t.tsv"))
    assert frame["item"].tolist() == ['TV 32" wide', "radio"]


def test_the_row_names_of_r_are_named_as_the_cause(save):
    with pytest.raises(HornbeamError, match=r"row\.names=FALSE"):
        read_table(save('"a"\t"b"\n"1"\t1.5\t2\n"2"\t2.5\t3\n'))


def test_a_first_column_named_like_parquets_mark_is_still_text(save):
    assert list(read_table(save("PAR1,PAR2\n1,2\n", "t"))) == ["PAR1", "PAR2"]
