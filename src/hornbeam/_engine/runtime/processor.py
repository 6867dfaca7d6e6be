"""Processor levels: the sets of instructions that kernels are compiled for, by LLVM's names."""

import os
import platform
from collections.abc import Callable

from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.runtime.intrinsics import cpuid, xgetbv

X86_LEVELS = ("x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4")
ARM_LEVELS = ("generic",)
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
LEVELS = X86_LEVELS if IS_X86 else ARM_LEVELS
BASELINE = LEVELS[0]


def _mask(*bits: int) -> int:
    return sum(1 << bit for bit in bits)


# What the x86-64 psABI asks of each level, as bits of CPUID's leaves 1, 7 and 0x80000001.
_V2_LEAF_1 = _mask(0, 9, 13, 19, 20, 23)  # SSE3, SSSE3, CMPXCHG16B, SSE4.1, SSE4.2, POPCNT
_V2_EXTENDED = _mask(0)  # LAHF
_V3_LEAF_1 = _mask(12, 22, 27, 28, 29)  # FMA, MOVBE, OSXSAVE, AVX, F16C
_V3_LEAF_7 = _mask(3, 5, 8)  # BMI1, AVX2, BMI2
_V3_EXTENDED = _mask(5)  # LZCNT
_V4_LEAF_7 = _mask(16, 17, 28, 30, 31)  # AVX-512 F, DQ, CD, BW, VL
_AVX_STATE, _AVX_512_STATE = _mask(1, 2), _mask(5, 6, 7)


def x86_level() -> int:
    """The highest level, from 1 to 4, that this processor and its operating system support."""
    leaf_1, extended = cpuid(1)[2], cpuid(0x80000001)[2]
    if _V2_LEAF_1 & ~leaf_1 or _V2_EXTENDED & ~extended:
        return 1
    if cpuid(0)[0] < 7 or _V3_LEAF_1 & ~leaf_1 or _V3_EXTENDED & ~extended:
        return 2
    leaf_7, saved_states = cpuid(7)[1], xgetbv()
    if _V3_LEAF_7 & ~leaf_7 or _AVX_STATE & ~saved_states:
        return 2
    if _V4_LEAF_7 & ~leaf_7 or _AVX_512_STATE & ~saved_states:
        return 3
    return 4


def choose_level(compiled_x86_level: Callable[[], int]) -> str:
    """The highest level that this processor runs, and that `HORNBEAM_CPU_LEVEL` allows."""
    supported = X86_LEVELS[: compiled_x86_level()] if IS_X86 else LEVELS
    limit = os.environ.get("HORNBEAM_CPU_LEVEL") or LEVELS[-1]
    if limit not in LEVELS:
        raise HornbeamError(
            f"HORNBEAM_CPU_LEVEL must be one of {', '.join(LEVELS)}, not {limit!r}."
        )
    return limit if limit in supported else supported[-1]
