"""Codecs: a vector to a fixed number of bytes, and back."""
