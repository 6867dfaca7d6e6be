import numpy as np
import pandas as pd
import pytest
import uproot

import hornbeam

BIG = 2**63 + 2
ROWS = {
    "row": [0, 1, 2, 3],
    "event": np.array([BIG, BIG + 1, 2**53 + 1, 4], np.uint64),
    "x": [1.5, -2.5, np.nan, 0.0],
    "n": [0, 1, 2, -3],
    "kind": ["a", "b", "a", "it's"],
    "two words": [1, 0, 1, 0],
    "sold": ["31/05/2024 23:59", "01/06/2024 00:00", "", "01/06/2024 12:30"],
    "opened": ["08:00", "09:00", "10:30", ""],
    "never": [""] * 4,
}
JETS = [[], [40.0], [50.0, 35.0], [20.0, 10.0]]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cuts")
    pd.DataFrame(ROWS).to_csv(folder / "t.csv", index=False)
    pd.DataFrame(ROWS | {"Jet_pt": JETS}).to_parquet(folder / "t.parquet")
    with uproot.recreate(folder / "t.root") as file:
        file["Events"] = ROWS | {"Jet_pt": JETS}
    return folder


def passing(path, cut):
    return hornbeam.read_table(path, feature="row", cut=cut).row.tolist()


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.root"])
@pytest.mark.parametrize(
    ("cut", "rows"),
    [
        ("event % 2 == 1", [1, 2]),
        (f"event == {BIG + 1} || event == {2**53}", [1]),
        ("kind == 'a' && `two words`", [0, 2]),
        ('"it\'s" != kind && !(x > 0)', [1]),
        ("sold >= '2024-06-01'", [1, 3]),
        ("!('2024-06-01T14:00+02:00' < sold)", [0, 1]),
        ("sold == '2024-06-01' || never != '2024-06-01' || kind == '2024-06-01'", [1]),
        ("opened > '08:00'", [1, 2]),
    ],
)
def test_each_format_gives_the_same_rows(files, name, cut, rows):
    assert passing(files / name, cut) == rows


@pytest.mark.parametrize(
    ("cut", "rows"),
    [
        ("n == 0 || n == 1 && x > 0", [0]),
        ("(n == 0 || n == 1) && x < 0", [1]),
        ("!n == 1", [0]),
        ("1 + 2 * n >= 3", [1, 2]),
        ("n - 1 - 1 == 0", [2]),
        ("n / 2 == .5", [1]),
        ("-n > 2", [3]),
        ("n % 2 == -1", [3]),
        ("!(4 % n)", [1, 2]),
        ("n & 0x2", [2]),
        ("(n > 0) & (x < 0) | (n == 0)", [0, 1]),
        ("abs(x) > 2 || TMath::Abs(n) == 3", [1, 3]),
        ("sqrt(pow(x, 2)) < 2e0 && max(n, -1) < min(0, 1)", [3]),
        ("!(log(x) > 5)", [0, 3]),
        ("true", [0, 1, 2, 3]),
        ("Jet_pt[1] > 30", [2]),
        ("!(Jet_pt[ 1 ] > 30)", [3]),
        ("n < 2 || Jet_pt[1] > 30", [0, 1, 2, 3]),
        ("!(n > 0 && Jet_pt[1] > 30)", [0, 3]),
    ],
)
def test_operators_follow_cpp_and_unknown_values_fail(files, cut, rows):
    assert passing(files / "t.root", cut) == rows


@pytest.mark.parametrize(
    ("cut", "message"),
    [
        ("", "ends too soon"),
        ("(n > 1", "ends too soon"),
        ("n = 1", "Compare with =="),
        ("n > 1 and x > 1", "Write &&"),
        ("x ** 2 > 1", r"pow\(x, y\)"),
        ("0 < x < 1", "chains comparisons"),
        ("Jet_pt[-1] > 1", "An index is a whole number"),
        ("Jet_pt > 1", "has the type list"),
        ("x[0] > 1", "holds no lists"),
        ("Jet_eta[0] > 1", r"no column 'Jet_eta\[0\]'"),
        ("x & 1", "bits of integers"),
        ("kind > 1", "column 'kind' holds 'a'.*In the cut"),
        ("sold > 2024-06-01", 'a date goes in quotes, as "2024-06-01"'),
        ("sold > '01/06/2024'", "unless it is a date such as"),
        ("sold > '2024-06-31'", "no valid date"),
        ("sold == '12:30'", "does not hold times of day"),
        ("kind > '2024-06-01'", "does not hold dates"),
        ("'a' < kind", "can only be compared"),
        ("abs(x, n)", "takes 1 argument"),
        ("n > 5", "no rows that pass the cut"),
        ("open('made', 'w')", "knows no function 'open'"),
        ("(" * 2000 + "n" + ")" * 2000, "nested too deeply"),
    ],
    ids=lambda each: each[:20],
)
def test_a_cut_that_cannot_be_applied_is_refused(files, cut, message):
    with pytest.raises(ValueError, match=message):
        passing(files / "t.root", cut)


def test_cells_of_rows_that_fail_are_not_checked_but_rows_keep_their_numbers(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("n,ratio\n0,inf\n1,2.5\n2,3\n3,1e99\n")
    assert hornbeam.read_table(path, cut="n == 1 || n == 2").ratio.tolist() == [2.5, 3]
    with pytest.raises(ValueError, match="in row 4"):
        hornbeam.read_table(path, cut="n > 0")


def test_parquets_own_timestamps_are_compared_with_a_date(tmp_path):
    sold = pd.to_datetime(ROWS["sold"], dayfirst=True)
    pd.DataFrame({"row": ROWS["row"], "sold": sold}).to_parquet(tmp_path / "t.parquet")
    assert passing(tmp_path / "t.parquet", "sold <= '2024-06-01'") == [0, 1]
