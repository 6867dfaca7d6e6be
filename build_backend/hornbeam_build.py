"""The build back end: Hatchling's, with the compiled kernels added to each wheel.

An install builds them for its own processor. `python build_backend/hornbeam_build.py` builds the
wheels to publish, `hornbeam` and `hornbeam-slim`, for every processor of an architecture. Those
also hold the PTX of the GPU's kernels.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from hatchling import build as hatchling
from hatchling.build import (
    build_editable,
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
)

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
]

_THIS_TARGET = f"{sys.platform}-{platform.machine().lower()}"
_PUBLISHED_PLATFORMS = {
    "linux-x86_64": "manylinux_2_17_x86_64",
    "linux-aarch64": "manylinux_2_17_aarch64",
    "darwin-arm64": "macosx_11_0_arm64",
    "win32-amd64": "win_amd64",
}


def _run_compiler(module: str, *arguments: str | Path) -> None:
    command = [sys.executable, "-B", "-m", f"hornbeam._engine.{module}"]
    # pip lends the build's requirements through PYTHONPATH, so that must stay.
    paths = os.pathsep.join(filter(None, ["src", os.environ.get("PYTHONPATH")]))
    with tempfile.TemporaryDirectory() as cache:
        settings = {"PYTHONPATH": paths, "HORNBEAM_CACHE_DIR": cache, "ZIG_GLOBAL_CACHE_DIR": cache}
        subprocess.run([*command, *arguments], env=os.environ | settings, check=True)


def _build_library(folder: Path, target: str, *flags: str) -> dict[str, Path]:
    """The CPU's kernels, by their path in a wheel."""
    _run_compiler("runtime.compiler.library", target, folder, *flags)
    [library] = folder.glob("libkernels.*")
    return {f"hornbeam/_engine/runtime/{library.name}": library}


def _build_ptx(folder: Path) -> dict[str, Path]:
    """The GPU's kernels, likewise."""
    _run_compiler("cuda_runtime.archive", folder)
    [archive] = folder.glob("gpu_kernels.*")
    return {f"hornbeam/_engine/cuda_runtime/{archive.name}": archive}


def _slim_metadata(metadata: str) -> str:
    """Of the requirements, only NumPy stays. The others become `full`, and join every extra."""
    headers, _, description = metadata.partition("\n\n")
    extras = ["full", *re.findall(r"(?m)^Provides-Extra: (.+)", headers)]
    marker = " or ".join(f"extra == '{extra}'" for extra in extras)
    lines = []
    for line in headers.splitlines():
        if line.startswith("Name:"):
            line = "Name: hornbeam-slim"
        elif line.startswith("Requires-Dist:") and not re.search(r": numpy\b|extra ==", line):
            line += f"; {marker}"
        lines.append(line)
    return "\n".join([*lines, "Provides-Extra: full", "", description])


def _repack(
    pure: Path, kernels: dict[str, Path], tag: str, folder: Path, *, slim: bool = False
) -> Path:
    """A pure wheel again, with the kernels' files and a platform's tag."""
    from wheel.wheelfile import WheelFile

    name, version, _ = pure.name.split("-", 2)
    target = folder / f"{'hornbeam_slim' if slim else name}-{version}-{tag}.whl"
    with WheelFile(pure) as source, WheelFile(target, "w") as wheel:
        for path, file in kernels.items():
            wheel.write(file, path)
        for item in source.infolist():
            content = source.read(item)
            if item.filename == source.record_path:
                continue
            if item.filename.endswith(".dist-info/WHEEL"):
                text = content.decode().replace("Purelib: true", "Purelib: false")
                content = text.replace("py3-none-any", tag).encode()
            if item.filename.endswith(".dist-info/METADATA") and slim:
                content = _slim_metadata(content.decode()).encode()
            path = item.filename.replace(source.dist_info_path, wheel.dist_info_path)
            wheel.writestr(path, content)
    return target


def get_requires_for_build_wheel(config_settings: dict[str, Any] | None = None) -> list[str]:
    """The compiler and the linker, on the systems that have both."""
    if _THIS_TARGET not in _PUBLISHED_PLATFORMS:
        return []
    with Path("pyproject.toml").open("rb") as file:
        groups = tomllib.load(file)["dependency-groups"]
    return [*groups["compiler"], *groups["build"]]


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    """A wheel for this processor. If the library cannot be built, it is pure Python."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        try:
            kernels = _build_library(scratch, _THIS_TARGET)
        except subprocess.CalledProcessError:
            print("hornbeam: no library was built, so kernels will compile on first use.")
            return hatchling.build_wheel(wheel_directory)
        pure = scratch / hatchling.build_wheel(name)
        tag = "py3-none-" + re.sub("[-.]", "_", sysconfig.get_platform())
        return _repack(pure, kernels, tag, Path(wheel_directory)).name


def main() -> None:
    parser = argparse.ArgumentParser(description="Build the wheels to publish.")
    parser.add_argument("--target", choices=_PUBLISHED_PLATFORMS, default=_THIS_TARGET)
    parser.add_argument("--out", type=Path, default=Path("dist"))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        kernels = _build_library(scratch, arguments.target, "--all-levels")
        if not arguments.target.startswith("darwin"):  # NVIDIA has no driver for macOS.
            kernels |= _build_ptx(scratch)
        pure = scratch / hatchling.build_wheel(name)
        tag = f"cp311-abi3-{_PUBLISHED_PLATFORMS[arguments.target]}"
        for slim in (False, True):
            print(_repack(pure, kernels, tag, arguments.out, slim=slim))


if __name__ == "__main__":
    main()
