"""What every model trains with: encoded inputs, splits, metrics and the one training loop."""

__all__: list[str] = []
