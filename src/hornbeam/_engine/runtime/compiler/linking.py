"""Linking objects into a shared library, with the linkers in the `ziglang` package.

The library calls only CPython and the C library's `memset` and its kin, and needs no start-up code.
"""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from hornbeam._engine.runtime.declarations import DECLARED
from hornbeam._engine.runtime.processor import ARM_LEVELS, X86_LEVELS


class Target(NamedTuple):
    """A system and an architecture that the library can be built for, from any of them."""

    system: str
    """As in `sys.platform`."""
    triple: str
    levels: tuple[str, ...]
    """Those that a published wheel holds."""


TARGETS = {
    "linux-x86_64": Target("linux", "x86_64-unknown-linux-gnu", X86_LEVELS[1:]),
    "linux-aarch64": Target("linux", "aarch64-unknown-linux-gnu", ARM_LEVELS),
    "darwin-arm64": Target("darwin", "arm64-apple-macosx11.0.0", ARM_LEVELS),
    "win32-amd64": Target("win32", "x86_64-pc-windows-msvc", X86_LEVELS[1:]),
}


def _zig(*words: str, folder: Path | None = None) -> None:
    command = [sys.executable, "-m", "ziglang", *words]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def check_linker() -> None:
    """Raise `CalledProcessError` if the linker does not run, before time is spent on compiling."""
    _zig("version")


def _write_exports(path: Path, library: str, names: list[str]) -> None:
    path.write_text("\n".join([f"LIBRARY {library}", "EXPORTS", *names, ""]))


def _link_dll(files: list[str], symbols: list[str], scratch: Path, library: Path) -> None:
    """A DLL names each of its exports, and the DLL that each of its imports comes from."""
    imports = {
        "python3": [function.__name__ for function in DECLARED.externals],
        "vcruntime140": ["memcpy", "memmove", "memset"],
        "ntdll": ["__chkstk"],
    }
    for name, functions in imports.items():
        _write_exports(scratch / f"{name}.def", f"{name}.dll", functions)
        _zig(
            "dlltool", "-m", "i386:x86-64", "-d", f"{name}.def", "-l", f"{name}.lib", folder=scratch
        )
    _write_exports(scratch / "exports.def", library.name, symbols)
    options = ["/dll", "/noentry", "/noimplib", "/Brepro", "/def:exports.def", f"/out:{library}"]
    # Code that uses floats names this marker of Microsoft's run time, and never reads it.
    options.append("/alternatename:_fltused=__ImageBase")
    _zig("lld-link", *options, *files, *(f"{name}.lib" for name in imports), folder=scratch)


def link(target: Target, objects: dict[str, bytes], scratch: Path, library: Path) -> None:
    """Link objects, given by the symbol that each exports, by way of files in `scratch`."""
    files = [f"{index}.o" for index in range(len(objects))]
    for name, code in zip(files, objects.values(), strict=True):
        (scratch / name).write_bytes(code)
    if target.system == "win32":
        _link_dll(files, list(objects), scratch, library)
    elif target.system == "darwin":
        options = ["-target", "aarch64-macos.11.0", "-undefined", "dynamic_lookup"]
        _zig("cc", "-shared", *options, "-o", str(library), *files, folder=scratch)
    else:
        _zig("ld.lld", "-shared", "--strip-all", "-o", str(library), *files, folder=scratch)
