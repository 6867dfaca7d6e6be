"""`hornbeam higgs simulate`."""

from enum import StrEnum
from typing import Annotated

import typer


class Layout(StrEnum):
    training = "training"
    test = "test"
    cern = "cern"


def simulate(
    out: Annotated[
        str, typer.Option(metavar="FILE", help="A .csv, .csv.gz or .parquet file.")
    ] = "toy_events.csv",
    events: Annotated[int, typer.Option(metavar="N", min=1, help="How many events.")] = 10_000,
    layout: Annotated[
        Layout, typer.Option(help="Kaggle's training or unlabelled test file, or CERN's.")
    ] = Layout.training,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The random seed.")] = 0,
) -> None:
    """Write toy events in the challenge's layout, to try the other commands on."""
    from hornbeam import higgs
    from hornbeam._cli.output import check_writable
    from hornbeam._tabular.formats import table_writer
    from hornbeam.higgs._layout import UNDEFINED

    check_writable(out, "--out", inputs=[])
    write = table_writer(out)
    toys = higgs.simulate(events, layout=layout.value, seed=seed)
    write(toys.fillna(dict.fromkeys(higgs.FEATURES, UNDEFINED)).astype({"PRI_jet_num": int}))
    print(f"Wrote {events:,} toy events to {out}. They are for trying the tools, not for physics.")
