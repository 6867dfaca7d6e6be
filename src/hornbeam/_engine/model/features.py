"""What a description of a model calls its features, and of what types it takes them to be."""

import os
from pathlib import Path
from typing import NamedTuple

from hornbeam._engine.data.names import read_feature_types
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.model.forest import Model


class FeatureMap(NamedTuple):
    """Either list may be shorter than the model is wide."""

    names: list[str]
    types: list[str]

    def name(self, feature: int) -> str:
        return self.names[feature] if feature < len(self.names) else f"f{feature}"

    def type(self, feature: int) -> str:
        return self.types[feature] if feature < len(self.types) else "q"


def feature_map(model: Model, fmap: str | os.PathLike[str] = "") -> FeatureMap:
    """The model's own, or those of a file whose lines are a position, a name and a type."""
    if not os.fspath(fmap):
        return FeatureMap(model.feature_names or [], model.feature_types or [])
    lines = Path(fmap).expanduser().read_text("utf-8-sig").splitlines()
    names: list[str] = []
    types = []
    for number, words in enumerate(map(str.split, lines), start=1):
        if words and (len(words) < 3 or words[0] != str(len(names))):
            raise HornbeamError(
                f"Line {number} of fmap '{fmap}' must be {len(names)}, a name and a type."
            )
        if words:
            names.append(" ".join(words[1:-1]))
            types.append(words[-1])
    return FeatureMap(names, read_feature_types(types, None) or [])
