"""From a kernel to PTX: Numba's front end, as for the CPU, and LLVM's back end for NVIDIA's GPUs.

LLVM fuses no multiply-add here, and marks each operation so that the driver does not either. A GPU
therefore rounds as a CPU does.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir
from numba import types

from hornbeam._engine.cuda_runtime.lowering import DEFINITIONS
from hornbeam._engine.cuda_runtime.ptx import OLDEST_GPU
from hornbeam._engine.runtime.compiler.entries import argument_types
from hornbeam._engine.runtime.compiler.functions import compile_function, register_functions
from hornbeam._engine.runtime.compiler.lowering import INT32, INT64
from hornbeam._engine.runtime.signatures import Variant

_TRIPLE = "nvptx64-nvidia-cuda"
_PTX_VERSION = "+ptx70"  # Older than any driver that is accepted.
_GLOBAL_MEMORY = 1  # LLVM's number for that address space.


def _count_words(kind: Any) -> int:
    if isinstance(kind, types.BaseTuple):
        return sum(map(_count_words, kind))
    return 1 + 2 * int(kind.ndim) if isinstance(kind, types.Array) else 1


def _read_array(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    array, element = context.make_array(kind)(context, builder), context.get_data_type(kind.dtype)
    start = builder.inttoptr(next(words), element.as_pointer(_GLOBAL_MEMORY))
    context.populate_array(
        array,
        data=builder.addrspacecast(start, array.data.type),
        shape=[next(words) for _ in range(kind.ndim)],
        strides=[next(words) for _ in range(kind.ndim)],
        itemsize=context.get_abi_sizeof(element),
        meminfo=None,
    )
    return array._getvalue()


def _read(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    """One argument, from the words that `arguments.flatten` wrote."""
    if isinstance(kind, types.BaseTuple):
        items = [_read(context, builder, item, words) for item in kind]
        return context.make_tuple(builder, kind, items)
    if isinstance(kind, types.Array):
        return _read_array(context, builder, kind, words)
    word = next(words)
    if isinstance(kind, types.Float):
        return builder.bitcast(word, ir.DoubleType())
    return builder.icmp_signed("!=", word, INT64(0)) if kind is types.boolean else word


def _entry_module(compiled: Any, name: str, most_threads: int) -> Any:
    """The function that the driver launches. Its one parameter holds all of the arguments."""
    context, signature = compiled.target_context, compiled.signature
    module, count = context.create_module(name), sum(map(_count_words, signature.args))
    entry = ir.Function(module, ir.FunctionType(ir.VoidType(), [ir.ArrayType(INT64, count)]), name)
    builder = ir.IRBuilder(entry.append_basic_block())
    words = (builder.extract_value(entry.args[0], index) for index in range(count))
    arguments = [_read(context, builder, kind, words) for kind in signature.args]
    context.call_internal_no_propagate(builder, compiled.fndesc, signature, arguments)
    builder.ret_void()
    for key, value in (("kernel", 1), ("maxntidx", most_threads)):
        module.add_named_metadata("nvvm.annotations", [entry, key, INT32(value)])
    return module


def compile_ptx(variant: Variant, most_threads: int) -> str:
    """A kernel as one function of PTX, under its own name, for blocks of up to so many threads."""
    register_functions()
    compiled = compile_function(variant.function, argument_types(variant))
    name, target = variant.function.__name__, llvm.Target.from_triple(_TRIPLE)
    machine = target.create_target_machine("sm_{}{}".format(*OLDEST_GPU), _PTX_VERSION, opt=3)
    entry = str(_entry_module(compiled, name, most_threads))
    parts = list(map(llvm.parse_assembly, (entry, compiled.library.get_llvm_str(), DEFINITIONS)))
    for part in parts:
        part.triple, part.data_layout = _TRIPLE, str(machine.target_data)
    module = parts[0]
    for part in parts[1:]:
        module.link_in(part)
    for item in (*module.functions, *module.global_variables):
        if item.name != name and not item.is_declaration:
            item.linkage = "internal"
            if item.is_function:  # A call would put arrays on the stack, and hide their memory.
                item.add_function_attribute("alwaysinline")
                item.add_function_attribute("convergent")
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization = options.slp_vectorization = False
    options.loop_unrolling = False  # The driver unrolls, and knows what that costs in registers.
    builder = llvm.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)
    return str(machine.emit_assembly(module))
