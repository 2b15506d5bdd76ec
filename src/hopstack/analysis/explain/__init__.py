"""What a model relies on and what to do next: explanations, doubts and suggestions."""

__all__: list[str] = []
