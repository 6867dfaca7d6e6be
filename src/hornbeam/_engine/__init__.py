"""The private engine. Each layer imports only those below it; see docs/architecture.md."""
