"""How near the rows are to one another, and the neighbours, graphs and clusters that follow from it."""
