"""Optimisers for the sparse models, projections and subsets that the selectors learn."""
