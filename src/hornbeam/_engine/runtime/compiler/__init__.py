"""Numba as the compiler of kernels. It is imported only to build the library, or on demand."""

from hornbeam._engine.runtime import machine_code
from hornbeam._engine.runtime.compiler.entries import ENTRY, portable_module
from hornbeam._engine.runtime.compiler.functions import register_functions
from hornbeam._engine.runtime.signatures import Variant

__all__ = ["compile_for_this_process", "register_functions"]


def compile_for_this_process(variant: Variant, level: str) -> bytes:
    """A variant's object code, for `machine_code.load`."""
    machine = machine_code.process_machine(level)
    return machine_code.object_code(portable_module(variant), ENTRY, variant.symbol(level), machine)
