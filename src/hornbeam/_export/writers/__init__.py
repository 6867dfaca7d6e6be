"""A module for each format, whose `write` turns a `Description` into the file's content."""
