"""From the user's raw columns to the numbers that a model reads."""

from hopstack.features.columns.encoder import Encoder

__all__ = ["Encoder"]
