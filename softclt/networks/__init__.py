"""Neural networks."""

from softclt.networks.encoder import Encoder

__all__ = ["Encoder"]
