"""Training on events, scoring them, and cross-validation."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedKFold

from hornbeam import training
from hornbeam._engine import warn
from hornbeam.callback import TrainingCallback
from hornbeam.core import Booster, DMatrix, HornbeamError
from hornbeam.higgs import _layout as layout
from hornbeam.higgs._layout import FEATURES, TEST_EVENTS, TRAINING_EVENTS, Floats, Mask
from hornbeam.higgs._physics import physics_names
from hornbeam.higgs._recipes import Recipe
from hornbeam.higgs._scores import SELECTED_SHARE, Score, check_renormalise, score
from hornbeam.higgs._transformer import PhysicsFeatures

FOLDS = 5
# The authors' scale. min_child_weight, gamma and lambda act on it, so it stays on a subset too.
WEIGHT_FACTOR = TEST_EVENTS / TRAINING_EVENTS
_BLOCK_ROWS = 1 << 15

Callbacks = Sequence[TrainingCallback]


def train(
    events: pd.DataFrame,
    recipe: Recipe | str = "baseline",
    *,
    valid: pd.DataFrame | None = None,
    callbacks: Callbacks = (),
) -> Booster:
    """Train on labelled events, with the two classes brought to equal weight.

    Args:
        events: The training events.
        recipe: A `Recipe`, or the name of one.
        valid: Events to score after each round, for callbacks such as `EarlyStopping`. Their
            weights are rescaled to the full sums. The default metrics are `auc` and `ams@0.15`.
        callbacks: As for `hornbeam.train`.

    Returns:
        The booster, which `predict` scores events with.
    """
    events, recipe = layout.as_frame(events), _as_recipe(recipe)
    _refuse_mixed_sets(events)
    signal, weights = layout.labels_and_weights(events)
    params = {"scale_pos_weight": balance(signal, weights)} | recipe.params
    evals = []
    if valid is not None:
        valid = layout.as_frame(valid)
        labels, held = layout.labels_and_weights(valid)
        evals = [(_matrix(valid, recipe, labels, layout.rescaled(labels, held)), "valid")]
        params.setdefault("eval_metric", ["auc", f"ams@{SELECTED_SHARE}"])
    elif "eval_metric" in params:
        warn("eval_metric has no effect, since no events are scored while the model trains.")
    matrix = _matrix(events, recipe, signal, weights * WEIGHT_FACTOR)
    return training.train(
        params, matrix, recipe.rounds, evals=evals, verbose_eval=False, callbacks=callbacks
    )


def predict(model: Booster, events: Any) -> Floats:
    """Score events, with the physics features added if the model was trained with them.

    Args:
        model: A booster from `train`.
        events: A frame of events, or an array of the 30 features.

    Returns:
        Each event's log-odds of being signal.
    """
    physics = model.num_features() > len(FEATURES)
    if list(model.feature_names or ()) != feature_names(physics):
        raise HornbeamError("the model's features are not those of a recipe. Use its own predict.")
    events = layout.as_frame(events)
    margins = np.empty(len(events))
    for rows, values in _blocks(events, physics):
        margins[rows] = model.inplace_predict(values, predict_type="margin")
    return margins


def cross_validate(
    events: pd.DataFrame,
    recipe: Recipe | str = "baseline",
    *,
    folds: int = FOLDS,
    seed: int = 0,
    callbacks: Callbacks = (),
    renormalise: bool | None = None,
) -> tuple[Score, Floats]:
    """Cross-validate a recipe, in folds that each have the same share of signal events.

    Args:
        events: Labelled events.
        recipe: A `Recipe`, or the name of one.
        folds: The number of folds.
        seed: The random seed that assigns events to folds.
        callbacks: As for `hornbeam.train`. Each fold's training calls them.
        renormalise: As for `score`. False keeps the yields of a category or another selection.

    Returns:
        The score of all the out-of-fold predictions together, and those predictions, as log-odds.
    """
    check_renormalise(renormalise)
    events = layout.as_frame(events)
    _refuse_mixed_sets(events)
    signal, _ = layout.labels_and_weights(events)
    fewest = min(signal.sum(), (~signal).sum())
    if not 2 <= folds <= fewest:
        raise HornbeamError(
            f"cannot make {folds} fold(s): it takes 2 or more, and as many events of each class. "
            f"The rarer class has {fewest:,}."
        )
    predictions = np.empty(len(events))
    splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
    for kept, held_out in splitter.split(signal, signal):
        model = train(events.iloc[kept], recipe, callbacks=callbacks)
        predictions[held_out] = predict(model, events.iloc[held_out])
    return score(events, predictions, renormalise=renormalise), predictions


def balance(signal: Mask, weights: Floats) -> float:
    """The factor on signal weights that gives both classes the same total."""
    return float(weights[~signal].sum() / weights[signal].sum())


def feature_names(physics: bool) -> list[str]:
    """The features of a recipe's model: the challenge's 30, and then any physics features."""
    return [*FEATURES, *(physics_names() if physics else ())]


def feature_values(events: Any, physics: bool) -> NDArray[np.float32]:
    """The events as rows by `feature_names`."""
    events = layout.as_frame(events)
    values = np.empty((len(events), len(feature_names(physics))), np.float32)
    for rows, block in _blocks(events, physics):
        values[rows] = block
    return values


def _blocks(events: pd.DataFrame, physics: bool) -> Iterator[tuple[slice, Floats]]:
    """The features of some rows at a time: all 168 of every test event would take 700 MB."""
    for start in range(0, len(events), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        if physics:
            yield rows, PhysicsFeatures().transform(events.iloc[rows]).to_numpy()
        else:
            yield rows, np.column_stack(list(layout.numbers(events.iloc[rows], FEATURES).values()))


def _matrix(events: pd.DataFrame, recipe: Recipe, signal: Mask, weights: Floats) -> DMatrix:
    values = feature_values(events, recipe.physics)
    return DMatrix(values, signal, weight=weights, feature_names=feature_names(recipe.physics))


def _as_recipe(recipe: Recipe | str) -> Recipe:
    return recipe if isinstance(recipe, Recipe) else Recipe(recipe)


def _refuse_mixed_sets(events: pd.DataFrame) -> None:
    if "KaggleSet" in events and events["KaggleSet"].nunique() > 1:
        raise HornbeamError(
            "these events mix the challenge's sets, so the model would learn from test events. "
            "Use higgs.load(path, 'training'), or drop the KaggleSet column to train on them all."
        )
