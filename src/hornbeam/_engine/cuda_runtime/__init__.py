"""A GPU's memory and launches. Import it only on first use: it needs the `gpu` extra."""
