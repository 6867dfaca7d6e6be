"""The part of a `Booster` that describes its model to people."""

import os
from typing import IO, Any

from hornbeam._engine import (
    FeatureMap,
    Learner,
    Model,
    dump,
    feature_map,
    file_errors,
    summaries,
    warn,
    write_atomically,
)
from hornbeam._extras import needing_extras

FileName = str | os.PathLike[str]


class InspectionMixin:
    """`Booster`'s dumps, importances and summaries."""

    _learner: Learner

    @file_errors()
    def _with_features(self, fmap: FileName) -> tuple[Model, FeatureMap]:
        model = self._learner.start()
        return model, feature_map(model, fmap)

    def get_dump(
        self, fmap: FileName = "", with_stats: bool = False, dump_format: str = "text"
    ) -> list[str]:
        """Describe each tree, for people and plotting tools. A dump cannot be loaded again.

        Args:
            fmap: The name of a feature map: a text file with a line for each feature, of its
                position, a name and a type. By default, the model's own names and types are used.
            with_stats: Whether to add each split's gain, and each node's cover (its Hessians' sum).
            dump_format: `"text"`, `"json"`, or `"dot"` for Graphviz.

        Returns:
            A string for each tree. A linear model gives one, with its biases and weights.
        """
        return dump(*self._with_features(fmap), with_stats, dump_format)

    @file_errors()
    def dump_model(
        self,
        fout: FileName | IO[str],
        fmap: FileName = "",
        with_stats: bool = False,
        dump_format: str = "text",
    ) -> None:
        """Write what `get_dump` gives to a file. Use `save_model` for one that can be loaded.

        Args:
            fout: The file's name, or a file that is open for text.
            fmap: The name of a feature map: a text file with a line for each feature, of its
                position, a name and a type. By default, the model's own names and types are used.
            with_stats: Whether to add each split's gain, and each node's cover (its Hessians' sum).
            dump_format: `"text"`, `"json"`, or `"dot"` for Graphviz.
        """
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
        """Measure the importance of each feature that the model uses.

        Args:
            fmap: The name of a feature map: a text file with a line for each feature, of its
                position, a name and a type. By default, the model's own names and types are used.
            importance_type: `"weight"` for the number of splits on the feature, `"gain"` or
                `"cover"` for their mean gain or sum of Hessians, and `"total_gain"` or
                `"total_cover"` for their totals. A linear model has only `"weight"`: the
                coefficient, or a list with one for each output.

        Returns:
            The importance by feature name. A feature that no tree splits on is left out.
        """
        return summaries.importance(*self._with_features(fmap), importance_type)

    def get_fscore(self, fmap: FileName = "") -> dict[str, Any]:
        """Count the splits on each feature, as `get_score` does by default.

        Args:
            fmap: The name of a feature map: a text file with a line for each feature, of its
                position, a name and a type. By default, the model's own names and types are used.

        Returns:
            The count by feature name. A feature that no tree splits on is left out.
        """
        return self.get_score(fmap)

    @needing_extras("trees_to_dataframe")
    def trees_to_dataframe(self, fmap: FileName = "") -> Any:
        """List every node of every tree in a table.

        Args:
            fmap: The name of a feature map: a text file with a line for each feature, of its
                position, a name and a type. By default, the model's own names and types are used.

        Returns:
            A pandas frame with the columns `Tree`, `Target`, `Node`, `ID`, `Feature`, `Split`,
            `Yes`, `No`, `Missing`, `Gain`, `Cover` and `Category`. A leaf has a row for each of
            its outputs, whose `Feature` is `"Leaf"` and whose `Gain` is its value.
        """
        return summaries.node_frame(*self._with_features(fmap))

    def get_split_value_histogram(
        self, feature: str, fmap: FileName = "", bins: int | None = None, as_pandas: bool = True
    ) -> Any:
        """Count the thresholds at which the model splits a numeric feature.

        Args:
            feature: The feature's name: `f0`, `f1` and so on where the model has no names.
            fmap: The name of a feature map: a text file with a line for each feature, of its
                position, a name and a type. By default, the model's own names and types are used.
            bins: The most bins of equal width. None allows one for each distinct threshold.
            as_pandas: Whether to return a pandas frame, or else an array. As in XGBoost, it is an
                array if pandas is not installed.

        Returns:
            A row for each bin that is not empty, with its upper edge, `SplitValue`, and its
            `Count`. There are no rows for a name that no split has, as in XGBoost.
        """
        table = summaries.threshold_histogram(*self._with_features(fmap), feature, bins)
        if not as_pandas:
            return table
        try:
            import pandas as pd
        except ModuleNotFoundError:
            warn("The histogram is an array, since pandas is not installed.")
            return table
        return pd.DataFrame(table, columns=["SplitValue", "Count"])
