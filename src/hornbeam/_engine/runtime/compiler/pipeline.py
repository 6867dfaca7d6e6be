"""Numba's front end alone, which halves the time to compile. It uses the internals of one release.

Left alone, Numba optimises every function three times and turns it into machine code, and then
does it all again inside each caller. Here each function stays a fragment of LLVM code, and
`machine_code.py` optimises the whole kernel once, as it would be for C.
"""

import gc
from collections import Counter
from collections.abc import Hashable
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from llvmlite import binding as llvm
from numba.core import analysis, ir, lowering, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass

from hornbeam._engine.runtime.compiler.lowering import INT32
from hornbeam._engine.runtime.declarations import DECLARED
from hornbeam._engine.runtime.signatures import ENGINE

_INTERLEAVED_VECTORS = 4

# Each analyses the whole function. They serve closures, `with`, array expressions, annotated
# listings and reference counts, none of which the engine's own functions have.
_NEEDLESS_PASSES = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,
    typed_passes.NopythonRewrites,
    typed_passes.IRLegalization,
    typed_passes.AnnotateTypes,
)


class _Fragment(JITCodeLibrary):  # type: ignore[misc]
    codegen = SimpleNamespace(set_env=lambda *_: None)  # It has no globals in memory to set.

    def _optimize_functions(self, module: Any) -> None:
        """Only enough to make the code small, as it may be copied into many callers."""
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _Lowering(lowering.Lower):  # type: ignore[misc]
    def _find_singly_assigned_variable(self) -> None:
        """Numba keeps in memory whatever two blocks use, and reloads a whole tuple for one item.

        The first block comes before all others, so what it alone assigns can stay a value.
        """
        super()._find_singly_assigned_variable()
        for assignment in self.blocks[self.firstblk].find_insts(ir.Assign):
            if self._assignments[assignment.target.name] == 1:
                self._singly_assigned_vars.add(assignment.target.name)

    def lower_inst(self, instruction: Any) -> None:
        """Where a function is `interleaved`, say so on each jump back to the head of a loop."""
        super().lower_inst(instruction)
        if isinstance(instruction, ir.Jump) and instruction.target in self._interleaved_loops:
            module = self.module
            hint = module.add_metadata(["llvm.loop.interleave.count", INT32(_INTERLEAVED_VECTORS)])
            loop = module.add_metadata([f"loop {instruction.target}"])
            loop.operands = loop, hint  # LLVM wants a loop's description to begin with itself.
            self.builder.block.terminator.set_metadata("llvm.loop", loop)

    @cached_property
    def _interleaved_loops(self) -> set[int]:
        if self.func_ir.func_id.func not in DECLARED.interleaved:
            return set()
        return set(analysis.compute_cfg_from_blocks(self.blocks).loops())

    @cached_property
    def _assignments(self) -> Counter[str]:
        blocks = self.blocks.values()
        return Counter(each.target.name for block in blocks for each in block.find_insts(ir.Assign))


@register_pass(mutates_CFG=True, analysis_only=False)
class _LoweringPass(typed_passes.NativeLowering):  # type: ignore[misc]
    _name, lowering_class = "hornbeam_lowering", _Lowering


_FRAGMENTS: dict[Hashable, Any] = {}


class KernelCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        [pipeline] = super().define_pipelines()
        if self.state.func_id.modname.startswith(ENGINE):
            pipeline.passes = [
                (_LoweringPass if step is typed_passes.NativeLowering else step, title)
                for step, title in pipeline.passes
                if step not in _NEEDLESS_PASSES
            ]
            pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        """Numba asks for a function again whenever its caller has other options."""
        state = self.state
        key = function, tuple(state.args), state.return_type, state.flags.summary()
        if key not in _FRAGMENTS:
            _FRAGMENTS[key] = self._compile_fragment(function)
        return _FRAGMENTS[key]._replace(metadata={})  # Each dispatcher notes its own times there.

    def _compile_fragment(self, function: Any) -> Any:
        state = self.state
        state.library = _Fragment(state.targetctx.codegen(), function.__qualname__)
        # Compiling makes millions of objects that last, which the collector would only rescan.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()
