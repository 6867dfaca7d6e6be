import sys
import zipfile
from email.parser import BytesParser

import pytest
from packaging.requirements import Requirement


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def requirements(wheel, extra=""):
    [text] = (data for name, data in contents(wheel).items() if name.endswith("/METADATA"))
    listed = map(Requirement, BytesParser().parsebytes(text).get_all("Requires-Dist"))
    return {r.name for r in listed if not r.marker or r.marker.evaluate({"extra": extra})}


def test_one_wheel_serves_every_python_from_3_11(full_wheel, slim_wheel):
    assert "-cp311-abi3-" in full_wheel.name
    assert "-cp311-abi3-" in slim_wheel.name


def test_the_slim_wheel_has_the_same_code(full_wheel, slim_wheel):
    full, slim = (
        {name: data for name, data in contents(wheel).items() if name.startswith("hornbeam/")}
        for wheel in (full_wheel, slim_wheel)
    )
    assert full == slim
    assert sum("libkernels" in name for name in full) == 1


def test_the_slim_wheel_needs_numpy_alone_and_offers_the_rest(full_wheel, slim_wheel):
    assert requirements(slim_wheel) == {"numpy"}
    assert requirements(slim_wheel, "full") == requirements(full_wheel)
    assert requirements(slim_wheel, "dask") == requirements(full_wheel, "dask")


@pytest.mark.skipif(sys.platform != "linux", reason="manylinux is for Linux")
def test_auditwheel_confirms_the_tag(run, full_wheel):
    platform = full_wheel.stem.rpartition("-")[2]
    shown = " ".join(run("-m", "auditwheel", "show", full_wheel).stdout.split())
    minor = int(shown.partition('platform tag: "manylinux_2_')[2].partition("_")[0])
    assert minor <= int(platform.split("_")[2])
