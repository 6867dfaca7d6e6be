"""A report on a saved model, and on a file's rows with their outcomes if it has them."""

from dataclasses import dataclass, replace

from hornbeam._api.fitted import FittedModel
from hornbeam._engine import warn
from hornbeam._pipeline.labelled import (
    NO_EXTRA,
    ExtraColumns,
    FileRows,
    read_labelled,
    read_same_rows,
    read_unlabelled,
)
from hornbeam._pipeline.scoring import open_model
from hornbeam._report.challenger import challenger_of
from hornbeam._report.inputs import check_classifier
from hornbeam._report.record import Origin, stored_names
from hornbeam._report.rows import GivenRows, Spectator, concerning
from hornbeam._report.sections import Materials, collecting_warnings, compose
from hornbeam._tabular.formats import Dialect
from hornbeam._tabular.roles import Roles
from hornbeam._tabular.samples import Data
from hornbeam.reporting import Report


@dataclass(frozen=True)
class FileReport:
    """The files that a report is made from, and how to read them."""

    model: str
    data: Data | None
    dialect: Dialect
    roles: Roles
    extra: ExtraColumns = NO_EXTRA
    challenger: str | None = None
    drift: str | None = None
    training: Data | None = None  # It is read like `data`, but with a cut of its own.
    training_cut: str | None = None

    def make(self) -> Report:
        """The page, which lists any warnings about the files."""
        model, origin = open_model(self.model), Origin.of_file(self.model)
        given = Materials(f"Report on {origin.name}", model, origin)
        if self.data is not None:
            flags = "--train" if self.training else None, self.roles.spectator and "--sculpting"
            check_classifier(model, *flags)
            with collecting_warnings(given.notes):
                self._read(given, self.data)
        return Report(compose(given))

    def _read(self, given: Materials, data: Data) -> None:
        model, dialect, roles, extra = given.model, self.dialect, self.roles, self.extra
        other = None if self.challenger is None else open_model(self.challenger)
        # --offset serves each booster that has no other offset or exposure.
        takes_offset = other is not None and other.booster is not None and not other.schema.offset
        its_extra = ExtraColumns(extra.offset) if takes_offset else NO_EXTRA
        if its_extra.offset and (model.schema.offset or extra.exposure is not None):
            extra = extra._replace(offset=())
        first = read_labelled(model, data, dialect, roles, extra, model.schema.roles.get("flat_in"))
        given.data = _given_rows(model, first, extra)
        if other is not None and self.challenger is not None:
            with concerning("the challenger"):
                rows = read_same_rows(other, data, dialect, roles, first, its_extra)
            given.challenger = challenger_of(given.data, rows, Origin.of_file(self.challenger))
        if self.drift is not None:
            with concerning("the table for drift"):
                second = read_unlabelled(model, self.drift, dialect, first, extra)
            given.second = _given_rows(model, second, extra)
        if self.training is not None:
            targets = roles.targets if isinstance(self.training, str) else ()
            own = replace(roles, targets=targets, cut=self.training_cut, spectator=None)
            with concerning("the training rows"):
                seen = read_labelled(model, self.training, dialect, own, extra)
            given.training = _given_rows(model, seen, extra)


def _given_rows(model: FittedModel, found: FileRows, extra: ExtraColumns) -> GivenRows:
    if found.unlabelled:
        warn(f"no scores, since {found.unlabelled}")
    roles, spectator = found.reader.roles, None
    if roles.spectator is not None and found.spectators is not None:
        spectator = Spectator(roles.spectator, found.spectators)
    names = stored_names(model) | roles.by_flag
    if extra.names:
        names["offset" if extra.offset else "exposure"] = ", ".join(extra.names)
    return GivenRows(found.rows, found.source, found.unlabelled, spectator, names)
