"""Links between nodes: graph filters retrieve some targets for each source, and trees rank them."""
