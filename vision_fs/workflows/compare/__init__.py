"""Methods side by side: each is fitted on the same rows, at the same sizes, and scored in the same way."""

from vision_fs.workflows.compare.arrays import compare

__all__ = ["compare"]
