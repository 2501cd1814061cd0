"""Filters that favour columns in which a row is nearer its own class (hits) than the others (misses).

They judge columns together, through the neighbours, so they find interactions such as XOR that no score of
one column can. Each column is first scaled to the range 0 to 1.
"""

from vision_fs.selection.margin.iterative import IRelief, Logo
from vision_fs.selection.margin.relief import Relief, ReliefF
from vision_fs.selection.margin.simba import Simba

__all__ = ["IRelief", "Logo", "Relief", "ReliefF", "Simba"]
