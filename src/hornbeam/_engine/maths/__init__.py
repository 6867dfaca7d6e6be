"""Scalar functions that every device compiles, so that all of them round alike."""
