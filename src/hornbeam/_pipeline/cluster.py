"""Training on a Dask cluster, whose workers read the files themselves."""

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from hornbeam import dask
from hornbeam._engine import Cluster, HornbeamError, holding_warnings
from hornbeam._pipeline.data import MatrixEncoder
from hornbeam._tabular.chunk import Chunk
from hornbeam._tabular.chunk_reader import ChunkReader
from hornbeam._tabular.chunk_summary import ChunkSummary
from hornbeam._tabular.diagnostics import WarningFilter, warn_of_empty_files
from hornbeam._tabular.formats import Dialect, NoRowsError, map_chunks
from hornbeam._tabular.sources import Scanned
from hornbeam.core import Booster
from hornbeam.dask._client import results_of
from hornbeam.dask._collections import Partitions
from hornbeam.dask._training import evaluate

# Each task returns a pair: the rows, which stay on the worker, and a summary for the client.


def _read_file(reader: ChunkReader, dialect: Dialect, path: str) -> tuple[Chunk | None, Any]:
    chunk, summary = None, None
    with holding_warnings() as warnings, suppress(NoRowsError):
        [(chunk, summary)] = map_chunks(reader, path, dialect, None)
    return chunk, (summary, warnings)


def _encode(encoder: MatrixEncoder, read: tuple[Chunk, Any]) -> tuple[dict[str, Any], list[str]]:
    arguments = encoder.arguments(read[0])
    return arguments, [name for name, each in arguments.items() if each is not None]


def _argument(name: str, encoded: tuple[dict[str, Any], list[str]]) -> Any:
    return encoded[0][name]


def _class_weights(encoder: MatrixEncoder, cluster: Cluster, fields: dict[str, Any]) -> Any:
    return {"weight": encoder.weights(fields.get("label"), fields.get("weight"), cluster)}


class OnCluster:
    """Storage on a Dask cluster. Each file is one chunk and one partition, held as a future.

    With `keeps_values`, workers keep the rows' values and not only their bins.
    """

    def __init__(self, client: Any, dialect: Dialect, keeps_values: bool) -> None:
        self._client, self._dialect, self._keeps_values = client, dialect, keeps_values

    def source(self, reader: ChunkReader, files: list[str]) -> Iterator[tuple[Any, ChunkSummary]]:
        paths = [str(Path(name).expanduser().absolute()) for name in files]
        futures = self._client.map(partial(_read_file, reader, self._dialect), paths, pure=False)
        once = WarningFilter()
        summaries, empty = self._summaries(futures), []
        for name, future, (summary, warnings) in zip(files, futures, summaries, strict=True):
            if summary is None:
                empty.append(name)
                continue
            for message in warnings:
                once.warn(message, summary.source)
            yield future, summary
        warn_of_empty_files(empty)

    def matrix(self, part: Scanned, encoder: MatrixEncoder, binning: dict[str, Any]) -> Any:
        futures = self._client.map(partial(_encode, encoder), part.chunks, pure=False)
        part.chunks.clear()
        partitions, names = Partitions(futures), self._summaries(futures)[0]
        arguments: dict[str, Any] = {
            name: partitions.map(partial(_argument, name)) for name in names
        }
        matrix: dask.DaskDMatrix
        if self._keeps_values:
            matrix = dask.DaskDMatrix(self._client, **arguments, missing=binning["missing"])
        else:
            matrix = dask.DaskQuantileDMatrix(self._client, **arguments, **binning)
        if encoder.class_weight:
            matrix._encode_fields = partial(_class_weights, encoder)
        return matrix

    def train(
        self, parameters: dict[str, Any], matrix: Any, rounds: int, **options: Any
    ) -> Booster:
        return dask.train(self._client, parameters, matrix, rounds, **options)["booster"]

    def scores(self, booster: Booster, evals: Sequence[tuple[Any, str]]) -> dict[str, float]:
        scores = evaluate(self._client, booster, evals)
        return {"-".join(names): score for names, score in scores.items()}

    def _summaries(self, futures: list[Any]) -> list[Any]:
        """Fetch the second item of each task's pair."""
        return list(results_of(self._client, self._client.map(operator.itemgetter(1), futures)))


@contextmanager
def on_cluster(address: str, dialect: Dialect, keeps_values: bool) -> Iterator[OnCluster]:
    """Connect to a scheduler. Dask's own configuration gives any certificates, and the timeout."""
    from distributed import Client  # After hornbeam.dask, which says how to install it.

    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise HornbeamError(f"cannot reach the Dask scheduler at '{address}': {error}") from None
    with client:
        yield OnCluster(client, dialect, keeps_values)
