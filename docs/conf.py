"""Sphinx's settings for the manual. `make docs` builds it in docs/_build."""

import inspect
from typing import Any

from sphinx.application import Sphinx

import hornbeam

project = "hornbeam"
release = hornbeam.__version__

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
    "sphinxcontrib.mermaid",
]
exclude_patterns = ["_build"]
templates_path = ["_templates"]

# The pages are GitHub's Markdown, so that they also read well in the repository.
myst_enable_extensions = ["dollarmath"]
myst_fence_as_directive = ["mermaid"]
myst_heading_anchors = 4
highlight_language = "text"
smartquotes = False

autodoc_typehints = "none"
autosummary_context = {"top_level": hornbeam.__all__}
autosummary_ignore_module_all = False
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_rtype = False

html_theme = "furo"
html_title = f"hornbeam {release}"
html_show_copyright = False
html_copy_source = False
copybutton_exclude = ".linenos, .gp, .go"


def _double_backticks(
    app: Sphinx, kind: str, name: str, member: Any, options: Any, lines: list[str]
) -> None:
    """Docstrings mark code as Markdown does. reStructuredText needs two backticks for that."""
    lines[:] = [line.replace("`", "``") for line in lines]


def _skip_foreign(
    app: Sphinx, kind: str, name: str, member: Any, skip: bool, options: Any
) -> bool | None:
    """Leave out the methods that other libraries define, since their own manuals have them."""
    if inspect.isfunction(member) and not member.__module__.startswith("hornbeam"):
        return True
    return None


def setup(app: Sphinx) -> None:
    """Sphinx calls this before it reads any page."""
    app.connect("autodoc-process-docstring", _double_backticks, priority=100)
    app.connect("autodoc-skip-member", _skip_foreign)
