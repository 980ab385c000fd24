"""Statistics of a tensor, and its cells in a picture."""
