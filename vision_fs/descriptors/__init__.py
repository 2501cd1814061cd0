"""Local descriptors: dense SIFT, keypoint SIFT, HOG and colour."""
