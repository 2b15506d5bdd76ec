"""What is predicted: `Target`, its kinds, and their metrics."""

__all__: list[str] = []
