"""Checking that workers which each run the user's program hold the same model and parameters."""

import hashlib
import re
from dataclasses import replace
from typing import NamedTuple

from hornbeam._engine.inference.predictor import Predictor
from hornbeam._engine.model.forest import Model
from hornbeam._engine.model.writing import write_model
from hornbeam._engine.params import Params
from hornbeam._engine.params.reading import by_public_name
from hornbeam._engine.runtime.cluster import Cluster

# They change neither a round nor the messages that make it.
_EACH_WORKERS_OWN = ("nthread", "verbosity", "validate_parameters", "time_limit")


class Agreement(NamedTuple):
    """A learner as it was when it was last known to equal those of the other workers."""

    cluster: Cluster
    predictor: Predictor | None  # A model that is replaced gets a new one.
    rounds: int
    is_prepared: bool  # Whether it has buffers that this thread can go on with.
    params: Params

    def apart_from_eta(self) -> "Agreement":
        return self._replace(params=replace(self.params, eta=0.0))


def require_same_params(cluster: Cluster, params: Params) -> None:
    shared = {name: value for name, value in vars(params).items() if name not in _EACH_WORKERS_OWN}
    shared["device"] = re.sub("[0-9]+", "N", params.device)  # Each may have a GPU of its own.
    cluster.require_same("their parameters", by_public_name(shared))


def require_same_model(cluster: Cluster, model: Model) -> None:
    """Raise unless the models are the same, but for the attributes that a user may set."""
    digest = hashlib.sha256(write_model(replace(model, attributes={}), "ubj")).hexdigest()
    cluster.require_same(
        "their models, which must start from the same one and change together",
        {"the number of rounds": model.round_count, "the checksum": digest[:16]},
    )
