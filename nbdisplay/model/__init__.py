"""Plain data: programs, tensors and their summaries. Knows no framework and no medium."""
