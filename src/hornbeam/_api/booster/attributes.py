"""The part of a `Booster` that states and sets facts about its model."""

from collections.abc import Sequence
from typing import Any

from hornbeam._api.dmatrix import Categories
from hornbeam._engine import (
    NOTES_KEY,
    HornbeamError,
    Learner,
    read_feature_names,
    read_feature_types,
    require_storable,
)

BEST_ATTRIBUTES = ("best_iteration", "best_score")


class AttributesMixin:
    """`Booster`'s attributes, features and counts."""

    _learner: Learner

    def attr(self, key: str) -> str | None:
        """Get one of the attributes that `set_attr` keeps with the model.

        Args:
            key: The attribute's name.

        Returns:
            Its text, or None if the model has no such attribute.
        """
        return self._learner.model.attributes.get(key)

    def attributes(self) -> dict[str, str]:
        """Get all of the attributes that `set_attr` keeps with the model.

        Returns:
            A new dict from each attribute's name to its text.
        """
        return dict(self._learner.model.attributes)

    def set_attr(self, **kwargs: Any) -> None:
        """Keep values with the model, as text. They are saved in its file.

        Args:
            **kwargs: A value for each attribute's name. None removes the attribute. The name
                `hornbeam` is reserved.
        """
        if NOTES_KEY in kwargs:
            raise HornbeamError(f"The attribute {NOTES_KEY!r} is reserved. Choose another name.")
        texts = {key: str(value) for key, value in kwargs.items() if value is not None}
        require_storable([*texts, *texts.values()], "The attribute")
        attributes = self._learner.model.attributes
        attributes.update(texts)
        for key in kwargs.keys() - texts.keys():
            attributes.pop(key, None)

    def _best(self, key: str) -> str:
        value = self.attr(key)
        if value is None:
            raise AttributeError(f"{key} exists only after training with early stopping.")
        return value

    @property
    def best_iteration(self) -> int:
        """The round with the best validation score, counting from 0.

        It exists only after early stopping. To predict with that round as the last, pass
        `iteration_range=(0, best_iteration + 1)`.
        """
        return int(self._best("best_iteration"))

    @best_iteration.setter
    def best_iteration(self, iteration: int) -> None:
        self.set_attr(best_iteration=iteration)

    @property
    def best_score(self) -> float:
        """The validation score in `best_iteration`. It exists only after early stopping."""
        return float(self._best("best_score"))

    @best_score.setter
    def best_score(self, score: float) -> None:
        self.set_attr(best_score=score)

    @property
    def feature_names(self) -> Sequence[str] | None:
        """The name of each feature, or None if the training data had no names. It can be set."""
        names = self._learner.model.feature_names
        return None if names is None else list(names)

    @feature_names.setter
    def feature_names(self, names: Sequence[str] | None) -> None:
        checked = read_feature_names(names, self._learner.model.num_features)
        require_storable(checked or (), "The feature name")
        self._learner.describe_features(feature_names=checked)

    @property
    def feature_types(self) -> Sequence[str] | None:
        """The type of each feature, or None if the training data had no types. It can be set.

        A type is `c` for categories, and `q`, `float`, `int` or `i` (an indicator) for numbers.
        """
        types = self._learner.model.feature_types
        return None if types is None else list(types)

    @feature_types.setter
    def feature_types(self, types: Sequence[str] | None) -> None:
        checked = read_feature_types(types, self._learner.model.num_features)
        self._learner.describe_features(feature_types=checked)

    def get_categories(self, export_to_arrow: bool = False) -> Categories:
        """Get the categories that the codes of each categorical feature stand for.

        Args:
            export_to_arrow: Whether the result is to allow `to_arrow`.

        Returns:
            The categories, which a `DMatrix` takes as `feature_types` to code its data alike.
        """
        model = self._learner.start()
        width = model.num_features or 0
        return Categories(model.categories, model.feature_names, width, export_to_arrow)

    @property
    def _notes(self) -> dict[str, Any]:
        """What hornbeam's own tools keep in the model file, under its one hidden attribute."""
        return self._learner.model.notes

    @property
    def _objective_name(self) -> str:
        return self._learner.params.objective

    def num_boosted_rounds(self) -> int:
        """Count the boosting rounds. A round has a tree for each output and each parallel tree.

        Returns:
            The number of rounds, which is 0 for an untrained model.
        """
        return self._learner.model.round_count

    def num_features(self) -> int:
        """Count the features that the model takes.

        Returns:
            The number of columns in the training data.
        """
        return self._learner.start().num_features or 0
