"""The default model: many cheap candidates, blended by how they do on held-out labels."""
