"""A user's scalar loss as a compiled loop over rows. Only Numba's public interface is used.

The function is copied with the values that it takes from outside, and with our own `exp` and `log`
in place of a maths library's. Ours vectorise, and give the same bits on every system.
"""

import dis
import functools
import inspect
import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.maths import portable
from hornbeam._engine.maths.losses import UserLoss
from hornbeam._engine.runtime.interrupts import compile_uninterrupted
from hornbeam._extras import needing_extras

_Named = tuple[tuple[str, Hashable], ...]


class _Constant(NamedTuple):
    value: Any
    text: str  # It tells apart values that are equal but compile differently, such as 2 and 2.0.


class _Module(NamedTuple):
    name: str
    members: _Named


class _Function(NamedTuple):
    """A function, frozen: all that decides its results, and so the key to its compiled code."""

    code: CodeType
    names: _Named
    cells: tuple[Hashable, ...]
    defaults: tuple[Hashable, ...]


@functools.cache
def _names_in(code: CodeType, operations: tuple[str, ...]) -> tuple[str, ...]:
    names = {each.argval for each in dis.get_instructions(code) if each.opname in operations}
    inner = (_names_in(each, operations) for each in code.co_consts if isinstance(each, CodeType))
    return tuple(sorted(names.union(*inner)))


def _is_constant(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return value is None or isinstance(value, Real | np.bool_ | str)


def _frozen(name: str, value: Any, members: tuple[str, ...] = ()) -> Hashable:
    """A value as it is now. Of a module, only those members."""
    value = getattr(value, "py_func", value)  # Numba's own decorators keep the function there.
    if isinstance(value, ModuleType):
        found = {each: vars(value)[each] for each in members if each in vars(value)}
        rest = {each: tuple(other for other in members if other != each) for each in found}
        frozen = tuple((key, _frozen(key, each, rest[key])) for key, each in found.items())
        return _Module(value.__name__, frozen)
    if isinstance(value, FunctionType):
        return _frozen_function(value)
    if _is_constant(value):
        return _Constant(value, repr(value))
    if callable(value) and isinstance(value, Hashable):
        ours = portable.by_original().get(value)
        return _frozen_portable(ours) if ours else _Constant(value, name)
    raise HornbeamError(
        f"A compiled loss can use numbers, tuples, functions and modules, but {name} has the type "
        f"{type(value).__name__}."
    )


def _frozen_function(function: FunctionType) -> _Function:
    code, known = function.__code__, function.__globals__
    members = _names_in(code, ("LOAD_ATTR", "LOAD_METHOD"))
    used = [name for name in _names_in(code, ("LOAD_GLOBAL",)) if name in known]
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    return _Function(
        code,
        tuple((name, _frozen(name, known[name], members)) for name in used),
        tuple(_frozen(name, cell.cell_contents, members) for name, cell in cells),
        tuple(_frozen("a default", each) for each in function.__defaults__ or ()),
    )


_frozen_portable = functools.cache(_frozen_function)  # Our own functions never change.


def _thawed(frozen: Any) -> Any:
    """A frozen value again, with a copy of each function that Numba may compile."""
    from numba.extending import register_jitable

    if isinstance(frozen, _Constant):
        return frozen.value
    if isinstance(frozen, _Module):
        module = ModuleType(frozen.name)
        vars(module).update({name: _thawed(each) for name, each in frozen.members})
        return module
    names = {"__name__": "hornbeam"} | {name: _thawed(each) for name, each in frozen.names}
    cells = tuple(CellType(_thawed(each)) for each in frozen.cells)
    # Numba passes keyword-only arguments by position.
    code = frozen.code.replace(
        co_argcount=frozen.code.co_argcount + frozen.code.co_kwonlyargcount, co_kwonlyargcount=0
    )
    copy = FunctionType(code, names, None, tuple(map(_thawed, frozen.defaults)), cells)
    return register_jitable(forceinline=True, error_model="numpy")(copy)


@needing_extras("A compiled loss")
def _compile_loop(frozen: _Function, settings: tuple[Hashable, ...]) -> Any:
    """The C function that `user_loss_gradients` calls. It returns 1 if the user's code raises."""
    import numba
    from numba.core.errors import NumbaError, UnsupportedBytecodeError
    from numba.extending import register_jitable

    # Settings are constants, so that the compiler can turn `x ** gamma` into a product.
    function, constants = _thawed(frozen), tuple(map(_thawed, settings))

    @register_jitable(error_model="numpy")  # type: ignore[untyped-decorator]
    def fill(arrays: Any, rows: int) -> None:
        margins, labels, weights = arrays[0], arrays[1], arrays[2]
        grads, hessians = arrays[3], arrays[4]
        for row in range(rows):
            grad, hess = function(np.float64(margins[row]), np.float64(labels[row]), *constants)
            grads[row] = float(grad) * weights[row]
            hessians[row] = float(hess) * weights[row]

    def loop(arrays: Any, rows: int, _: int) -> int:
        try:
            fill(arrays, rows)
        except Exception:
            return 1
        return 0

    pointers = numba.types.CPointer(numba.types.CPointer(numba.float32))
    try:
        return numba.cfunc(numba.int64(pointers, numba.int64, numba.int64))(loop)
    except (NumbaError, UnsupportedBytecodeError) as error:
        raise HornbeamError(
            f"The loss {frozen.code.co_name} cannot be compiled. It must return two numbers, and "
            "use only arithmetic, `if`, loops and scalar functions. The compiler's reasons are "
            "above."
        ) from error


@functools.cache
def _loss_of(frozen: _Function, settings: tuple[Hashable, ...]) -> UserLoss:
    compiled = functools.cache(lambda: compile_uninterrupted(_compile_loop, frozen, settings))
    return UserLoss(frozen.code.co_name, lambda: int(compiled().address))


def translate(function: Callable[..., Any], settings: Mapping[str, Any]) -> UserLoss:
    """The loss whose derivatives are `function(margin, label, **settings)`."""
    function = getattr(function, "py_func", function)
    if not isinstance(function, FunctionType):
        raise TypeError(f"A compiled loss needs a function from def or lambda, not {function!r}.")
    try:
        call = inspect.signature(function).bind(math.nan, math.nan, **settings)
    except TypeError as error:
        raise TypeError(
            f"{function.__name__} must take a margin, a label and its settings: {error}."
        ) from None
    call.apply_defaults()
    given = list(call.arguments.items())[2:]
    unfit = [name for name, value in given if not _is_constant(value)]
    if unfit:
        raise TypeError(f"The setting {unfit[0]} must be a number, or a tuple of numbers.")
    try:
        frozen = _frozen_function(function)
    except RecursionError:
        raise HornbeamError(f"{function.__name__} cannot be compiled: it is recursive.") from None
    return _loss_of(frozen, tuple(_frozen(name, value) for name, value in given))


@contextmanager
def explaining_failures(loss: UserLoss) -> Iterator[None]:
    """Report a failure of the kernel that runs a user's loss as a fault of that loss."""
    try:
        yield
    except RuntimeError:
        raise HornbeamError(
            f"The loss {loss.title} raised an exception. To see it, call the loss from Python."
        ) from None
