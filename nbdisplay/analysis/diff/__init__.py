"""Compares programs, tensors and containers."""
