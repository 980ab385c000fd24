"""Writes a document as text or HTML. Does not know what a program or a tensor is."""
