"""A failed write names the user's file, and leaves the old one."""

import errno
import os
import shutil

import pytest

from hornbeam._engine.runtime.files import replacing, write_atomically
from tests.children import needs_linux


def no_space(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_full_disk_names_the_file(tmp_path, monkeypatch):
    path = tmp_path / "model.json"
    path.write_bytes(b"old")
    with pytest.raises(OSError, match=r"No space.*model\.json"), replacing(path):
        no_space()
    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(OSError, match=r"No space.*model\.json"):
        write_atomically(path, b"new")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


@needs_linux
def test_a_full_device_names_itself():
    with pytest.raises(OSError, match=r"No space.*/dev/full"):
        write_atomically("/dev/full", b"new")


def test_a_failed_rename_names_the_file_and_not_its_draft(tmp_path):
    def write():
        with replacing(tmp_path / "model.json") as draft:
            draft.write_bytes(b"new")
            (tmp_path / "model.json" / "taken").mkdir(parents=True)

    with pytest.raises(OSError, match=r"^[^']*'[^']*model\.json'$"):
        write()
    assert [each.name for each in tmp_path.iterdir()] == ["model.json"]


def test_an_error_about_another_file_keeps_its_name(tmp_path):
    with pytest.raises(OSError, match="absent"), replacing(tmp_path / "model.json") as draft:
        shutil.copyfile(tmp_path / "absent", draft)
