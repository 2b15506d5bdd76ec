"""How far to trust a model: splits, folds, estimates and prediction sets."""

__all__: list[str] = []
