"""The one training loop: batches, optimisers, checkpoints and devices."""

__all__: list[str] = []
