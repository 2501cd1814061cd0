"""SIFT at difference-of-Gaussian keypoints (Lowe 2004), from OpenCV, with RootSIFT."""

from collections.abc import Iterator

import cv2
import numpy as np

from vision_fs.descriptors.base import Descriptor, Tile

CONTRAST = 0.01  # A quarter of OpenCV's default, which is for matching and leaves small images few points.


class KeypointSift(Descriptor):
    """RootSIFT at detected keypoints: unchanged by rotation and scale. It ignores step and cells."""

    width = 128

    def tiles(self, image: np.ndarray) -> Iterator[Tile]:
        detector = cv2.SIFT.create(contrastThreshold=CONTRAST)
        points, counts = detector.detectAndCompute(np.rint(image * 255).astype(np.uint8), None)
        if len(points):
            rows = np.sqrt(counts / np.maximum(np.sum(counts, axis=1, keepdims=True), 1))
            positions = (np.array([point.pt for point in points]) + 0.5) / image.shape[::-1]
            yield Tile(rows, positions.astype(np.float32))
