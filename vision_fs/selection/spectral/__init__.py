"""Selectors that need no labels: they keep the columns that follow the neighbour graph of the rows.

filters      each column is scored alone on a fixed graph
structure    a projection is fitted to the fixed graph directly
embedding    the graph gives fixed targets for a sparse regression
clusters     the targets are updated by the regression
adaptive     the graph is updated too
criterion    the measure that a subset search uses without labels
"""
