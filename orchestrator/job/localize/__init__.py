"""Finding the nodes that a converter gets wrong, and a form of them that it gets right."""
