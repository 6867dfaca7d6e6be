"""`hornbeam run`."""

import os
import subprocess
import sys
from typing import Annotated

import typer

from hornbeam import _alias

# Everything after the script's name is the script's own, even --help.
SETTINGS = {"allow_interspersed_args": False, "ignore_unknown_options": True}


def run(
    command: Annotated[
        list[str],
        typer.Argument(
            metavar="SCRIPT", help="The script and its own arguments. -m MODULE works too."
        ),
    ],
) -> None:
    """Run a Python script in which `import xgboost` gives hornbeam."""
    path = os.pathsep.join(filter(None, [_alias.FOLDER, os.environ.get("PYTHONPATH")]))
    arguments, environment = [sys.executable, *command], os.environ | {"PYTHONPATH": path}
    if sys.platform == "win32":  # There, exec returns to the shell before the script ends.
        raise typer.Exit(subprocess.call(arguments, env=environment))
    os.execve(sys.executable, arguments, environment)
