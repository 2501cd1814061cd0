"""The parts of VLFeat (Debian's libvlfeat1) that we measure against, through ctypes."""

import ctypes
from ctypes import c_double, c_int, c_size_t, c_void_p
from functools import cache
from typing import Any

import numpy as np

_FLOAT, _DALAL_TRIGGS, _KMEANS_START = 1, 0, 0


class _DsiftFilter(ctypes.Structure):
    """The leading fields of VlDsiftFilter, whose accessors are inline and so not in the library."""

    _fields_ = (
        ("geometry", c_int * 13),
        ("flat_window", c_int),
        ("window_size", c_double),
        ("count", c_int),
        ("width", c_int),
        ("frames", c_void_p),
        ("descriptors", c_void_p),
    )


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL("libvl.so.1")


def _call(name: str, *arguments: Any, returns: Any = c_size_t) -> Any:
    """Call a function whose arguments are arrays, pointers and sizes."""
    function = getattr(_library(), name)
    function.restype = returns
    return function(*(c_size_t(a.ctypes.data if isinstance(a, np.ndarray) else a) for a in arguments))


def _copy(address: int, *shape: int) -> np.ndarray:
    return np.ctypeslib.as_array(ctypes.cast(address, ctypes.POINTER(ctypes.c_float)), shape).copy()


def dense_sift(image: np.ndarray, step: int, cell: int) -> np.ndarray:
    """Return the (n, 128) flat-window descriptors of a float32 image as it is given."""
    handle = _call("vl_dsift_new_basic", image.shape[1], image.shape[0], step, cell)
    state = _DsiftFilter.from_address(handle)
    state.flat_window = 1
    _call("vl_dsift_process", handle, image)
    descriptors = _copy(state.descriptors, state.count, 128)
    _call("vl_dsift_delete", handle)
    return descriptors


def hog(image: np.ndarray, cell: int) -> np.ndarray:
    """Return the Dalal-Triggs features of a float32 image."""
    handle = _call("vl_hog_new", _DALAL_TRIGGS, 9, 0)
    _call("vl_hog_put_image", handle, image, image.shape[1], image.shape[0], 1, cell)
    features = np.empty(
        [_call(f"vl_hog_get_{size}", handle) for size in ("dimension", "height", "width")], "f4"
    )
    _call("vl_hog_extract", handle, features)
    _call("vl_hog_delete", handle)
    return features


def fit_mixture(x: np.ndarray, K: int, rounds: int, floor: float) -> tuple[np.ndarray, ...]:
    """Return the weights, means and variances after a k-means start and `rounds` of EM."""
    _call("vl_rand_seed", _call("vl_get_rand"), 0)
    handle = _call("vl_gmm_new", _FLOAT, x.shape[1], K)
    _call("vl_gmm_set_initialization", handle, _KMEANS_START)
    _call("vl_gmm_set_max_num_iterations", handle, rounds)
    _library().vl_gmm_set_covariance_lower_bound(c_size_t(handle), c_double(floor))
    _call("vl_gmm_cluster", handle, x, len(x), returns=c_double)
    weights = _copy(_call("vl_gmm_get_priors", handle), K)
    means, variances = (
        _copy(_call(f"vl_gmm_get_{part}", handle), K, x.shape[1]) for part in ("means", "covariances")
    )
    _call("vl_gmm_delete", handle)
    return weights, means, variances
