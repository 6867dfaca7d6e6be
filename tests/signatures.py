"""Comparing a function's signature with one that its callers were written for."""

import inspect


def follow(root, path):
    for name in path.split("."):
        root = getattr(root, name)
    return root


def is_plain(value):
    return value is None or isinstance(value, str | int | float | tuple)


def takes_keywords_by_position(function):
    wrapper = getattr(getattr(function, "__code__", None), "co_qualname", "")
    return wrapper.startswith(("require_keyword_args", "also_by_position"))


def differences(name, ours, theirs):
    """What a call that suits `theirs` could trip over."""
    our, their = (inspect.signature(each).parameters for each in (ours, theirs))
    for place, wanted in enumerate(their.values()):
        found = our.get(wanted.name)
        if wanted.kind in (wanted.VAR_KEYWORD, wanted.VAR_POSITIONAL):
            if all(each.kind != wanted.kind for each in our.values()):
                yield f"{name} lacks {wanted}"
        elif found is None:
            yield f"{name} lacks {wanted.name}"
        elif wanted.kind == wanted.POSITIONAL_OR_KEYWORD and (
            found.kind != wanted.kind or list(our).index(wanted.name) != place
        ):
            yield f"{name} has {wanted.name} in another place"
        elif wanted.default is not wanted.empty and found.default is found.empty:
            yield f"{name} requires {wanted.name}"
        elif is_plain(wanted.default) and repr(found.default) != repr(wanted.default):
            yield f"{name} has {wanted.name}={found.default!r}, not {wanted.default!r}"
    if takes_keywords_by_position(theirs):
        by_position = [
            name
            for name, each in our.items()
            if each.kind == each.POSITIONAL_OR_KEYWORD
            or (each.kind == each.KEYWORD_ONLY and takes_keywords_by_position(ours))
        ]
        wanted = [name for name, each in their.items() if each.kind != each.VAR_KEYWORD]
        if by_position[: len(wanted)] != wanted:
            yield f"{name} does not take the same arguments by position"
    for extra in our.values():
        is_variadic = extra.kind in (extra.VAR_KEYWORD, extra.VAR_POSITIONAL)
        if extra.name not in their and extra.default is extra.empty and not is_variadic:
            yield f"{name} requires {extra.name}"
