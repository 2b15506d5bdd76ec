"""The models that `auto` blends. Each reads a few blocks."""
