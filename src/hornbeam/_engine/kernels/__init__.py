"""Compiled code and the records that it reads, shared by the CPU and the GPU."""
