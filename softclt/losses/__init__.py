"""Losses that take tensors and numbers, for use in any training loop."""

from softclt.losses.soft_dtw import SoftDTWLoss
from softclt.losses.softclt import SoftCLTLoss

__all__ = ["SoftCLTLoss", "SoftDTWLoss"]
