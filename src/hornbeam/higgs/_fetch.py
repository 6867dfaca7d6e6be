"""Downloading the CERN Open Data file."""

import os
import shutil
import tempfile
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pooch

from hornbeam._api.progress import download_bar
from hornbeam._engine import naming_file, replacing, warn
from hornbeam.core import HornbeamError

_NAME = "atlas-higgs-challenge-2014-v2.csv.gz"
_URL = f"https://opendata.cern.ch/record/328/files/{_NAME}"
# As CERN's record of the file publishes them.
_BYTES = 65_630_848
_ADLER32 = 0xE4717BBE


def fetch(
    url: str | None = None,
    cache: str | os.PathLike[str] | None = None,
    *,
    progressbar: Any = False,
) -> Path:
    """Download the challenge's 818,238 events from CERN Open Data, unless they are in the cache.

    The file, whether new or cached, must have the size and the Adler-32 checksum that CERN
    publishes. A cached one that does not is downloaded again.

    Args:
        url: The HTTP address of an exact copy of the file. By default, CERN's own.
        cache: The folder to keep it in: by default `HORNBEAM_CACHE_DIR`, or the user's cache.
        progressbar: Whether to show a progress bar, or an object that Pooch's `HTTPDownloader`
            takes for one. By default, there is none.

    Returns:
        The path of the file, which `load` reads.
    """
    folder = cache or os.environ.get("HORNBEAM_CACHE_DIR") or pooch.os_cache("hornbeam")
    target = Path(folder).expanduser() / _NAME
    if target.exists():
        if (mismatch := _mismatch(target)) is None:
            return target
        warn(f"downloading again, since the cached file is damaged: {mismatch}")
        target.unlink()
    target.parent.mkdir(parents=True, exist_ok=True)
    url = url or _URL
    # Outside the cache, so that even a killed download leaves nothing there.
    with tempfile.TemporaryDirectory(prefix="hornbeam-") as scratch:
        download = Path(scratch) / _NAME
        _download(url, download, progressbar)
        if mismatch := _mismatch(download):
            raise HornbeamError(f"the download from {url} was not kept: {mismatch}")
        with replacing(target) as draft:
            shutil.copyfile(download, draft)
    return target


def _download(url: str, path: Path, progressbar: Any) -> None:
    with ExitStack() as stack:
        if progressbar is True:  # Pooch's own would need tqdm.
            progressbar = stack.enter_context(download_bar())
        downloader = pooch.HTTPDownloader(
            progressbar=progressbar,
            chunk_size=1 << 16,
            headers={"Accept-Encoding": "identity"},
            # Pooch leaves a response open if it stops before the end.
            hooks={"response": lambda response, **_: stack.enter_context(response)},
        )
        try:
            with naming_file(path):
                downloader(url, str(path), None)
        except OSError as error:  # Every error of the HTTP library is one.
            raise HornbeamError(f"cannot download {url}: {error}") from error


def _mismatch(path: Path) -> str | None:
    """How a file differs from CERN's, or None if it does not."""
    if (size := path.stat().st_size) != _BYTES:
        return f"it has {size:,} bytes, but CERN's has {_BYTES:,}."
    if (checksum := zlib.adler32(path.read_bytes())) != _ADLER32:
        return f"its checksum is adler32:{checksum:08x}, but CERN's is adler32:{_ADLER32:08x}."
    return None
