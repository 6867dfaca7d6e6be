"""Pieces on a Dask cluster, whose workers read the files themselves."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hornbeam._cli import fitting
from hornbeam._cli.examples import Examples
from hornbeam._cli.features import Features
from hornbeam._cli.messages import note, noting
from hornbeam._cli.pieces import Reader
from hornbeam._cli.streaming import Store, Take
from hornbeam._cli.task import Task
from hornbeam._engine import Cluster, HornbeamError, holding_warnings, warn
from hornbeam._tabular.formats import Dialect, map_pieces
from hornbeam.core import Booster
from hornbeam.dask import DaskDMatrix, DaskQuantileDMatrix, train
from hornbeam.dask._partitions import Partitions
from hornbeam.dask._training import scores_of
from hornbeam.dask._waiting import results_of


def _read_file(reader: Reader, dialect: Dialect, name: str) -> tuple[Examples, Any]:
    notes: list[str] = []
    with holding_warnings() as warnings, noting(notes.append):
        [(examples, summary)] = map_pieces(reader, name, dialect, None)
    return examples, (summary, notes, warnings)


def _arguments(task: Task, features: Features, read: tuple[Examples, Any]) -> tuple[Any, Any]:
    with holding_warnings() as warnings:
        arguments = read[0].arguments(task, features)
    del arguments["feature_names"]
    return arguments, ([name for name, each in arguments.items() if each is not None], warnings)


def _field(name: str, found: tuple[Any, Any]) -> Any:
    return found[0][name]


def _weighted(task: Task, class_weight: str, cluster: Cluster, fields: dict[str, Any]) -> Any:
    codes, given = fields.get("label"), fields.get("weight")
    return {"weight": task.class_weighted(class_weight, codes, given, cluster)}


class OnCluster(Store[list[Any]]):
    """Each file is one partition."""

    def __init__(self, client: Any, dialect: Dialect, keeps_values: bool) -> None:
        self._client, self._dialect, self._keeps_values = client, dialect, keeps_values

    def _remarks(self, futures: list[Any]) -> list[Any]:
        """The second of each pair. The first has the rows, and stays where it is."""
        return results_of(self._client, self._client.map(operator.itemgetter(1), futures))

    def read(self, reader: Reader, files: list[str], take: Take) -> list[Any]:
        paths = [str(Path(name).expanduser().absolute()) for name in files]
        futures = self._client.map(partial(_read_file, reader, self._dialect), paths, pure=False)
        for name, (summary, notes, warnings) in zip(files, self._remarks(futures), strict=True):
            for show, messages in ((note, notes), (warn, warnings)):
                for message in messages:
                    show(message)
            take(name, summary)
        return list(futures)

    def matrix(
        self,
        pieces: list[Any],
        task: Task,
        features: Features,
        class_weight: str | None,
        **options: Any,
    ) -> Any:
        futures = self._client.map(partial(_arguments, task, features), pieces, pure=False)
        pieces.clear()
        names, warnings = zip(*self._remarks(futures), strict=True)
        for message in (message for each in warnings for message in each):
            warn(message)
        fields = {name: Partitions(futures).map(partial(_field, name)) for name in names[0]}
        kind: Any = DaskDMatrix if self._keeps_values else DaskQuantileDMatrix
        options = {"missing": options["missing"]} if self._keeps_values else options
        matrix = kind(self._client, feature_names=features.names, **fields, **options)
        if class_weight:
            matrix._recode = partial(_weighted, task, class_weight)
        return matrix

    def job(self, job: fitting.Job) -> fitting.Job:
        return replace(job, train=self._train, scores=self._scores)

    def _train(self, *arguments: Any, **options: Any) -> Booster:
        return train(self._client, *arguments, **options)["booster"]

    def _scores(self, booster: Booster, matrices: dict[str, Any]) -> dict[str, float]:
        evals = [(matrix, name) for name, matrix in matrices.items()]
        scores = scores_of(self._client, booster, evals)
        return {"-".join(names): score for names, score in scores.items()}


@contextmanager
def connected(address: str, dialect: Dialect, parameters: dict[str, Any]) -> Iterator[OnCluster]:
    """Dask's own configuration gives any certificates, and the time to wait."""
    from distributed import Client  # After hornbeam.dask, which says how to install it.

    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise HornbeamError(f"cannot reach the Dask scheduler at '{address}': {error}") from None
    with client:
        keeps_values = parameters.get("tree_method", "hist") not in ("auto", "hist")
        yield OnCluster(client, dialect, keeps_values)
