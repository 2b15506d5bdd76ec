"""The models that `auto` blends. Each reads a few blocks."""

__all__: list[str] = []
