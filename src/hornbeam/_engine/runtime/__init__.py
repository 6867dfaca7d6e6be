"""Compiled kernels: how they are declared, found and called, and the threads that run them."""
