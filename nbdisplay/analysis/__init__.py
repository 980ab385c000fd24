"""Facts computed from the model. Knows no framework and no medium."""
