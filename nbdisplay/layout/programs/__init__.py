"""The view of a program."""
