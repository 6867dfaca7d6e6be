"""Building the archive of every declared kernel's PTX. The build back end runs this module."""

import argparse
import json
import pkgutil
import zipfile
from pathlib import Path

from hornbeam._engine.cuda_runtime.ptx import ARCHIVE_PATH, DECLARED_FILE, entry_name
from hornbeam._engine.cuda_runtime.ptx_compiler import compile_ptx
from hornbeam._engine.runtime.signatures import ENGINE, Variant, as_tuples


def build_archive(folder: Path) -> None:
    declared = json.loads(DECLARED_FILE.read_bytes())
    with zipfile.ZipFile(folder / ARCHIVE_PATH.name, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, most_threads, signature in declared:
            variant = Variant(pkgutil.resolve_name(ENGINE + name), as_tuples(signature))
            archive.writestr(entry_name(variant, most_threads), compile_ptx(variant, most_threads))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    build_archive(parser.parse_args().folder)


if __name__ == "__main__":
    main()
