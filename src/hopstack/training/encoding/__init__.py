"""From the user's raw columns to the numbers that a model reads."""

from hopstack.training.encoding.encoder import Encoder

__all__ = ["Encoder"]
