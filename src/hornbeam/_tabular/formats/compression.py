"""Turning a compressed, encoded or piped file into a plain one that can be read twice."""

import bz2
import gzip
import io
import lzma
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from hornbeam._engine import HornbeamError, naming_file
from hornbeam._tabular.formats import sql


@contextmanager
def _open_zip(path: Path, _mode: str) -> Iterator[Any]:
    with zipfile.ZipFile(path) as archive:
        # Finder adds a folder of its own to an archive.
        files = [
            each
            for each in archive.infolist()
            if not each.is_dir() and not each.filename.startswith("__MACOSX/")
        ]
        if len(files) != 1:
            raise HornbeamError(f"'{path}' holds {len(files):,} files. Unpack it, and name one.")
        try:
            stream = archive.open(files[0])
        except RuntimeError as error:  # A password, or a method that Python lacks.
            raise HornbeamError(f"'{path}' is encrypted or oddly packed. Unpack it.") from error
        with stream:
            yield stream


_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}
_ZSTD = ".zst"


def format_suffix(path: Path) -> str:
    """The suffix under the compression's: `.csv` for `DATA.CSV.gz`."""
    return (Path(path.stem) if _is_compressed(path) else path).suffix.lower()


def plain_bytes(database: sql.Database, path: Path) -> Path:
    """The file itself, or a copy if it is compressed or a pipe."""
    if path.is_file() and not _is_compressed(path):
        return path
    copy = database.scratch / "bytes"
    with naming_file(copy), _decompressed(database, path) as stream, copy.open("wb") as out:
        shutil.copyfileobj(stream, out)
    return copy


def plain_text(database: sql.Database, path: Path, encoding: str | None) -> Path:
    """A copy in UTF-8 with one kind of line end, and with lines of spaces made empty."""
    copy = database.scratch / "text"
    with (
        naming_file(copy),
        _decompressed(database, path) as stream,
        copy.open("w", encoding="utf-8", newline="") as out,
    ):
        try:
            with io.TextIOWrapper(stream, encoding=encoding or "utf-8-sig") as lines:
                out.writelines(line if line.strip(" \n") else "\n" for line in lines)
        except LookupError as error:
            raise HornbeamError(
                f"--encoding {encoding!r} is not known. Try utf-8, utf-16 or cp1252."
            ) from error
        except UnicodeError as error:
            raise HornbeamError(
                f"'{path}' is not {encoding or 'UTF-8'} text. Name its encoding, such as "
                "--encoding cp1252 or --encoding utf-16. If it is compressed or Parquet, "
                "its name must end in .gz, .zst, .bz2, .xz, .zip or .parquet."
            ) from error
    return copy


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() in (*_OPENERS, _ZSTD)


@contextmanager
def _decompressed(database: sql.Database, path: Path) -> Iterator[BinaryIO]:
    """A stream of the file's decompressed bytes."""
    suffix = path.suffix.lower()
    source = _decompress_zstd(database, path) if suffix == _ZSTD else path
    try:
        with _OPENERS.get(suffix, open)(source, "rb") as stream:
            yield stream
    except (EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        # gzip and bz2 report damage as an OSError with no number; a full disk has one.
        if isinstance(error, OSError) and error.errno:
            raise
        raise HornbeamError(
            f"'{path}' is damaged, cut short or not a {suffix} file: {error}."
        ) from error


def _decompress_zstd(database: sql.Database, path: Path) -> Path:
    """Decompress zstd, which Python lacks before 3.14: DuckDB copies each line as one cell."""
    copy = database.scratch / "unpacked"
    whole_lines = "header false, delimiter '\x01', quote '', escape ''"
    database.rows("CREATE TABLE lines (line VARCHAR)")
    database.rows(
        f"COPY lines FROM {sql.file(path)} (format csv, compression zstd, auto_detect false, "
        f"strict_mode false, {whole_lines})"
    )
    database.rows(f"COPY lines TO {sql.literal(str(copy))} (format csv, {whole_lines})")
    database.rows("DROP TABLE lines")
    return copy
