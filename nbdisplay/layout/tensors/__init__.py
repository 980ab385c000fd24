"""The view of a tensor."""
