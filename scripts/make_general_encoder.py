"""Rebuild models/general.h5 from CC0 and public-domain photos; models/README.md credits them.

Needs scikit-image and Debian's libjxl-testdata, which hold the photos.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image, ImageOps

from vision_fs.fisher.learning import learn_encoder
from vision_fs.fisher.settings import make_settings
from vision_fs.storage.encoders import write_encoder

SCIKIT_IMAGE = ["astronaut", "brick", "camera", "chelsea", "coffee", "grass", "gravel", "rocket", "text"]
WESATURATE = ["cvo9xd_keong_macan", "tmshre_riaphotographs", "u76c0g_bliznaca"]
VIEWS = 24


def views(photo: Image.Image, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield crops at several scales, some mirrored or turned, and a few on a plain ground."""
    for view in range(VIEWS):
        size = np.array(photo.size) * rng.uniform(0.5, 1)
        corner = (photo.size - size) * rng.random(2)
        shape = np.rint(size * rng.uniform(0.4, 1.1)).astype(int)
        crop = photo.resize(tuple(shape), Image.Resampling.LANCZOS, (*corner, *(corner + size)))
        if view % 2:
            crop = ImageOps.mirror(crop)
        if view % 6 == 0:
            crop = crop.rotate(90, expand=True)
        if view % 8 == 3:
            crop = ImageOps.expand(crop, min(crop.size) // 3, fill=int(rng.choice([0, 255])))
        yield np.asarray(crop)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/libjxl-testdata"))
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "models" / "general.h5")
    arguments = parser.parse_args()
    photos = [Image.fromarray(getattr(skimage.data, name)()) for name in SCIKIT_IMAGE]
    photos += [
        Image.open(arguments.data / f"external/wesaturate/500px/{name}_srgb8.png") for name in WESATURATE
    ]
    rng = np.random.default_rng(0)
    images = [view for photo in photos for view in views(photo.convert("L"), rng)]
    write_encoder(arguments.output, learn_encoder(images, make_settings()))


if __name__ == "__main__":
    main()
