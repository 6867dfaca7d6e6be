"""Numbers as spreadsheets write them."""

import numpy as np
import pytest

from hornbeam import read_table
from hornbeam._engine import HornbeamError

pytestmark = pytest.mark.filterwarnings("ignore:.*commas as decimal marks")


@pytest.fixture
def read(tmp_path):
    def read(sep="\t", repeats=1, decimal=None, **columns):
        rows = [
            sep.join(f'"{cell}"' for cell in row) for row in zip(*columns.values(), strict=True)
        ]
        (tmp_path / "t.txt").write_text("\n".join([sep.join(columns), *rows * repeats]), "utf-8")
        return read_table(tmp_path / "t.txt", decimal=decimal)

    return read


@pytest.mark.parametrize(
    "cells",
    [
        ["$1,234.50", "-$7", "$0.00"],
        ["$ 1,234.5", "$-7.00", " $ -   "],
        ["US$1,234.50", "(US$7.00)", "0"],
        ["£1,234.50", "£(7.00)", "£.00"],
        ["1,234.50 USD", "7.00- USD", "0 USD"],
        ["1.234,50\u00a0€", "\u22127,00\u00a0€", "- €"],
        ["R$ 1.234,50", "-R$ 7,00", "R$ 0,00"],
        ["1\u202f234,5 kr", "(7 kr)", "0 kr"],
        ["CHF 1\u2019234.50", "CHF -7", "CHF 0"],
        ["1,234.5%", "-7 %", "0"],
        ["+1 234.5", "7-", "\uff10"],
        ["1.2345E+3", "(7)", "FALSE"],
    ],
    ids=lambda cells: cells[0],
)
def test_each_spelling_gives_the_plain_numbers(read, cells):
    np.testing.assert_array_equal(read(x=[*cells, "n/a"], n="1234").x, [1234.5, -7, 0, np.nan])


@pytest.mark.parametrize("repeats", [1, 600])
@pytest.mark.parametrize(
    ("sep", "cells", "other", "values"),
    [
        ("\t", ["1,250", "950"], ["1.5", "2"], [1250, 950]),
        ("\t", ["1,250", "950"], ["1,5", "2"], [1.25, 950]),
        (";", ["1.250", "950"], ["1,5", "2"], [1250, 950]),
        (";", ["1.250", "950"], ["1.5", "2"], [1.25, 950]),
        (",", ["1.250", "950"], "12", [1.25, 950]),
        (";", ["1.250", "2.500.000"], "12", [1250, 2_500_000]),
        (";", ["$1,250", "$950"], "12", [1250, 950]),
        (",", ["€1,250", "€950"], "12", [1250, 950]),
        (";", ["1.250 €", "950 €"], ["1,5", "2"], [1250, 950]),
        (",", ["$3.459", "$3.509"], "12", [3.459, 3.509]),
        (",", ["₹12,34,567", "₹1,000"], "12", [1_234_567, 1000]),
        (",", [" NA ", "1e3"], "12", [np.nan, 1000]),
    ],
)
def test_other_cells_settle_a_mark_before_three_digits(read, repeats, sep, cells, other, values):
    np.testing.assert_array_equal(read(sep, repeats, x=cells, other=other).x, values * repeats)


@pytest.mark.parametrize("repeats", [1, 600])
@pytest.mark.parametrize(
    ("sep", "cells", "other"),
    [
        (",", ["1,250", "950"], "12"),
        (";", ["1.250", "950"], "12"),
        (";", ["1,250 €", "950 €"], "12"),
        (",", ["1.250 €", "2.500 €"], ["1.5", "2"]),
        (",", ["$1.250", "$950"], "12"),
        (",", ["1.250", "1,250"], ["1.5", "2"]),
    ],
)
def test_a_mark_that_nothing_settles_needs_the_decimal_argument(read, repeats, sep, cells, other):
    with pytest.raises(HornbeamError, match=r"column 'x' holds .* in row 1.*decimal=','"):
        read(sep, repeats, x=cells, other=other)
    first = [read(sep, repeats, mark, x=cells).x[0] for mark in ".,"]
    assert sorted(first) == [1.25, 1250]


@pytest.mark.parametrize("cells", [["$5", "$6", "€7"], ["5%", "6%", "0.07"], ["5%", "6%", "$7"]])
def test_a_column_has_one_unit(read, cells):
    with pytest.raises(HornbeamError, match=r"in row 3\. Other cells are in"):
        read(x=cells)


@pytest.mark.parametrize(
    "cells",
    [["5 kg", "6 kg"], ["PHP-7", "PHP-8"], ["A12", "B7"], ["$", "$$"], ["1.2.3.4", "10.0.0.1"]],
)
def test_codes_and_other_units_stay_text(read, cells):
    assert read(x=cells, n="12").x.tolist() == cells


def test_one_error_lists_every_column_that_cannot_be_read(read):
    doubtful = {f"x{at}": ["1,250", "3,500", "9"] for at in range(30)}
    with pytest.raises(HornbeamError) as error:
        read(**doubtful, day=["01/02/2024"] * 3, age=["1", "2", "old"], fine="123")
    assert all(f"column '{name}'" in str(error.value) for name in [*doubtful, "day", "age"])
    assert "'fine'" not in str(error.value)
    assert str(error.value).count("decimal=','") == 1


def test_a_dash_for_the_cents_is_no_minus_sign(read):
    assert read(x=["€ 5,-", "€ 1.250,--", "€ 12,50", "€ 7,00-"]).x.tolist() == [5, 1250, 12.5, -7]
    assert read(x=["CHF 5.\u2013", "CHF-7.50"]).x.tolist() == [5, -7.5]


def test_round_thousands_beside_smaller_amounts_are_not_taken_for_fractions(read):
    amounts = ["1.250", "2.500", "980", "12.000"]
    with pytest.raises(HornbeamError, match=r"'1\.250' in row 1 .* decimal mark"):
        read(x=amounts, n="1234")
    assert read(x=amounts, n="1234", decimal=",").x.tolist() == [1250, 2500, 980, 12000]
    assert read(x=["1.250", "980.000"], n="12").x.tolist() == [1.25, 980]
    assert read(x=["1.253", "980"], n="12").x.tolist() == [1.253, 980]


def test_true_and_false_beside_a_third_answer_are_categories(read):
    answers = ["True", "False", "True", "Unknown"]
    assert read(x=answers, n="1234").x.tolist() == answers
