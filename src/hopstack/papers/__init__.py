"""The two papers' experiments, and their published figures. `hopstack reproduce` runs them."""
