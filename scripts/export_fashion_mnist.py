"""Write Fashion-MNIST as PNG files in train/CLASS/ and test/CLASS/, keeping the official split.

The defaults rebuild data/sample. `--train 60000 --test 10000` writes all of it. The source is Debian's
package dataset-fashion-mnist, or any folder with the four files that Zalando Research publishes.
"""

import argparse
import gzip
from pathlib import Path

import numpy as np
from PIL import Image

CLASSES = (
    "t-shirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "ankle-boot",
)
SIDE = 28
IMAGES_HEADER, LABELS_HEADER = 16, 8


def read_values(path: Path, header_bytes: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header_bytes)


def export(source: Path, prefix: str, target: Path, count: int) -> None:
    """Write the first `count` / 10 images of each class, named by their place in the official set."""
    images = read_values(source / f"{prefix}-images-idx3-ubyte.gz", IMAGES_HEADER).reshape(-1, SIDE, SIDE)
    labels = read_values(source / f"{prefix}-labels-idx1-ubyte.gz", LABELS_HEADER)
    if not 0 <= count <= len(images):
        raise SystemExit(f"The {target.name} set has {len(images):,} images; {count:,} cannot be taken.")
    for label, name in enumerate(CLASSES):
        (target / name).mkdir(parents=True, exist_ok=True)
        share = len(range(label, count, len(CLASSES)))
        for index in np.flatnonzero(labels == label)[:share]:
            Image.fromarray(images[index]).save(target / name / f"{index:05}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", type=Path, help="the folder to write")
    parser.add_argument("--train", type=int, default=500, help="images from the training set")
    parser.add_argument("--test", type=int, default=500, help="images from the test set")
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    arguments = parser.parse_args()
    export(arguments.data, "train", arguments.target / "train", arguments.train)
    export(arguments.data, "t10k", arguments.target / "test", arguments.test)


if __name__ == "__main__":
    main()
