"""The names of trees in ROOT files, such as `run1.root:Events`."""

import re

_NAME = re.compile(r"(.*\.root(?:\.[0-9]+)?)(?::([^:]*))?", re.IGNORECASE | re.DOTALL)


def split_root_name(name: str) -> tuple[str, str] | None:
    """The file, and the tree or else the empty string. The result is None for another format.

    The grid's tools number their copies, as in `events.root.1`.
    """
    found = _NAME.fullmatch(name)
    return found and (found[1], found[2] or "")
