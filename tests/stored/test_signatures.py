"""Code that was written for any release still runs: the public interface may only grow."""

import pytest

from tests.stored.make_signatures import SNAPSHOT, broken_promises


def test_no_public_name_or_argument_is_removed_or_changed():
    lines = SNAPSHOT.read_text().splitlines()
    assert "hornbeam.Booster.save_raw(self, raw_format='ubj')" in lines
    assert list(broken_promises(lines)) == []


@pytest.mark.parametrize(
    ("promised", "fault"),
    [
        ("eval(self, data, name='eval')", None),
        ("eval(self, data, name, *, iteration=0)", None),
        ("eval(self, data, name='eval', iteration=0, more=1)", "lacks more"),
        ("eval(self, data, iteration=0)", "iteration in another place"),
        ("eval(self, data, name='test')", "name='eval', not 'test'"),
        ("eval(self, data=Ellipsis)", "requires data"),
        ("eval(self)", "requires data"),
        ("eval(self, data, **kwargs)", "lacks **kwargs"),
        ("evaluate(self)", "is gone"),
        ("_notes = ...", "cannot be set"),
    ],
)
def test_additions_pass_and_other_changes_do_not(promised, fault):
    found = list(broken_promises([f"hornbeam.Booster.{promised}"]))
    assert [fault in each for each in found] == [True] * bool(fault)
