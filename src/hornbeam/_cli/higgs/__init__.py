"""`hornbeam higgs`."""

import typer

from hornbeam._cli.higgs.fetch import fetch
from hornbeam._cli.higgs.paper import paper
from hornbeam._cli.higgs.run import run
from hornbeam._cli.higgs.simulate import simulate

app = typer.Typer(
    help="The analysis of 'Higgs Boson Discovery with Boosted Trees'.", no_args_is_help=True
)
for _command in (run, paper, fetch, simulate):
    app.command()(_command)
