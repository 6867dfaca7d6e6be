"""Settings for every booster that the calling thread uses."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hornbeam._engine import CONFIG, Config, HornbeamError, parse_value

__all__ = ["config_context", "get_config", "set_config"]

# XGBoost's choices of GPU allocator.
_ALLOCATORS = ("use_cuda_async_pool", "use_rmm")


def set_config(**new_config: Any) -> None:
    """Change the settings of every booster that the calling thread uses.

    Args:
        **new_config: `verbosity`, from 0, which hides all warnings, to 3; it starts at 1. And
            `nthread`, the default number of threads; it starts at 0, for every allowed core.
            XGBoost's `use_rmm` and `use_cuda_async_pool` may only be False.
    """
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
    """The calling thread's settings by name, as `set_config` takes them."""
    return CONFIG.get()._asdict() | dict.fromkeys(_ALLOCATORS, False)


@contextmanager
def config_context(**new_config: Any) -> Iterator[None]:
    """Change the calling thread's settings until the end of a `with` block.

    Args:
        **new_config: The settings, as `set_config` takes them.

    Returns:
        A context manager, which restores the earlier settings even if the block fails.

    Examples:
        >>> import hornbeam as xgb
        >>> with xgb.config_context(verbosity=0):
        ...     xgb.get_config()["verbosity"]
        0
    """
    before = CONFIG.get()
    set_config(**new_config)
    try:
        yield
    finally:
        CONFIG.set(before)
