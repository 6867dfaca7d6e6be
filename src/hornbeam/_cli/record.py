"""What a model remembers of its training file, beside its feature names.

This is stored data, which every later release must read. Add keys freely, since a reader passes
over those it does not know; raise the version only when passing over one would give wrong answers.
"""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from hornbeam._engine.errors import HornbeamError

if TYPE_CHECKING:
    from hornbeam.core import Booster

_KEY = "table"
_VERSION = 1


@dataclass(frozen=True)
class Record:
    classes: list[str] | None = None  # Class names, in the order of their numbers in the model.
    missing: str | None = None  # As typed after --missing. JSON has no number for "inf".
    libsvm: bool = False
    physics: bool = False  # Whether its features after the first 30 are the Higgs physics ones.

    def store(self, booster: "Booster") -> None:
        booster._notes[_KEY] = {"version": _VERSION, **asdict(self)}

    @classmethod
    def of(cls, booster: "Booster", path: str) -> "Record":
        """The model's record, or an empty one if it was not trained from the command line."""
        if _KEY not in booster._notes:
            return cls()
        match booster._notes[_KEY]:
            case {"version": int(version)} if version > _VERSION:
                raise HornbeamError(f"'{path}' was saved by a newer hornbeam. Upgrade to use it.")
            case {
                "version": 1,
                "classes": None | [_, _, *_] as classes,
                "missing": None | str() as missing,
                "libsvm": bool(libsvm),
                **later,
            } if classes is None or _are_distinct_names(list(classes)):
                physics = later.get("physics") is True
                return cls(None if classes is None else list(classes), missing, libsvm, physics)
        raise damaged(path)


def damaged(path: str) -> HornbeamError:
    return HornbeamError(f"'{path}' is damaged: its record of classes and missing value is wrong.")


def _are_distinct_names(classes: list[object]) -> bool:
    return all(isinstance(name, str) for name in classes) and len(set(classes)) == len(classes)
