"""Compiled kernels: Numba for the CPU, Triton for the GPU. Nothing here validates."""
