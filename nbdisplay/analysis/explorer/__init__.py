"""Slices, searches and filters for the explorer."""
