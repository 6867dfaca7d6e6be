"""Downloading the CERN Open Data file."""

import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pooch

from hornbeam._engine import replacing, warn
from hornbeam.core import HornbeamError
from hornbeam.higgs._events import load
from hornbeam.higgs._layout import SET_SIZES

_NAME = "atlas-higgs-challenge-2014-v2.csv.gz"
_URL = f"https://opendata.cern.ch/record/328/files/{_NAME}"
_EVENTS = sum(SET_SIZES.values())


def fetch(
    url: str | None = None,
    cache: str | os.PathLike[str] | None = None,
    *,
    progressbar: Any = False,
) -> Path:
    """The path of the challenge's 818,238 events, downloaded unless a sound copy is in the cache.

    A file counts as sound if it unpacks whole, and has the CERN layout and the right row count.

    Args:
        url: A mirror's HTTP address, in place of CERN's.
        cache: The folder to keep it in: by default `HORNBEAM_CACHE_DIR`, or the user's cache.
        progressbar: As for Pooch's `HTTPDownloader`.
    """
    folder = cache or os.environ.get("HORNBEAM_CACHE_DIR") or pooch.os_cache("hornbeam")
    target = Path(folder).expanduser() / _NAME
    if target.exists():
        if (fault := _fault(target)) is None:
            return target
        warn(f"downloading again, since the cached file is unsound: {fault}")
        target.unlink()
    target.parent.mkdir(parents=True, exist_ok=True)
    url = url or _URL
    # Outside the cache, so that even a killed download leaves nothing there.
    with tempfile.TemporaryDirectory(prefix="hornbeam-") as scratch:
        download = Path(scratch) / _NAME
        _download(url, download, progressbar)
        if fault := _fault(download):
            raise HornbeamError(f"the download from {url} was not kept: {fault}")
        with replacing(target) as draft:
            shutil.copyfile(download, draft)
    return target


def _download(url: str, path: Path, progressbar: Any) -> None:
    with ExitStack() as responses:  # Pooch leaves one open if it stops before the end.
        downloader = pooch.HTTPDownloader(
            progressbar=progressbar,
            chunk_size=1 << 16,
            headers={"Accept-Encoding": "identity"},
            hooks={"response": lambda response, **_: responses.enter_context(response)},
        )
        try:
            downloader(url, str(path), None)
        except OSError as error:  # Every error of the HTTP library is one.
            raise HornbeamError(f"cannot download {url}: {error}") from error


def _fault(path: Path) -> str | None:
    try:
        events = load(path)
    except HornbeamError as error:
        return str(error).replace(str(path), _NAME)
    if "KaggleSet" not in events:
        return "it has no column 'KaggleSet'."
    if len(events) != _EVENTS:
        return f"it holds {len(events):,} events, not {_EVENTS:,}."
    return None
