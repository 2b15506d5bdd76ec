"""What to trust and what to do next: explanations, suggestions and prediction sets."""

__all__: list[str] = []
