"""`hornbeam warmup`."""

import os


def warmup() -> None:
    """Compile any kernels that this install lacks, so that later runs start at once."""
    from hornbeam._cli.progress import counted
    from hornbeam._engine import HornbeamError, cache_folder, object_code, variants_to_compile
    from hornbeam.config import config_context

    with config_context(verbosity=0):
        variants = variants_to_compile()
        if not variants:
            print("The kernels for this processor are built in, so there is nothing to compile.")
            return
        folder = cache_folder()
        if folder is None or not os.access(folder, os.W_OK):
            raise HornbeamError(
                "There is no folder to keep compiled kernels in. Set HORNBEAM_CACHE_DIR to one "
                "that you can write to, and other users cannot."
            )
        for variant, level in counted(variants, "Compiling"):
            object_code(variant, level)
    print(f"The kernels for this processor are in {folder}")
