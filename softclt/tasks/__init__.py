"""Evaluation protocols: arrays in, metrics out."""
