"""Triton kernels. Importing any of them imports torch."""
