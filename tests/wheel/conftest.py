"""Tests of the wheels in `dist`. They run where `hornbeam[dask]` is installed from there."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def full_wheel():
    [path] = ROOT.glob("dist/hornbeam-*.whl")
    return path


@pytest.fixture(scope="session")
def slim_wheel():
    [path] = ROOT.glob("dist/hornbeam_slim-*.whl")
    return path


@pytest.fixture(scope="session")
def install(tmp_path_factory):
    """Make a new environment with some requirements, and return its Python."""

    def install(*requirements):
        folder = tmp_path_factory.mktemp("environment")
        python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet"]
        subprocess.run([*pip, *requirements], check=True)
        return python

    return install


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def run(tmp_path, cache):
    """Run a Python outside the checkout, with an empty kernel cache."""

    def run(*arguments, python=sys.executable, level="", succeeds=True):
        settings = {"HORNBEAM_CACHE_DIR": str(cache), "HORNBEAM_CPU_LEVEL": level}
        result = subprocess.run(
            [python, *arguments],
            cwd=tmp_path,
            env=os.environ | settings,
            capture_output=True,
            text=True,
        )
        assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
        return result

    return run
