"""Choosing where `hornbeam train` keeps its rows: in memory, on disk or on a cluster."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from hornbeam._cli import fitting, streaming
from hornbeam._cli.examples import Roles
from hornbeam._cli.messages import once_each
from hornbeam._cli.spooling import Spool
from hornbeam._engine import HornbeamError
from hornbeam._tabular.formats import Dialect, files_in


def _check(parameters: dict[str, Any], memory: int | None, scheduler: str | None) -> None:
    """Before any of the data is read, which may take long."""
    if memory and scheduler:
        raise HornbeamError("give either --memory-limit or --scheduler, not both.")
    flag = "--scheduler" if scheduler else "--memory-limit"
    if "validation_fraction" in parameters:
        raise HornbeamError(f"validation_fraction does not go with {flag}. Use --valid DATA.")
    refused = [("booster", "gblinear"), ("tree_method", "exact")]
    refused += [("objective", "survival:cox") if scheduler else ("tree_method", "approx")]
    for name, value in refused:
        if parameters.get(name) == value:
            raise HornbeamError(f"{name}={value} needs the data in memory here, not {flag}.")


@contextmanager
def job_for(
    data: str,
    valid: str | None,
    dialect: Dialect,
    roles: Roles,
    parameters: dict[str, Any],
    memory: int | None,
    scheduler: str | None,
) -> Iterator[fitting.Job]:
    if scheduler == "":  # Dask would start a cluster of its own, or take one from its settings.
        raise HornbeamError("--scheduler needs an address, such as tcp://host:8786.")
    if memory or scheduler:
        _check(parameters, memory, scheduler)
    elif all(each is None or files_in(each) == [each] for each in (data, valid)):
        yield fitting.prepare(data, valid, dialect, roles, parameters)
        return
    with ExitStack() as stack:
        store: streaming.Store[Any]
        if scheduler is None:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="hornbeam-"))
            store = Spool(Path(scratch), dialect, memory)
        else:
            try:
                from hornbeam._cli.cluster import connected
            except ImportError as error:
                raise HornbeamError(str(error)) from None
            store = stack.enter_context(connected(scheduler, dialect, parameters))
        with once_each():
            job = streaming.prepare(store, data, valid, roles, parameters)
        yield job
