"""The README, the docs and the examples: their code runs, and their links lead somewhere."""

import pickle
import pkgutil
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import xgboost

import hornbeam
from docs import make_parameters
from hornbeam import higgs

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
MANUAL = sorted(page for page in ROOT.glob("docs/*.md") if page.name != "index.md")
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *MANUAL]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)

# Each example ends by printing a figure, which must lie in this range.
RANGES = {
    "classification": (0.9, 1),
    "explanations": (0, 0.01),
    "exposure": (0.97, 1.06),
    "focal_loss": (0.85, 1),
    "quantiles": (0.75, 0.85),
    "ranking": (0.8, 1),
    "survival": (0, 0.1),
}


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.stem)


def code(page, language):
    blocks = FENCED.findall(page.read_text(encoding="utf-8"))
    return "".join(block for kind, block in blocks if kind == language)


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


@pytest.fixture
def python(tmp_path):
    """Run Python in a new process and an empty folder, as a reader would. Warnings are errors."""

    def python(*arguments):
        command = [sys.executable, "-W", "error", *arguments]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return python


@each(sorted(ROOT.glob("examples/*.py")))
def test_the_example_does_its_job(path, python):
    low, high = RANGES[path.stem]
    assert low <= float(python(path).split()[-1]) <= high


# The walk-through needs its commands' files, so cli/test_physics_page.py runs it.
# spark/test_spark_ml.py runs Spark's page on the cluster that it has started.
@each([page for page in MANUAL if code(page, "python") and page.stem not in ("physics", "spark")])
def test_the_pages_python_runs(path, python, tmp_path):
    """A page's blocks are one script, or else one session whose output is checked."""
    source = code(path, "python")
    if "old.pkl" in source:
        model = xgboost.XGBRegressor(n_estimators=1).fit([[0], [1]], [0, 1])
        (tmp_path / "old.pkl").write_bytes(pickle.dumps(model))
    python(*(("-m", "doctest", path) if source.startswith(">>>") else ("-c", source)))


def test_the_readme_scores_a_table(python, tmp_path):
    assert "logloss" in python("-c", code(ROOT / "README.md", "python"))
    for command in re.findall(r"(?m)^hornbeam .*", code(ROOT / "README.md", "sh")):
        python("-m", *shlex.split(command, comments=True))
    loans, scores = ((tmp_path / name).read_text() for name in ("new.csv", "scores.csv"))
    assert scores.count("\n") == loans.count("\n")


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each(PAGES)
def test_relative_links_resolve(path):
    def resolves(link):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(path))
    assert [link for link in links if not resolves(link)] == []


def test_the_readme_lists_every_page():
    readme = prose(ROOT / "README.md")
    assert [page.name for page in MANUAL if f"(docs/{page.name})" not in readme] == []


def test_the_api_reference_lists_every_public_name():
    listed = re.findall(r"(?m)^   (\w+)$", (ROOT / "docs" / "api.rst").read_text(encoding="utf-8"))
    modules = {each.name for each in pkgutil.iter_modules(hornbeam.__path__)}
    public = {name for name in modules if not name.startswith("_")} | set(hornbeam.__all__)
    assert public - set(listed) == {"auto", "config", "plotting"}  # All in them is at the top too.


def test_the_parameter_reference_is_current():
    page = make_parameters.PAGE.read_text(encoding="utf-8")
    assert page == make_parameters.page(), "Run `make docs`."


def test_the_higgs_page_has_every_public_name():
    page = prose(ROOT / "docs" / "higgs.md")
    assert [name for name in higgs.__all__ if f"`{name}" not in page] == []
