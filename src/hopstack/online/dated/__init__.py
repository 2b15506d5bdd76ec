"""The quick engine for dated data: an index of it, and the way of new rows into that."""
