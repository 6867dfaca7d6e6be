"""The work of `hornbeam higgs run`, and its two ways of printing the result."""

import json
from dataclasses import asdict

import numpy as np

from hornbeam import higgs
from hornbeam._api.metadata import store_schema
from hornbeam._cli.messages import note
from hornbeam._cli.output import write_csv
from hornbeam._cli.progress import rounds_bar
from hornbeam._tabular.schema import Schema
from hornbeam.higgs._events import SUBSETS
from hornbeam.higgs._layout import UNDEFINED, Floats
from hornbeam.higgs._scores import SELECTED_SHARE
from hornbeam.higgs._study import Study

Scores = dict[str, higgs.Score]  # "all", and "public" and "private" where the events say which.


def analyse(
    study: Study,
    recipe: higgs.Recipe,
    submission: str | None,
    model: str | None,
    renormalise: bool | None,
) -> Scores:
    """Score a recipe, and write the submission and the model to any files that are named."""
    # Files come first: they take one fit, and cross-validation takes five.
    if submission or model or not study.is_cross_validated:
        predictions = _fit_and_save(study, recipe, submission, model)
    if study.is_cross_validated:
        with rounds_bar(study.fits * recipe.rounds, "Cross-validating") as bar:
            predictions = study.predictions(recipe, [bar])
    assert predictions is not None
    events = study.scored
    scores = {"all": higgs.score(events, predictions, renormalise=renormalise)}
    if "KaggleSet" not in events:
        return scores
    for name in ("public", "private"):
        members = (events["KaggleSet"] == SUBSETS[name]).to_numpy()
        part = events.loc[members, ["Label", "Weight"]]
        if part.loc[part["Weight"] > 0, "Label"].nunique() == 2:
            # Each set alone has the full yields, which `select` shared out between the two.
            part["Weight"] /= members.mean()
            scores[name] = higgs.score(
                part, predictions[members], renormalise=renormalise is not False
            )
    return scores


def _fit_and_save(
    study: Study, recipe: higgs.Recipe, submission: str | None, model: str | None
) -> Floats | None:
    """Train on every training event, and return the predictions for any test events."""
    with rounds_bar(recipe.rounds) as bar:
        booster = higgs.train(study.training, recipe, callbacks=[bar])
    if model:
        classes, roles = np.array(["b", "s"]), {"target": "Label"}
        schema = Schema(classes=classes, missing=UNDEFINED, physics=recipe.physics, roles=roles)
        store_schema(booster, schema)
        booster.save_model(model)
        note(f"Saved the model to {model}")
    if study.test is None:
        return None
    predictions = higgs.predict(booster, study.test)
    if submission:
        ranks = higgs.submission(study.test, predictions)
        write_csv(submission, {name: ranks[name].to_numpy() for name in ranks})
        note(f"Ranked {len(ranks):,} test events in {submission}")
    return predictions


def as_text(study: Study, recipe: higgs.Recipe, scores: Scores, renormalise: bool | None) -> str:
    """The result as lines for a reader."""
    overall = scores["all"]
    selection = f"{overall.signal:,.1f} signal, {overall.background:,.1f} background"
    trees = "1 tree" if recipe.rounds == 1 else f"{recipe.rounds:,} trees"
    lines = [
        f"The {recipe.name} recipe: {trees}"
        + (", with physics features." if recipe.physics else "."),
        study.describe(),
        f"Weighted AUC: {overall.auc:.4f} +/- {overall.auc_error:.4f}",
        f"AMS:          {overall.ams:.3f} +/- {overall.ams_error:.3f}  (the top "
        f"{SELECTED_SHARE:.0%}: {selection})",
        *(
            f"  {name + ':':<12}{each.ams:.3f} +/- {each.ams_error:.3f}"
            for name, each in scores.items()
            if name != "all"
        ),
        study.caveat(renormalise),
    ]
    return "\n".join(filter(None, lines))


def as_json(study: Study, recipe: higgs.Recipe, scores: Scores, renormalise: bool | None) -> str:
    """The result as one JSON object."""
    return json.dumps(
        asdict(scores["all"])
        | {name: asdict(each) for name, each in scores.items() if name != "all"}
        | {
            "recipe": recipe.name,
            "physics": recipe.physics,
            "rounds": recipe.rounds,
            "method": "out-of-fold" if study.is_cross_validated else "test",
            "training_events": len(study.training),
            "scored_events": len(study.scored),
            "renormalised": renormalise is not False,
            "toy": study.is_toy,
            "comparable": study.caveat(renormalise) is None,
            "note": study.caveat(renormalise),
        }
    )
