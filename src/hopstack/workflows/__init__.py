"""Whole jobs, as the commands run them: fit to a folder, evaluate, tune."""

__all__: list[str] = []
