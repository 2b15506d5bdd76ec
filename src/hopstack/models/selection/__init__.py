"""The default model: many cheap candidates, stacked by how they do on held-out labels."""
