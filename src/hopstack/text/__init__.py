"""Vectors for texts from a pretrained model, whose libraries are imported only when it runs."""
