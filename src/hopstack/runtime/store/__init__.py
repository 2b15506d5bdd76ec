"""Where a matrix lives, how fitted state is kept, and safe writing."""
