"""The LLVM code of the operations that `intrinsics.py` declares.

Numba compiles for the CPU, whose back end knows none of NVIDIA's instructions. So each operation is
a call to a function of `DEFINITIONS`, which is linked in once the module is the GPU's.
"""

import re
from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir
from numba import int64, types, void
from numba.core import cgutils

from hornbeam._engine.cuda_runtime import intrinsics
from hornbeam._engine.cuda_runtime.ptx import WARP
from hornbeam._engine.runtime.compiler.lowering import (
    INT64,
    POINTER,
    call_named,
    lowers,
    returning,
)
from hornbeam._engine.runtime.declarations import Function

_SPECIAL_REGISTERS = {
    "thread_index": "tid",
    "block_size": "ntid",
    "block_index": "ctaid",
    "block_count": "nctaid",
}
_SPECIAL_REGISTER = """
declare i32 @llvm.nvvm.read.ptx.sreg.{register}.x()
define i64 @gpu.{name}() {{
  %narrow = call i32 @llvm.nvvm.read.ptx.sreg.{register}.x()
  %wide = zext i32 %narrow to i64
  ret i64 %wide
}}
"""
_READ_MODIFY_WRITE = """
define i{bits} @gpu.atomic_{operation}{bits}(i{bits}* %cell, i{bits} %value) {{
  %old = atomicrmw {operation} i{bits}* %cell, i{bits} %value syncscope("device") monotonic
  ret i{bits} %old
}}
"""
_SHUFFLE_MODES = {"shuffle": ("idx", 31), "shuffle_up": ("up", 0), "shuffle_xor": ("bfly", 31)}
_SHUFFLE = """
define i64 @gpu.{name}(i64 %value, i64 %wide_operand) {{
  %operand = trunc i64 %wide_operand to i32
  %result = call i64 asm sideeffect "{{
    .reg .b32 low, high;
    mov.b64 {{low, high}}, $1;
    shfl.sync.{mode}.b32 low, low, $2, {last_lane}, -1;
    shfl.sync.{mode}.b32 high, high, $2, {last_lane}, -1;
    mov.b64 $0, {{low, high}};
  }}", "=l,l,r"(i64 %value, i32 %operand) convergent nounwind
  ret i64 %result
}}
"""
# The driver takes only an array without a size for dynamic shared memory. And a load with no stated
# alignment is split into halves, between which another thread may write.
_OTHERS = """
@shared = external addrspace(3) global [0 x i8], align 16
@warp_cells = internal addrspace(3) global [32 x i64] undef, align 8
declare void @llvm.nvvm.barrier.sync(i32)
declare double @llvm.sqrt.f64(double)

define double @sqrt(double %value) {
  %root = call double @llvm.sqrt.f64(double %value)
  ret double %root
}
define void @gpu.barrier() {
  call void @llvm.nvvm.barrier.sync(i32 0)
  ret void
}
define i8* @gpu.shared() {
  %start = addrspacecast [0 x i8] addrspace(3)* @shared to i8*
  ret i8* %start
}
define i64 @gpu.shared_bytes() {
  %narrow = call i32 asm "mov.u32 $0, %dynamic_smem_size;", "=r"() readnone nounwind
  %wide = zext i32 %narrow to i64
  ret i64 %wide
}
define i8* @gpu.warp_cells() {
  %start = addrspacecast [32 x i64] addrspace(3)* @warp_cells to i8*
  ret i8* %start
}
define i64 @gpu.atomic_load64(i64* %cell) {
  %value = load volatile i64, i64* %cell, align 8
  ret i64 %value
}
define i64 @gpu.compare_and_swap64(i64* %cell, i64 %expected, i64 %value) {
  %outcome = cmpxchg i64* %cell, i64 %expected, i64 %value syncscope("device") monotonic monotonic
  %old = extractvalue { i64, i1 } %outcome, 0
  ret i64 %old
}
"""
DEFINITIONS = "".join(
    [
        *(
            _SPECIAL_REGISTER.format(name=name, register=register)
            for name, register in _SPECIAL_REGISTERS.items()
        ),
        *(
            _SHUFFLE.format(name=name, mode=mode, last_lane=last_lane)
            for name, (mode, last_lane) in _SHUFFLE_MODES.items()
        ),
        _READ_MODIFY_WRITE.format(operation="add", bits=32),
        _READ_MODIFY_WRITE.format(operation="add", bits=64),
        _READ_MODIFY_WRITE.format(operation="max", bits=64),
        _OTHERS,
    ]
)

