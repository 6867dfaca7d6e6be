"""LLVM's back end: from a module of LLVM code to an object file, and from that into memory.

It needs llvmlite and not Numba, so kernels that are in the cache load quickly.
"""

from typing import Any

from llvmlite import binding as llvm

llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
llvm.initialize_native_asmparser()

PAUSE = "hornbeam.pause"
"""The function that spin loops call. It is defined only once the architecture is known."""

_SPIN_HINTS = {
    "x86_64": "call void @llvm.x86.sse2.pause()",
    # YIELD does nothing on most cores. ISB waits a few dozen cycles, as PAUSE does.
    "aarch64": "call void @llvm.aarch64.isb(i32 15)",
    "arm64": "call void @llvm.aarch64.isb(i32 15)",
}
_FEATURES = {"x86-64-v4": "-prefer-256-bit"}  # So that loops use the whole of AVX-512's vectors.
_HINT_DECLARATIONS = "declare void @llvm.x86.sse2.pause()\ndeclare void @llvm.aarch64.isb(i32)"


def library_machine(triple: str, level: str) -> Any:
    """LLVM's target machine for the objects of a shared library."""
    target = llvm.Target.from_triple(triple)
    return target.create_target_machine(
        level, _FEATURES.get(level, ""), opt=3, reloc="pic", codemodel="small"
    )


def process_machine(level: str = "") -> Any:
    """LLVM's target machine for objects that `load` takes."""
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(
        level, _FEATURES.get(level, ""), opt=3, codemodel="jitdefault", jit=True
    )


def _pause_module(triple: str) -> Any:
    hint = _SPIN_HINTS.get(triple.partition("-")[0], "")
    text = f'{_HINT_DECLARATIONS}\ndefine void @"{PAUSE}"() {{\n{hint}\nret void\n}}'
    return llvm.parse_assembly(text)


def object_code(portable: Any, entry: str, symbol: str, machine: Any) -> bytes:
    """Optimise a module for a machine. Only its function `entry` is exported, as `symbol`."""
    module, pause = portable.clone(), _pause_module(machine.triple)
    for each in (module, pause):
        each.triple, each.data_layout = machine.triple, str(machine.target_data)
    module.link_in(pause)
    for item in (*module.functions, *module.global_variables):
        if item.name == entry:
            item.name = symbol
        elif not item.is_declaration:
            item.linkage = "internal"
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization, options.slp_vectorization = True, False
    builder = llvm.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)
    return bytes(machine.emit_object(module))


def load(code: bytes, symbol: str) -> int:
    """Link an object into this process, and return the address of its symbol."""
    # llvmlite's memory manager keeps an object's sections within reach of each other.
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), process_machine(), use_lmm=True)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    address = int(engine.get_function_address(symbol))
    engine.detach()  # Never freed: worker threads may still run its code while Python exits.
    return address
