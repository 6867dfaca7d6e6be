"""Completing an estimator's docstring from its bases' and from the table of parameters."""

import functools
import inspect
import re
import textwrap
from collections.abc import Mapping

from hornbeam._engine import ROWS_BY_NAME

_SECTION = re.compile(r"^(Args|Attributes|Examples):\n", re.MULTILINE)
_ENTRY = re.compile(r"^    ([*\w]+): (.*(?:\n        .*)*)", re.MULTILINE)
_WIDTH = 96

# The docstrings as they were written, of the classes whose docstrings have been completed.
_WRITTEN: dict[type, str] = {}


def complete_docstring(cls: type, parameters: Mapping[str, inspect.Parameter]) -> None:
    """List all of `parameters`, and the inherited fitted attributes, in the class's docstring.

    A parameter's text is that of the nearest class whose `Args:` has it, or else the table's.
    """
    if cls.__doc__ is None:  # Python runs with -OO.
        return
    _WRITTEN[cls] = cls.__doc__
    sections = _sections(cls.__doc__)
    written = _inherited_entries(cls, "Args")
    arguments = {name: _describe(each, written.get(name)) for name, each in parameters.items()}
    arguments["**kwargs"] = written.get("**kwargs") or _describe_other_parameters(parameters)
    parts = [
        sections[""].rstrip(),
        _section("Args", arguments),
        _section("Attributes", _inherited_entries(cls, "Attributes")),
    ]
    if "Examples" in sections:
        parts.append("Examples:\n" + sections["Examples"])
    cls.__doc__ = "\n\n".join(parts)


def _sections(docstring: str) -> dict[str, str]:
    """The text under each heading. That before the first has the heading ""."""
    pieces = ["", *_SECTION.split(inspect.cleandoc(docstring))]
    return dict(zip(pieces[::2], pieces[1::2], strict=True))


def _inherited_entries(cls: type, heading: str) -> dict[str, str]:
    entries: dict[str, str] = {}
    for base in reversed(cls.__mro__):
        section = _sections(_WRITTEN.get(base, "")).get(heading, "")
        entries |= {name: " ".join(text.split()) for name, text in _ENTRY.findall(section)}
    return entries


def _describe(parameter: inspect.Parameter, written: str | None) -> str:
    default = parameter.default
    if written is not None:
        sentences = [written]
    else:
        row = ROWS_BY_NAME[parameter.name]
        sentences = [row.doc, f"Values: {row.values.words}."]
        if row.use != ROWS_BY_NAME["objective"].use:  # That one applies to any model.
            sentences.append(f"For {row.use.words}.")
        if default is None:
            default = row.default
    if default not in (None, ()):
        sentences.append(f"Default: {default!r}.")
    return " ".join(sentences)


def _describe_other_parameters(parameters: Mapping[str, inspect.Parameter]) -> str:
    rows = {row.names[0]: row for row in ROWS_BY_NAME.values()}
    others = [name for name, row in rows.items() if parameters.keys().isdisjoint(row.names)]
    return f"Any other parameter of `train`: {', '.join(sorted(others))}."


def _section(heading: str, entries: Mapping[str, str]) -> str:
    return "\n".join([f"{heading}:", *(_entry(name, text) for name, text in entries.items())])


@functools.cache  # Most entries are the same in every estimator.
def _entry(name: str, text: str) -> str:
    return textwrap.fill(
        f"{name}: {text}",
        _WIDTH,
        initial_indent=" " * 4,
        subsequent_indent=" " * 8,
        break_on_hyphens=False,
    )
