"""What is predicted: `Target`, its kinds, labels and metrics."""

__all__: list[str] = []
