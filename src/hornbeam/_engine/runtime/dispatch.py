"""Calling a kernel: finding the machine code that suits its arguments and this processor."""

import functools
from collections.abc import Callable
from typing import Any

from hornbeam._engine.arrays import I64
from hornbeam._engine.runtime import processor, trampoline
from hornbeam._engine.runtime.declarations import Function
from hornbeam._engine.runtime.loading import address_of
from hornbeam._engine.runtime.signatures import Signature, Variant, name_of, signature_for

TRAMPOLINE = Variant(trampoline.call_kernel, None)
KERNELS: dict[str, "Kernel"] = {}
"""Those that have been imported, by name."""


@functools.cache
def _trampoline() -> trampoline.Trampoline:
    return trampoline.as_builtin(address_of(TRAMPOLINE, processor.BASELINE))


class Kernel:
    """A compiled function. The first call with each signature loads that variant's code."""

    def __init__(self, function: Function, *, baseline: bool = False) -> None:
        """With `baseline`, its code runs on every processor of the architecture."""
        functools.update_wrapper(self, function)
        self.function, self.baseline = function, baseline
        self.signatures: set[Signature] = set()
        """Those that it has been called with."""
        self._entries: dict[bytes, int] = {}
        KERNELS[name_of(function)] = self

    def __call__(self, *arguments: Any) -> Any:
        result = _trampoline()(self._entries, arguments)
        if type(result) is not bytes:
            return result
        self._load(result, arguments)
        return self(*arguments)

    def direct_call(self) -> Callable[[tuple[Any, ...]], Any]:
        """A function of the arguments' tuple, with no Python in it, where a microsecond counts.

        For types that the kernel has not yet been called with, it runs nothing and returns bytes.
        """
        return functools.partial(_trampoline(), self._entries)

    def write_call(self, record: I64, arguments: tuple[Any, ...]) -> None:
        """Record a call for compiled code to make. The record only points to the arguments."""
        key = _trampoline()(self._entries, arguments, record)
        if key is not None:
            self._load(key, arguments)
            self.write_call(record, arguments)

    def _load(self, key: bytes, arguments: tuple[Any, ...]) -> None:
        signature = signature_for(name_of(self.function), arguments)
        level = processor.BASELINE if self.baseline else processor_level()
        self._entries[key] = address_of(Variant(self.function, signature), level)
        self.signatures.add(signature)


x86_level = Kernel(processor.x86_level, baseline=True)


@functools.cache
def processor_level() -> str:
    """The processor level whose code runs here, such as `x86-64-v3`."""
    return processor.choose_level(x86_level)
