"""Developments, signatures and log-signatures of sliding and dyadic windows, in one pass.

Paths and `lengths` are as for `develop` and `signature`. Each result has a window axis after the
batch axes. A `_backward` function takes a loss's gradient with respect to that result,
`cotangents`, and returns the exact gradients, padded with zeros.
"""

from typing import Any

from numpy.typing import ArrayLike, NDArray

from kinema import _kinema
from kinema._arrays import Paths
from kinema._kinema import Windows


def develop_sliding(
    paths: Paths,
    generators: ArrayLike,
    group: str = "gl",
    lengths: ArrayLike | None = None,
    *,
    width: int,
    stride: int = 1,
) -> NDArray[Any]:
    """Develop windows of `width` samples that start every `stride` samples.

    The result is (..., window, channels, m, m), and its cost does not grow with the width. There
    are as many windows as fit the longest path; in a shorter one they are truncated at its end.
    """
    return _kinema.develop_windows(
        paths, generators, lengths, group, Windows.sliding(width, stride)
    )


def develop_sliding_backward(
    paths: Paths,
    generators: ArrayLike,
    cotangents: ArrayLike,
    group: str = "gl",
    lengths: ArrayLike | None = None,
    *,
    width: int,
    stride: int = 1,
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The gradients with respect to the paths and the generators of `develop_sliding`."""
    return _kinema.develop_windows_backward(
        (True, True), cotangents, paths, generators, lengths, group, Windows.sliding(width, stride)
    )


def develop_dyadic(
    paths: Paths,
    generators: ArrayLike,
    group: str = "gl",
    lengths: ArrayLike | None = None,
    *,
    depth: int,
) -> NDArray[Any]:
    """Develop each whole path, its halves, its quarters and so on.

    The result is (..., 2**depth - 1, channels, m, m). Neighbouring windows share a sample.
    """
    return _kinema.develop_windows(paths, generators, lengths, group, Windows.dyadic(depth))


def develop_dyadic_backward(
    paths: Paths,
    generators: ArrayLike,
    cotangents: ArrayLike,
    group: str = "gl",
    lengths: ArrayLike | None = None,
    *,
    depth: int,
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The gradients with respect to the paths and the generators of `develop_dyadic`."""
    return _kinema.develop_windows_backward(
        (True, True), cotangents, paths, generators, lengths, group, Windows.dyadic(depth)
    )


def signature_sliding(
    paths: Paths, depth: int, lengths: ArrayLike | None = None, *, width: int, stride: int = 1
) -> NDArray[Any]:
    """The signatures (..., window, terms) of the windows of `develop_sliding`."""
    return _kinema.signature_windows(paths, lengths, depth, Windows.sliding(width, stride))


def signature_sliding_backward(
    paths: Paths,
    depth: int,
    cotangents: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    width: int,
    stride: int = 1,
) -> NDArray[Any]:
    """The gradient with respect to the paths of `signature_sliding`."""
    return _kinema.signature_windows_backward(
        cotangents, paths, lengths, depth, Windows.sliding(width, stride)
    )


def signature_dyadic(
    paths: Paths, depth: int, lengths: ArrayLike | None = None, *, window_depth: int
) -> NDArray[Any]:
    """The signatures (..., 2**window_depth - 1, terms) of the windows of `develop_dyadic`."""
    return _kinema.signature_windows(paths, lengths, depth, Windows.dyadic(window_depth))


def signature_dyadic_backward(
    paths: Paths,
    depth: int,
    cotangents: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    window_depth: int,
) -> NDArray[Any]:
    """The gradient with respect to the paths of `signature_dyadic`."""
    return _kinema.signature_windows_backward(
        cotangents, paths, lengths, depth, Windows.dyadic(window_depth)
    )


def log_signature_sliding(
    paths: Paths, depth: int, lengths: ArrayLike | None = None, *, width: int, stride: int = 1
) -> NDArray[Any]:
    """The logarithms of `signature_sliding`, in the basis of `log_signature`."""
    return _kinema.log_signature_windows(paths, lengths, depth, Windows.sliding(width, stride))


def log_signature_sliding_backward(
    paths: Paths,
    depth: int,
    cotangents: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    width: int,
    stride: int = 1,
) -> NDArray[Any]:
    """The gradient with respect to the paths of `log_signature_sliding`."""
    return _kinema.log_signature_windows_backward(
        cotangents, paths, lengths, depth, Windows.sliding(width, stride)
    )


def log_signature_dyadic(
    paths: Paths, depth: int, lengths: ArrayLike | None = None, *, window_depth: int
) -> NDArray[Any]:
    """The logarithms of `signature_dyadic`, in the basis of `log_signature`."""
    return _kinema.log_signature_windows(paths, lengths, depth, Windows.dyadic(window_depth))


def log_signature_dyadic_backward(
    paths: Paths,
    depth: int,
    cotangents: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    window_depth: int,
) -> NDArray[Any]:
    """The gradient with respect to the paths of `log_signature_dyadic`."""
    return _kinema.log_signature_windows_backward(
        cotangents, paths, lengths, depth, Windows.dyadic(window_depth)
    )
