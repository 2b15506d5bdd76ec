"""From tables to a `Dataset` and a `Task`. `assemble` is the one way in."""
