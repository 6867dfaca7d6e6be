"""Add the public names that `signatures.txt` lacks, and the arguments that its functions gained.

    python -m tests.stored.make_signatures

Run it for each release. It writes nothing while any promise in that file is broken.
"""

import importlib
import inspect
import math
import pkgutil
import sys
from pathlib import Path

import hornbeam
from tests.signatures import differences, is_plain

SNAPSHOT = Path(__file__).with_name("signatures.txt")
SETTABLE = " = ..."
# Users get these from `get_categories` and `report`.
INTERNAL = ("hornbeam.core.Categories.__init__", "hornbeam.reporting.Report.__init__")
SPECIAL = ("__init__", "__call__", "__getitem__", "__iter__")


def _is_ours(item):
    item = getattr(item, "fget", item)
    return str(getattr(item, "__module__", "")).startswith("hornbeam")


def _members(cls):
    """Without those that scikit-learn or Python supplies, which follow their versions."""
    for name in dir(cls):
        member = inspect.getattr_static(cls, name)
        is_method = inspect.isfunction(member) or isinstance(member, classmethod | staticmethod)
        is_public = name[0] != "_" or name in SPECIAL
        if is_public and _is_ours(member) and (is_method or isinstance(member, property)):
            yield name, getattr(cls, name)


def public_items():
    """By dotted path. A class's members come once, under the first of its names."""
    found = pkgutil.iter_modules(hornbeam.__path__, "hornbeam.")
    items, seen = {}, set()
    for module_name in ("hornbeam", *(each.name for each in found if "._" not in each.name)):
        module = importlib.import_module(module_name)
        for name in module.__all__:
            item = items[f"{module_name}.{name}"] = getattr(module, name)
            if inspect.isclass(item) and item not in seen:
                seen.add(item)
                items |= {f"{module_name}.{name}.{key}": each for key, each in _members(item)}
    return {path: item for path, item in items.items() if path not in INTERNAL}


def line_for(path, item):
    if not inspect.isroutine(item):
        return path + SETTABLE * bool(isinstance(item, property) and item.fset)
    parameters = [
        each.replace(
            annotation=each.empty,
            default=each.default if each.default is each.empty or is_plain(each.default) else ...,
        )
        for each in inspect.signature(item).parameters.values()
    ]
    return f"{path}{inspect.Signature(parameters)}"


def broken_promises(lines):
    """What code that was written for these lines could trip over today."""
    for line in lines:
        path, is_function, parameters = line.removesuffix(SETTABLE).partition("(")
        try:
            item = pkgutil.resolve_name(path)
        except (AttributeError, ImportError):
            yield f"{path} is gone"
            continue
        if is_function:
            promised = eval(f"lambda {parameters[:-1]}: None", {"nan": math.nan})
            yield from differences(path, item, promised)
        elif line.endswith(SETTABLE) and not getattr(item, "fset", True):
            yield f"{path} cannot be set"


def main():
    if broken := list(broken_promises(SNAPSHOT.read_text().splitlines())):
        sys.exit("\n".join(broken))
    lines = (line_for(path, item) for path, item in sorted(public_items().items()))
    SNAPSHOT.write_text("".join(f"{line}\n" for line in lines))


if __name__ == "__main__":
    main()
