"""Every variant that is compiled ahead: by a build into the library, or by `hornbeam warmup`."""

from collections.abc import Iterator, Sequence

from hornbeam._engine.runtime import dispatch, loading, processor
from hornbeam._engine.runtime.signatures import Variant, declared_lists, declared_signatures


def declared_variants(levels: Sequence[str]) -> Iterator[tuple[Variant, Sequence[str]]]:
    """Each variant, with the levels to compile it for."""
    is_x86 = levels[0] in processor.X86_LEVELS
    baseline = [processor.X86_LEVELS[0] if is_x86 else levels[0]]
    yield dispatch.TRAMPOLINE, baseline
    if is_x86:
        yield Variant(processor.x86_level, ()), baseline
    for name in declared_lists():
        function = dispatch.KERNELS[name].function
        for signature in declared_signatures(name):
            yield Variant(function, signature), levels


def variants_to_compile() -> list[tuple[Variant, str]]:
    """The declared variants that the package's library lacks for this processor."""
    return [
        (variant, level)
        for variant, [level] in declared_variants([dispatch.processor_level()])
        if not loading.library_level(variant, level)
    ]


def describe_kernels() -> dict[str, str]:
    """Where the kernels' code comes from, and the processor level that it is for."""
    level = dispatch.processor_level()
    *_, (any_kernel, _) = declared_variants([level])
    if built := loading.library_level(any_kernel, level):
        return {"kernels": str(loading.LIBRARY_PATH), "cpu_level": built}
    return {"kernels": "compiled on demand", "cpu_level": level}
