"""The kernels that pass over rows on the processor."""
