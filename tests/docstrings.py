"""List what the public names' docstrings lack, and run their examples.

python -m tests.docstrings [--run] [PART_OF_A_NAME ...]
"""

import contextlib
import doctest
import enum
import inspect
import re
import sys
import tempfile

from tests.stored.make_signatures import INTERNAL, public_items

FUNCTIONS_WITH_EXAMPLES = ("hornbeam.train", "hornbeam.cv")


def documented_items():
    """Each public class, function, method and property once, by its first dotted path."""
    paths = {}
    for path, item in public_items().items():
        is_code = inspect.isclass(item) or inspect.isroutine(item) or isinstance(item, property)
        # A constructor's arguments are described in the class's docstring.
        if is_code and not path.endswith(".__init__"):
            paths.setdefault(item, path)
    return {path: item for item, path in paths.items()}


def section(doc, heading):
    found = re.search(rf"(?m)^{heading}:\n((?:    .*\n|\n)*)", doc + "\n")
    return found[1] if found else ""


def described_arguments(doc):
    """The names that open an entry under `Args:`. One entry may serve several: `xlim, ylim:`."""
    entries = re.findall(r"(?m)^    (\*{0,2}\w+(?:, \w+)*): +\S", section(doc, "Args"))
    return {name.lstrip("*") for entry in entries for name in entry.split(", ")}


def arguments_of(path, item):
    if inspect.isclass(item):
        if f"{path}.__init__" in INTERNAL or issubclass(item, dict | Exception | enum.Enum):
            return []
        if issubclass(item, tuple) or not inspect.isfunction(item.__init__):
            return []
        item = item.__init__
    return [name for name in inspect.signature(item).parameters if name not in ("self", "cls")]


def gaps(path, item):
    """What one docstring lacks. A method may inherit its docstring, and a class may not."""
    doc = inspect.cleandoc(item.__doc__ or "") if inspect.isclass(item) else inspect.getdoc(item)
    if not doc:
        yield "a docstring"
        return
    if isinstance(item, property):
        return
    arguments, described = arguments_of(path, item), described_arguments(doc)
    if missing := [name for name in arguments if name not in described]:
        yield f"Args: {', '.join(missing)}"
    if unknown := sorted(described - set(arguments)):
        yield f"the arguments that it describes: {', '.join(unknown)}"
    if inspect.isroutine(item) and arguments:
        returns = inspect.signature(item).return_annotation not in (None, "None")
        if returns and not (section(doc, "Returns") or section(doc, "Yields")):
            yield "Returns:"
    if (inspect.isclass(item) or path in FUNCTIONS_WITH_EXAMPLES) and ">>> " not in doc:
        yield "an example"


def example_failures(path, item):
    """doctest's report of the examples that fail. Each docstring starts with no names."""
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(item) or "", {}, path, None, None)
    runner = doctest.DocTestRunner(
        False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    report = []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        runner.run(test, out=report.append)
    return "".join(report)


def main(*words):
    parts = [word for word in words if word != "--run"] or [""]
    for path, item in documented_items().items():
        if not any(part in path for part in parts):
            continue
        if missing := list(gaps(path, item)):
            print(f"{path} lacks {'; '.join(missing)}")
        if "--run" in words:
            print(example_failures(path, item), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
