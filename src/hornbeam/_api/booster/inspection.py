"""The part of a `Booster` that describes its model to people."""

import os
from typing import IO, Any

from hornbeam._api.booster.persistence import PersistenceMixin
from hornbeam._engine import FeatureMap, Model, dump, feature_map, summaries, write_atomically

FileName = str | os.PathLike[str]


class InspectionMixin(PersistenceMixin):
    """`fmap` is a file with a line for each feature: its position, a name and a type."""

    def _with_features(self, fmap: FileName) -> tuple[Model, FeatureMap]:
        model = self._learner.start()
        return model, feature_map(model, fmap)

    def get_dump(
        self, fmap: FileName = "", with_stats: bool = False, dump_format: str = "text"
    ) -> list[str]:
        """Each tree as `text`, `json` or `dot`. A dump is for reading, and cannot be loaded."""
        return dump(*self._with_features(fmap), with_stats, dump_format)

    def dump_model(
        self,
        fout: FileName | IO[str],
        fmap: FileName = "",
        with_stats: bool = False,
        dump_format: str = "text",
    ) -> None:
        """Write `get_dump` to a file, given by its name or already open."""
        trees = self.get_dump(fmap, with_stats, dump_format)
        if dump_format == "json":
            text = "[\n" + ",\n".join(trees) + "\n]"
        else:
            text = "".join(f"booster[{number}]:\n{tree}" for number, tree in enumerate(trees))
        if isinstance(fout, str | os.PathLike):
            write_atomically(fout, text.encode())
        else:
            fout.write(text)

    def get_score(self, fmap: FileName = "", importance_type: str = "weight") -> dict[str, Any]:
        """Each used feature's `weight` (splits), `gain`, `cover`, `total_gain` or `total_cover`.

        For `gblinear`, `weight` is the coefficient, or a list with one for each output.
        """
        return summaries.importance(*self._with_features(fmap), importance_type)

    def get_fscore(self, fmap: FileName = "") -> dict[str, Any]:
        return self.get_score(fmap)

    def trees_to_dataframe(self, fmap: FileName = "") -> Any:
        """A pandas frame with a row for each node. A leaf's `Gain` is its value."""
        return summaries.node_frame(*self._with_features(fmap))

    def get_split_value_histogram(
        self, feature: str, fmap: FileName = "", bins: int | None = None, as_pandas: bool = True
    ) -> Any:
        """How often the model splits a feature, by the upper edge of each bin of thresholds."""
        table = summaries.threshold_histogram(*self._with_features(fmap), feature, bins)
        if not as_pandas:
            return table
        import pandas as pd

        return pd.DataFrame(table, columns=["SplitValue", "Count"])
