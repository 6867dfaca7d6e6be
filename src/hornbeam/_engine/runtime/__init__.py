"""Compilation, its cache, the thread team and machine instructions."""
