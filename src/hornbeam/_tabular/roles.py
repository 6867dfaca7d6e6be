"""`Roles`: which of a file's columns are the target, the weight, the features and so on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hornbeam._tabular.samples import Sample


@dataclass(frozen=True)
class Roles:
    """What the user says of a table's columns."""

    targets: Sequence[str] = ()
    weight: str | None = None
    group: str | None = None
    event: str | None = None
    offset: Sequence[str] = ()
    categories: Sequence[str] = ()
    ignore: Sequence[str] = ()
    features: Sequence[str] = ()  # By default, all the columns that have no other role.
    cut: str | None = None
    sample: Sample | None = None  # It takes the place of a target.
    spectator: str | None = None  # A column of numbers to read too, whatever other role it has.
    missing: str | None = None
    date_format: str | None = None
    signed_weights: bool = False  # Whether a weight may be negative.
    is_exposure: bool = False  # Whether the offset is a raw exposure, and so must be above 0.
    event_number: str | None = None  # A feature whose integers are to keep all 64 bits.

    @property
    def offset_role(self) -> str:
        return "exposure" if self.is_exposure else "offset"

    def takes_as_feature(self, name: str) -> bool:
        """Whether `features` and `ignore` let a column be a feature."""
        if self.features:
            return name.casefold() in map(str.casefold, self.features)
        return name.casefold() not in map(str.casefold, self.ignore)

    def with_feature(self, name: str) -> "Roles":
        """The roles with one more column among the features."""
        ignore = [each for each in self.ignore if each.casefold() != name.casefold()]
        features = [*self.features, name] if self.features else ()
        return replace(self, features=features, ignore=ignore)

    @property
    def remembered(self) -> dict[str, str]:
        """What a model keeps of these, for a report to read other files alike."""
        return self.by_flag | ({} if self.cut is None else {"cut": self.cut})

    @property
    def by_flag(self) -> dict[str, str]:
        """The first target, the weight, the group and the event, where they are named."""
        named = {"target": next(iter(self.targets), None), "weight": self.weight}
        named |= {"group": self.group, "event": self.event}
        return {flag: name for flag, name in named.items() if name is not None}
