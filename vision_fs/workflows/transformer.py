"""The encoder as a scikit-learn transformer."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from vision_fs.errors import VfsError
from vision_fs.estimator import Estimator
from vision_fs.fisher.learning import learn_encoder
from vision_fs.fisher.settings import make_settings
from vision_fs.images.decode import ImageSource
from vision_fs.numerics.memory import require_memory
from vision_fs.numerics.threads import thread_map
from vision_fs.storage.encoders import read_encoder
from vision_fs.workflows.encoder_choice import EncoderChoice
from vision_fs.workflows.images import IMAGES_AHEAD, require_agreement


class FisherEncoder(TransformerMixin, Estimator):
    """Turns a list of images (paths, file contents, arrays or Pillow images) into (n, d) float32 vectors.

    The parameters are the options of `vfs encode`; those left at None come from the preset. With `encoder`,
    a vfs file or "general", `fit` loads that encoder instead of learning one. `transform` raises on an
    unreadable image, since skipping it would shift the labels. After `fit`, `encoder_` holds what was learnt.
    """

    preset: str | None = None
    descriptor: str | None = None
    step: int | None = None
    cells: str | Sequence[int] | None = None
    max_side: int | None = None
    min_side: int | None = None
    pca: int | None = None
    position: bool | None = None
    gaussians: int | None = None
    pyramid: str | Sequence[Any] | None = None
    encoding: str | None = None
    whiten: bool | None = None
    intra_norm: bool | None = None
    mirror: bool | None = None
    encoder: str | Path | None = None
    seed: int = 0

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the PCA and the mixture from at least 30 images."""
        options = {name: value for name, value in self.get_params().items() if value is not None}
        source, seed = options.pop("encoder", None), options.pop("seed", 0)
        if source is None:
            self.encoder_ = learn_encoder(_images(X), make_settings(**options), seed)
        else:
            self.encoder_ = read_encoder(source)
            require_agreement(self.encoder_, EncoderChoice(options=options), source)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return one vector for each image."""
        check_is_fitted(self, "encoder_")
        images, d = _images(X), self.encoder_.dimensions
        require_memory(
            4 * len(images) * d, f"Holding {len(images):,} vectors", "Use `vfs encode`, which streams"
        )
        vectors = np.empty((len(images), d), np.float32)
        for row, vector in enumerate(thread_map(self.encoder_.encode, images, IMAGES_AHEAD)):
            vectors[row] = vector
        return vectors

    def fit_transform(self, X: Any, y: Any = None, **_: Any) -> np.ndarray:
        """Fit, then transform. X may be a generator, such as a glob."""
        images = _images(X)
        return self.fit(images).transform(images)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the name of each column, which gives its region, Gaussian and statistic."""
        check_is_fitted(self, "encoder_")
        return np.array(list(self.encoder_.column_names), object)


def _images(X: Any) -> list[ImageSource]:
    is_one_array = (
        isinstance(X, np.ndarray) and X.ndim > 1 and (X.ndim == 2 or (X.ndim == 3 and X.shape[2] <= 4))
    )
    if is_one_array or isinstance(X, str | bytes | os.PathLike) or not hasattr(X, "__iter__"):
        raise VfsError("Give a list of images, each a path or an array; for a single image, a list of one.")
    return list(X)
