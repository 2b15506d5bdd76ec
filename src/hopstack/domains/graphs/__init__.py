"""Plain graphs: the nodes of one, or many whole ones."""
