"""`hornbeam warmup`."""

import os


def warmup() -> None:
    """Compile the kernels now, so that later runs start at once."""
    from hornbeam._cli.progress import counted
    from hornbeam._cli.warmup_jobs import rehearsals
    from hornbeam._engine import HornbeamError, cache_folder
    from hornbeam.config import config_context

    folder = cache_folder()
    if folder is None or not os.access(folder, os.W_OK):
        raise HornbeamError(
            "There is no folder to keep compiled kernels in. Set HORNBEAM_CACHE_DIR to one that "
            "you can write to, and other users cannot."
        )
    # Two threads, so that the pool's own kernels are compiled even on one core.
    with config_context(verbosity=0, nthread=2):
        for rehearse in counted(list(rehearsals()), "Compiling"):
            rehearse()
    print(f"The kernels for this processor are in {folder}")
