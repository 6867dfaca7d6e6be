"""The GPU back end: kernels that pass over rows on one GPU. Files are named as in `cpu`."""
