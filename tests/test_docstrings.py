"""Every public name has a full docstring, whose examples run."""

import inspect
import re

import pytest

import hornbeam
from docs import make_stubs
from hornbeam._api.estimators.parameters import OWN_OPTIONS
from tests.docstrings import documented_items, example_failures, gaps

pytestmark = pytest.mark.slow

ITEMS = documented_items()
WITH_EXAMPLES = [path for path, item in ITEMS.items() if ">>> " in (item.__doc__ or "")]


@pytest.mark.parametrize("path", ITEMS)
def test_the_docstring_is_full(path):
    assert list(gaps(path, ITEMS[path])) == []


@pytest.mark.parametrize("path", WITH_EXAMPLES)
def test_the_examples_give_what_they_show(path):
    assert example_failures(path, ITEMS[path]) == ""


def test_the_checks_find_what_is_wrong():
    def vague(rows, weight) -> int:
        """Count.

        Args:
            rows: Some.
            mass: More.

        Examples:
            >>> 1 + 1
            3
        """

    expected = ["Args: weight", "the arguments that it describes: mass", "Returns:"]
    assert list(gaps("vague", vague)) == expected
    assert "Failed example" in example_failures("vague", vague)
    assert list(gaps("Bare", type("Bare", (), {}))) == ["a docstring"]


def test_our_own_options_are_keywords_with_a_description():
    keywords = inspect.signature(hornbeam.XGBClassifier).parameters
    for name in OWN_OPTIONS:
        assert name in keywords
        assert re.search(rf"(?m)^    {name}: \w", hornbeam.XGBClassifier.__doc__)


@pytest.mark.parametrize("module", make_stubs.MODULES, ids=lambda module: module.__name__)
def test_the_editors_stub_is_current(module):
    stored = make_stubs.path_of(module).read_text(encoding="utf-8")
    assert stored == make_stubs.stub(module), "Run `make docs`."
