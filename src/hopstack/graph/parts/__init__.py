"""Large tables, cut by node into parts that are each a whole data set."""
