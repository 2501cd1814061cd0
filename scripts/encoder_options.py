"""Measure what each encoder option is worth, one at a time from the `fast` preset, as a Markdown table.

No test part is read: Scene-15's and the sample's training images, and Flowers-17, are cross-validated.
"""

import argparse
from pathlib import Path

from vision_fs import FisherEncoder, compare
from vision_fs.storage.folder import image_paths, list_images

CHANGES = {
    "none": {},
    "`--cells 3,6,12,18`": {"cells": "3,6,12,18"},
    "`--no-position`": {"position": False},
    "`--pyramid 1x1,2x2,3x1`": {"pyramid": "1x1,2x2,3x1"},
    "`--mirror`": {"mirror": True},
    "`--intra-norm`": {"intra_norm": True},
    "`--whiten`": {"whiten": True},
    "`--encoding vlad`": {"encoding": "vlad"},
    "`--descriptor dsift+colour`": {"descriptor": "dsift+colour"},
    "`--descriptor dsift+hog`": {"descriptor": "dsift+hog"},
    "`--descriptor hog`": {"descriptor": "hog"},
    "`--descriptor sift`": {"descriptor": "sift"},
}


def accuracy(folder: Path, change: dict[str, object]) -> str:
    images = list_images(folder, None)
    X = FisherEncoder("fast", **change).fit_transform(image_paths(images, range(len(images.ids))))
    return f"{100 * compare(X, images.labels, 'full', n_bytes=1)[0]['score']:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds scene15/ and flowers17/")
    data = parser.parse_args().data
    folders = {
        "Scene-15": data / "scene15" / "train",
        "Flowers-17": data / "flowers17",
        "Fashion-MNIST": Path(__file__).parents[1] / "data" / "sample" / "train",
    }
    print(f"| change | {' | '.join(folders)} |\n" + "|---" * (1 + len(folders)) + "|")
    for name, change in CHANGES.items():
        print(
            f"| {name} | {' | '.join(accuracy(folder, change) for folder in folders.values())} |", flush=True
        )


if __name__ == "__main__":
    main()
