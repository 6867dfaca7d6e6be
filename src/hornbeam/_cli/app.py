"""The table of commands. Each imports the engine as it runs, so that `--help` is quick."""

from typing import Annotated

import typer

import hornbeam
from hornbeam._cli import higgs
from hornbeam._cli.cv import cv
from hornbeam._cli.demo import demo
from hornbeam._cli.evaluate import evaluate
from hornbeam._cli.export import export
from hornbeam._cli.inspect import inspect
from hornbeam._cli.predict import predict
from hornbeam._cli.report import report
from hornbeam._cli.run import SETTINGS, run
from hornbeam._cli.train import train
from hornbeam._cli.warmup import warmup

app = typer.Typer(
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(train)
app.command()(cv)
app.command()(predict)
app.command()(evaluate)
app.command()(inspect)
app.command()(report)
app.command()(export)
app.command(context_settings=SETTINGS)(run)
app.command()(demo)
app.command()(warmup)
app.add_typer(higgs.app, name="higgs")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hornbeam {hornbeam.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Gradient-boosted trees: train on a table, then score new rows."""
