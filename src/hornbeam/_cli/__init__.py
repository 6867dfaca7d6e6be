"""The `hornbeam` command."""

from collections.abc import Sequence

from hornbeam._cli.messages import reporting
from hornbeam._cli.signals import exiting_on_signals
from hornbeam._extras import needing_extras


def main(args: Sequence[str] | None = None) -> None:
    """Run a command, and exit with its status."""
    with reporting(), exiting_on_signals(), needing_extras("This command"):
        from hornbeam._cli.app import app  # Here, so that Ctrl-C during the import is quiet too.

        app(args, prog_name="hornbeam")
