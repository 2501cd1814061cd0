"""Filters that weigh what a column says about the class against what the chosen columns already say."""

from vision_fs.selection.information.greedy import CMIM, JMI, MRMR
from vision_fs.selection.information.subsets import CFS, FCBF

__all__ = ["CFS", "CMIM", "FCBF", "JMI", "MRMR"]
