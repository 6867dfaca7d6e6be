import pytest

from benchmarks.accuracy import __main__ as accuracy
from benchmarks.accuracy.tables import Table, tables
from tests.auto.conftest import sales


def test_a_third_of_the_tables_is_set_aside():
    developed, aside = ({table.name for _, table in tables(each)} for each in (False, True))
    assert (len(developed), len(aside), developed & aside) == (16, 8, set())


def test_the_command_prints_ratios_of_losses_and_coverage(capsys, monkeypatch):
    frame, amount = sales(600, 0)
    monkeypatch.setattr(Table, "read", lambda _: frame.assign(price=amount))
    accuracy.main(["Computers", "--threads", "1", "--peers", "LightGBM", "XGBoost"])
    _, losses, _, coverage = capsys.readouterr().out.split("\n\n")
    header, _, row, _, total = (line[2:-2].split(" | ") for line in losses.splitlines())
    found = dict(zip(header, row, strict=True))
    assert found["rows x columns (categorical)"] == "600 x 5 (2)"
    assert float(found["hornbeam / that"]) < 0.9
    assert total[4] == f"**{found['hornbeam / that']}**"
    assert float(coverage.splitlines()[2].split(" | ")[4]) == pytest.approx(90, abs=7)
