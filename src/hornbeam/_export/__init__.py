"""A model as a file for another runtime: one description, and a writer for each format."""
