"""Compilation, its cache, the thread pool and machine instructions."""
