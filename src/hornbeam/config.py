"""Settings for every booster that the calling thread uses."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hornbeam._engine import CONFIG, Config, HornbeamError, parse_value

__all__ = ["config_context", "get_config", "set_config"]

# XGBoost's choices of GPU allocator.
_ALLOCATORS = ("use_cuda_async_pool", "use_rmm")


def set_config(**new_config: Any) -> None:
    """Set `verbosity`, where 0 hides all warnings, or `nthread`, the default number of threads."""
    changes = {}
    for name, value in new_config.items():
        if name not in (*Config._fields, *_ALLOCATORS):
            raise HornbeamError(
                f"Unknown setting {name!r}. Choose from {', '.join(Config._fields)}."
            )
        if name in _ALLOCATORS and value:
            raise HornbeamError(
                f"{name} chooses a GPU allocator of XGBoost's, which hornbeam lacks."
            )
        if name in Config._fields and value is not None:
            changes[name] = parse_value(name, value)
    CONFIG.set(CONFIG.get()._replace(**changes))


def get_config() -> dict[str, Any]:
    return CONFIG.get()._asdict() | dict.fromkeys(_ALLOCATORS, False)


@contextmanager
def config_context(**new_config: Any) -> Iterator[None]:
    """Like `set_config`, until the block ends."""
    before = CONFIG.get()
    set_config(**new_config)
    try:
        yield
    finally:
        CONFIG.set(before)
