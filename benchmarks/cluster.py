"""Training on two one-thread Dask workers on loopback, beside `xgboost.dask`."""

import argparse
import logging
import pickle
from functools import partial
from typing import Any

import dask
import dask.array as da
import xgboost.dask
from distributed import Client, LocalCluster
from sklearn.metrics import log_loss
from xgboost.collective import Config

import hornbeam.dask
from benchmarks import tables
from benchmarks.disk import PARAMS
from benchmarks.turns import take_turns
from hornbeam.dask._session import DaskCommunicator

_PARTITIONS, _FEW_ROWS = 8, 20_000

# The scheduler serves HTTP even without a dashboard, and would take the same port each time.
LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    "threads_per_worker": 1,
    "memory_limit": 0,
    "silence_logs": logging.CRITICAL,
}


def _table(client: Client, rows: int) -> list[da.Array]:
    size = rows // _PARTITIONS
    parts = [dask.delayed(tables.continuous_part)(number, size) for number in range(_PARTITIONS)]
    arrays = [
        da.concatenate([da.from_delayed(part[at], shape, "f4") for part in parts])
        for at, shape in enumerate([(size, 28), (size,)])
    ]
    return client.persist(arrays)


def _train(library: Any, client: Client, table: list[da.Array], rounds: int) -> Any:
    options = {"coll_cfg": Config(tracker_host_ip="127.0.0.1")} if library is xgboost.dask else {}
    matrix = library.DaskQuantileDMatrix(client, *table)
    return library.train(client, PARAMS | {"eta": 0.1}, matrix, rounds, **options)["booster"]


def _note_messages() -> None:
    """On a worker: from now on, list the size of each message that it sends."""
    send, sizes = DaskCommunicator.send, []

    def noting(link: Any, rank: int, step: int, value: Any) -> None:
        sizes.append(len(pickle.dumps(value)))
        send(link, rank, step, value)

    DaskCommunicator.send, DaskCommunicator.sizes = noting, sizes


def _messages_of_a_round(client: Client, table: list[da.Array]) -> list[int]:
    """Those of the second round, which has none of the first one's preparations."""
    client.run(_note_messages)
    logs = []
    for rounds in (1, 2):
        _train(hornbeam.dask, client, table, rounds)
        logs.append(max(client.run(lambda: DaskCommunicator.sizes).values(), key=len))
    return logs[1][2 * len(logs[0]) :]


def compare(client: Client, rows: int, rounds: int, repeats: int) -> None:
    table, libraries = _table(client, rows), (hornbeam.dask, xgboost.dask)
    for library in libraries:  # Imports, and hornbeam's kernels.
        _train(library, client, table, 2)
    jobs = [partial(_train, library, client, table, rounds) for library in libraries]
    seconds, models = take_turns(jobs, repeats)
    values, labels = tables.continuous_part(_PARTITIONS, rows // _PARTITIONS)
    print("| library | seconds | x XGBoost | held-out log loss |\n| --- | ---: | ---: | ---: |")
    for library, time, model in zip(libraries, seconds, models, strict=True):
        loss = log_loss(labels, model.inplace_predict(values))
        print(f"| {library.__name__} | {time:.2f} | {seconds[1] / time:.2f} | {loss:.4f} |")

    few = _table(client, min(rows, _FEW_ROWS))
    jobs = [partial(_train, hornbeam.dask, client, few, each) for each in (1, 1 + rounds)]
    (short, long), _ = take_turns(jobs, repeats)
    print(f"\nA round on {len(few[0]):,} rows takes {(long - short) / rounds * 1e3:.1f} ms.")
    sizes = _messages_of_a_round(client, table)
    print(f"In a round, a worker sends {len(sizes)} messages, of {sum(sizes):,} bytes: {sizes}")


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000, help="of 28 columns")
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    asked = parser.parse_args(words)
    if asked.rows < 10 * _PARTITIONS or min(asked.rounds, asked.repeats) < 1:
        parser.error(f"--rows must be {10 * _PARTITIONS} or more, and the others 1 or more")
    with LocalCluster(n_workers=2, **LOOPBACK) as cluster, Client(cluster) as client:
        compare(client, asked.rows, asked.rounds, asked.repeats)


if __name__ == "__main__":
    main()
