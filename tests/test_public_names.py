"""Every public name of XGBoost's is here too, and takes the same arguments."""

import importlib
import inspect
import pkgutil

import numpy as np
import pytest
import xgboost

import hornbeam
from hornbeam._alias import xgboost as alias

_CLUSTERS = "collective dask federated spark tracker RabitTracker"
_C_LIBRARY = """
    core.c_array core.ctypes2buffer core.ctypes2numpy core.SingleBatchInternalIter
    compat.py_str libpath.is_sphinx_build
    data.ArrowTransformed data.CudfTransformed data.PandasTransformed data.dispatch_data_backend
    data.dispatch_meta_backend data.dispatch_proxy_set_data data.is_nullable_dtype
    data.is_pa_ext_categorical_dtype data.is_pa_ext_dtype data.pandas_feature_info
    data.pandas_pa_type data.pandas_transform_data data.transform_scipy_sparse
"""
_GPU_AND_DISK = """
    compat.import_cupy compat.is_cudf_available compat.is_cupy_available data.is_on_cuda
    ExtMemQuantileDMatrix core.ExtMemQuantileDMatrix
"""
# These have no underscore, but are undocumented parts of how XGBoost writes its own code.
_HOUSEKEEPING = """
    testing config.config_doc core.require_keyword_args sklearn.xgboost_model_doc
    sklearn.get_model_categories sklearn.pick_ref_categories
"""
LEFT_OUT = {*f"{_CLUSTERS} {_C_LIBRARY} {_GPU_AND_DISK} {_HOUSEKEEPING}".split()}
C_LIBRARY_MEMBERS = {"DataIter": ("get_callbacks", "proxy", "reraise")}
ONLY_UNDER_THE_ALIAS = ("compat", "data", "libpath")

MODULES = [
    found.name
    for found in pkgutil.iter_modules(xgboost.__path__)
    if not found.name.startswith("_") and found.name not in LEFT_OUT
]


def names_in(module_name):
    module = importlib.import_module(f"xgboost.{module_name}")
    for name, item in vars(module).items():
        is_own = getattr(item, "__module__", None) == module.__name__
        if is_own and name[0] != "_" and callable(item):
            yield f"{module_name}.{name}"


PATHS = [
    path
    for path in (*xgboost.__all__, "core.XGBoostError", *(n for m in MODULES for n in names_in(m)))
    if path not in LEFT_OUT
]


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


def is_set_by_init(cls, member):
    return issubclass(cls, hornbeam.DMatrix) and member in vars(cls(np.eye(2)))


def class_differences(name, ours, theirs):
    for member in sorted({*dir(theirs)} - {*C_LIBRARY_MEMBERS.get(theirs.__name__, ())}):
        their = inspect.getattr_static(theirs, member)
        is_special = member.startswith("__") and inspect.isfunction(their) and member != "__del__"
        is_xgboosts = str(getattr(their, "__module__", "")).startswith("xgboost")
        if member.startswith("_") and not (is_special and is_xgboosts):
            continue
        our = inspect.getattr_static(ours, member, None)
        if our is None and not (isinstance(their, property) and is_set_by_init(ours, member)):
            yield f"{name} lacks {member}"
        elif isinstance(their, property) and their.fset and not getattr(our, "fset", True):
            yield f"{name}.{member} cannot be set"
        elif inspect.isfunction(their) and (member == "__init__" or not is_special):
            yield from differences(f"{name}.{member}", getattr(ours, member), their)


@pytest.mark.parametrize("path", PATHS)
def test_nothing_is_missing(path):
    theirs, ours = follow(xgboost, path), follow(alias, path)
    if not path.startswith(ONLY_UNDER_THE_ALIAS):
        assert follow(hornbeam, path) is ours
    if inspect.isclass(theirs):
        assert list(class_differences(path, ours, theirs)) == []
    elif callable(theirs):
        assert list(differences(path, ours, theirs)) == []


def test_the_walk_finds_what_is_missing():
    def theirs(a, b=1, *, c=np.nan, d=None, **more): ...
    def ours(b, a, e, *, c=0): ...

    assert len(list(differences("f", ours, theirs))) == 6
    assert "Booster lacks predict" in class_differences("Booster", object, xgboost.Booster)
    assert {"Booster", "callback.CallbackContainer", "training.CVPack"} < set(PATHS)


def test_all_that_is_left_out_exists_in_xgboost():
    modules = {found.name for found in pkgutil.iter_modules(xgboost.__path__)}
    names = {name for module in MODULES for name in names_in(module)}
    assert modules | names | set(xgboost.__all__) >= LEFT_OUT
