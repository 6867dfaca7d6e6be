"""The build back end, where it cannot link. `tests/wheel` has the wheels that it can."""

import contextlib
import zipfile
from email.parser import BytesParser
from pathlib import Path

import pytest
from hornbeam_build import build_wheel
from packaging.requirements import Requirement

import hornbeam

ROOT = Path(__file__).parents[1]
INFO = f"hornbeam-{hornbeam.__version__}.dist-info"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    (folder / "ziglang.py").write_text("raise SystemExit('This linker does not run.')")
    with contextlib.chdir(ROOT), pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder))
        name = build_wheel(str(folder))
    with zipfile.ZipFile(folder / name) as archive:
        yield archive


def test_without_a_linker_the_wheel_is_pure_python(wheel):
    assert wheel.filename.endswith("-py3-none-any.whl")
    assert b"Root-Is-Purelib: true" in wheel.read(f"{INFO}/WHEEL")


def test_the_wheel_holds_the_sources_and_the_typing_marker_and_nothing_else(wheel):
    kinds = ("py", "pyi", "json", "html", "css", "h", "C")
    paths = (path for kind in kinds for path in (ROOT / "src").rglob(f"*.{kind}"))
    sources = {path.relative_to(ROOT / "src").as_posix() for path in paths}
    shipped = {name for name in wheel.namelist() if not name.startswith(INFO)}
    assert shipped == sources | {"hornbeam/py.typed"}
    assert {name.partition("/")[0] for name in shipped} == {"hornbeam"}


def test_the_wheel_installs_the_command(wheel):
    assert b"[console_scripts]\nhornbeam = " in wheel.read(f"{INFO}/entry_points.txt")


def test_the_wheel_needs_python_3_11_and_neither_peer(wheel):
    metadata = BytesParser().parsebytes(wheel.read(f"{INFO}/METADATA"))
    assert metadata["Requires-Python"] == ">=3.11"
    needed = {Requirement(line).name for line in metadata.get_all("Requires-Dist")}
    assert "numba" in needed
    assert not needed & {"xgboost", "xgboost-cpu", "lightgbm"}
