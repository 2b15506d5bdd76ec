"""What a model reads: encoded `Inputs`, and the named `Blocks` that are made from them."""

__all__: list[str] = []
