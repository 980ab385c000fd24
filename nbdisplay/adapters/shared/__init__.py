"""What the adapters of several frameworks have in common."""
