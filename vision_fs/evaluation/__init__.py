"""The linear SVM, splits, and measures for classification, retrieval and clustering."""
