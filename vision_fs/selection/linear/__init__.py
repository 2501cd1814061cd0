"""Selectors that read the weights of a linear model, fitted on standardised columns."""

from vision_fs.selection.linear.elimination import SvmRfe
from vision_fs.selection.linear.penalised import ElasticNet, L1Svm, Lasso

__all__ = ["ElasticNet", "L1Svm", "Lasso", "SvmRfe"]
