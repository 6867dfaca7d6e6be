"""The flags that `train` and `cv` share: checking them, and reading the files that they name."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import typer

from hornbeam._cli import options
from hornbeam._cli.messages import note
from hornbeam._cli.parameters import parse_training_options
from hornbeam._engine import HornbeamError
from hornbeam._pipeline.data import TrainingData, read_training_data
from hornbeam._pipeline.storage import Storage
from hornbeam._pipeline.training import check_parameters
from hornbeam._tabular.formats import Dialect
from hornbeam._tabular.roles import Roles
from hornbeam._tabular.samples import Data


@dataclass(frozen=True)
class TrainingFlags:
    """What to train on, and how."""

    data: Data
    valid: str | None
    dialect: Dialect
    roles: Roles
    parameters: dict[str, Any]
    auto_arguments: dict[str, Any] | None  # Those of the automatic estimator, under --auto.

    @classmethod
    def of(
        cls, context: typer.Context, only_auto: tuple[str, ...], not_auto: tuple[str, ...]
    ) -> "TrainingFlags":
        """A command's flags. Those in `only_auto` need --auto, and go to its estimator."""
        flags = context.params
        parameters, data = parse_training_options(flags["pairs"]), _training_files(flags)
        _check_auto(context, only_auto, not_auto)
        roles, arguments = _roles(flags, parameters), None
        if flags["auto"]:
            from hornbeam._pipeline.auto import auto_arguments

            if len(roles.offset) > 1:
                raise HornbeamError("--auto takes one --offset, and no more.")
            time, others = flags["time"], [*roles.by_flag.values(), *roles.offset]
            if time is not None and time.casefold() in map(str.casefold, others):
                raise HornbeamError(f"--time names {time!r}, which another flag gives a role.")
            arguments = auto_arguments(parameters, {name: flags[name] for name in only_auto})
        check_parameters(parameters, has_valid=flags["valid"] is not None)
        dialect = options.dialect(flags["sep"], flags["decimal"], flags["skip"], flags["encoding"])
        return cls(data, flags["valid"], dialect, roles, parameters, arguments)

    def read(
        self, storage: Storage, groups_are_queries: bool, also: str | None = None
    ) -> TrainingData:
        """Read the files and say how. `also` is read with the features, to be set apart later."""
        roles = self.roles
        for name in (also, self.parameters.get("flat_in")):
            if name is not None and not roles.takes_as_feature(name):
                roles = roles.with_feature(name)
        data = read_training_data(
            storage.source, self.data, self.valid, roles, self.parameters, groups_are_queries
        )
        for sentence in data.describe():
            note(sentence)
        if "objective" in self.parameters:
            note(f"Objective: {data.task.describe()}.")
            return data
        note(f"Objective: {data.task.describe()}. Set another with -p objective=NAME.")
        if roles.offset and data.task.objective.task == "binary":
            note(
                "The offset is log-odds. If the target is counts, pass -p objective=count:poisson."
            )
        return data


def _training_files(flags: Mapping[str, Any]) -> Data:
    has_target = flags["target"] is not None
    named = options.data_or_samples(flags["data"], flags["signal"], flags["background"], has_target)
    if named is None:
        raise typer.BadParameter(
            "name a file to train on, or give --signal and --background.", param_hint="'DATA'"
        )
    if flags["data"] is None and flags["valid"] is not None:
        raise HornbeamError(
            "--valid needs a --target column, so it does not go with --signal. Hold out some rows "
            "with -p validation_fraction=0.2."
        )
    return named


def _check_auto(
    context: typer.Context, only_auto: tuple[str, ...], not_auto: tuple[str, ...]
) -> None:
    auto = context.params["auto"]
    for flag in not_auto if auto else only_auto:
        if getattr(context.get_parameter_source(flag), "name", None) == "COMMANDLINE":
            name = flag.replace("_", "-")
            if auto:
                raise HornbeamError(f"--{name} does not go with --auto. Leave one of them out.")
            raise HornbeamError(f"--{name} needs --auto. Add that, or leave this out.")


def _roles(flags: Mapping[str, Any], parameters: dict[str, Any]) -> Roles:
    roles = Roles(
        targets=[] if flags["target"] is None else [flags["target"]],
        weight=flags["weight"],
        group=flags["group"],
        event=flags["event"],
        offset=list(flags["offset"] or ()),
        categories=list(flags["category"] or ()),
        ignore=list(flags["ignore"] or ()),
        features=list(flags["feature"] or ()),
        cut=flags["cut"],
        missing=flags["missing"],
        date_format=flags["date_format"],
        signed_weights="negative_weights" in parameters,
        event_number=flags["fold_by"],
    )
    if flags["exposure"] is None:
        return roles
    if roles.offset:
        raise HornbeamError(
            "give one --offset or --exposure: an offset is an exposure's logarithm."
        )
    return replace(roles, offset=[flags["exposure"]], is_exposure=True)
