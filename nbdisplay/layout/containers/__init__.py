"""The view of a container or a model."""
