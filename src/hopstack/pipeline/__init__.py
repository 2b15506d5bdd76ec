"""`Pipeline`: a fit from end to end, and the model file that holds it."""

__all__: list[str] = []