# Some releases of Numba also link machine code for the CPU. It never runs, so any address serves.
for _name in re.findall(r"@(gpu\.\w+)", DEFINITIONS):
    llvm.add_symbol(_name, 1)


def _lower_to_call(function: Function, signature: Any) -> None:
    @lowers(function, lambda *_: signature)
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        has_result = signature.return_type != void
        kind = INT64 if has_result else ir.VoidType()
        call = call_named(builder, f"gpu.{function.__name__}", kind, list(arguments))
        call.callee.attributes.add("convergent")  # So that no branch gets a copy of its own.
        return call if has_result else None


for _name in _SPECIAL_REGISTERS:
    _lower_to_call(getattr(intrinsics, _name), int64())
for _name in _SHUFFLE_MODES:
    _lower_to_call(getattr(intrinsics, _name), int64(int64, int64))
_lower_to_call(intrinsics.barrier, void())


def _vector_at(context: Any, builder: Any, kind: Any, start: Any, length: Any) -> Any:
    array = context.make_array(kind)(context, builder)
    itemsize = INT64(kind.dtype.bitwidth // 8)
    data = builder.bitcast(start, array.data.type)
    context.populate_array(
        array, data=data, shape=[length], strides=[itemsize], itemsize=itemsize, meminfo=None
    )
    return array._getvalue()


@lowers(intrinsics.shared_array, lambda kind: kind.dtype[::1](kind))
def _shared_array(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, size = signature.return_type, call_named(builder, "gpu.shared_bytes", INT64, [])
    length = builder.udiv(size, INT64(kind.dtype.bitwidth // 8))
    start = call_named(builder, "gpu.shared", POINTER, [])
    return _vector_at(context, builder, kind, start, length)


@lowers(intrinsics.warp_cells, returning(int64[::1]))
def _warp_cells(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    start = call_named(builder, "gpu.warp_cells", POINTER, [])
    return _vector_at(context, builder, signature.return_type, start, INT64(WARP))


def _local_signature(length: Any, kind: Any) -> Any:
    return kind.dtype[::1](length, kind) if isinstance(length, types.IntegerLiteral) else None


@lowers(intrinsics.local_array, _local_signature)
def _local_array(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, length = signature.return_type, signature.args[0].literal_value
    room = cgutils.alloca_once(builder, ir.ArrayType(context.get_data_type(kind.dtype), length))
    return _vector_at(context, builder, kind, room, INT64(length))


def _lower_atomic(function: Function) -> None:
    def signature_for(array: Any, _: Any, *values: Any) -> Any:
        return array.dtype(array, int64, *[array.dtype] * len(values)) if array.ndim == 1 else None

    @lowers(function, signature_for)
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, (given, index, *values) = signature.args[0], arguments
        array = context.make_array(kind)(context, builder, given)
        cell = cgutils.get_item_pointer(context, builder, kind, array, [index])
        name = f"gpu.{function.__name__}{kind.dtype.bitwidth}"
        return call_named(builder, name, context.get_value_type(kind.dtype), [cell, *values])


_lower_atomic(intrinsics.atomic_load)
_lower_atomic(intrinsics.atomic_add)
_lower_atomic(intrinsics.atomic_max)
_lower_atomic(intrinsics.compare_and_swap)
