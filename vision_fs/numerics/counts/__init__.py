"""Columns sorted, cut into bins, and counted against the classes or one another."""
