"""A regular package, so that a child process never takes a dependency's `tests` for it."""
