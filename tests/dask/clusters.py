"""Dask clusters on loopback, and tables as their collections."""

from contextlib import contextmanager

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.utils import clear_known_categories
from distributed import Client, LocalCluster

from benchmarks.cluster import LOOPBACK
from hornbeam import dask as dxgb
from tests.batches import cut, own_categories


@contextmanager
def local_client(workers, **options):
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        LocalCluster(n_workers=workers, **LOOPBACK | options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def collection(parts):
    delayed = [dask.delayed(part.copy)() for part in parts]
    if isinstance(parts[0], pd.DataFrame):
        return dd.from_delayed(delayed, meta=clear_known_categories(parts[-1].iloc[:0]))
    pairs = zip(delayed, parts, strict=True)
    return da.concatenate([da.from_delayed(one, part.shape, meta=part[:0]) for one, part in pairs])


def spread(table, *ends):
    """The table in uneven partitions with their own categories, and its fields in others."""
    rows = table.values.shape[0]
    parts = cut(
        table.changed(**dict.fromkeys(table.info, np.empty(rows))), *ends or (0, 1, 130, 130)
    )
    if isinstance(table.values, pd.DataFrame):
        parts = list(map(own_categories, parts))
    fields = {name: da.from_array(each, 1 + len(each) // 3) for name, each in table.info.items()}
    return table.changed(values=collection([part.values for part in parts]), **fields)


def matrix_of(client, table, kind=dxgb.DaskDMatrix, **options):
    parts = spread(table)
    return kind(client, parts.values, **parts.info, **options)
