"""The models that `auto` stacks. Each reads a few blocks."""
