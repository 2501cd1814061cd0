"""Scores of one column at a time. They read any matrix in blocks, so X is never copied or made dense."""

from vision_fs.selection.relevance.counts import ChiSquare, MutualInformation
from vision_fs.selection.relevance.moments import FisherScore, Pearson, TTest
from vision_fs.selection.relevance.ranks import GiniGain, RocArea

__all__ = ["ChiSquare", "FisherScore", "GiniGain", "MutualInformation", "Pearson", "RocArea", "TTest"]
