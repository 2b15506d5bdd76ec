"""Where a matrix lives, how fitted state is kept, and safe writing."""

__all__: list[str] = []
