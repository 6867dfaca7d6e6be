"""`hornbeam higgs simulate`."""

from enum import StrEnum
from typing import Annotated

import typer


class Layout(StrEnum):
    training = "training"
    test = "test"
    cern = "cern"


class Only(StrEnum):
    signal = "signal"
    background = "background"


def simulate(
    out: Annotated[
        str, typer.Option(metavar="FILE", help="A .csv, .csv.gz, .parquet or .root file.")
    ] = "toy_events.csv",
    events: Annotated[int, typer.Option(metavar="N", min=1, help="How many events.")] = 10_000,
    layout: Annotated[
        Layout, typer.Option(help="Kaggle's training or unlabelled test file, or CERN's.")
    ] = Layout.training,
    only: Annotated[
        Only | None, typer.Option(help="Write just these of the events, as a sample with no Label.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The random seed.")] = 0,
) -> None:
    """Write toy events in the challenge's layout, to try the other commands on."""
    from hornbeam import higgs
    from hornbeam._cli.output import check_writable
    from hornbeam._engine import HornbeamError
    from hornbeam._tabular.formats import table_writer
    from hornbeam._tabular.formats.root_names import split_root_name
    from hornbeam.higgs._layout import UNDEFINED

    if only is not None and layout == Layout.test:
        raise HornbeamError("--only needs labelled events, which --layout test does not have.")
    check_writable((split_root_name(out) or (out,))[0], "--out", inputs=[])
    write = table_writer(out)
    toys = higgs.simulate(events, layout=layout.value, seed=seed)
    if only is not None:
        label = "s" if only == Only.signal else "b"
        toys = toys[toys["Label"] == label].drop(columns="Label")
    write(toys.fillna(dict.fromkeys(higgs.FEATURES, UNDEFINED)).astype({"PRI_jet_num": int}))
    print(
        f"Wrote {len(toys):,} toy events to {out}. They are for trying the tools, not for physics."
    )
