"""Searches through subsets of columns, under any criterion of a subset's worth."""

from vision_fs.selection.search.exact import BranchAndBound
from vision_fs.selection.search.sequential import BackwardSearch, FloatingSearch, ForwardSearch
from vision_fs.selection.search.stochastic import LVF, GeneticSearch

__all__ = ["LVF", "BackwardSearch", "BranchAndBound", "FloatingSearch", "ForwardSearch", "GeneticSearch"]
