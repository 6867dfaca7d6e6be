"""The CPU back end: kernels that pass over rows on a thread pool."""
