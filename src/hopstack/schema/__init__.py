"""Raw tables, and the `Schema`: which column is which, of what type, and in what format."""
