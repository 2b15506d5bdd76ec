"""The table of `make bench`."""
