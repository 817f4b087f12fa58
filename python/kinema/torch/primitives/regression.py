"""Least squares and Gaussian densities for y = H w + noise, with one H for all dimensions.

`design` is H, as (..., time, weight), and `residuals` is y, as (..., dimension, time). The normal
equations square H's condition number, so they are formed in float64 where the device has it.
"""

import math

import torch
from torch import Tensor


def has_float64(device: torch.device) -> bool:
    return device.type != "mps"


def _widen(tensor: Tensor) -> Tensor:
    return tensor.double() if has_float64(tensor.device) else tensor


def _make_identity(matrices: Tensor) -> Tensor:
    return torch.eye(matrices.shape[-1], dtype=matrices.dtype, device=matrices.device)


def _factorize(matrices: Tensor) -> Tensor:
    """The Cholesky factors. A failure gives NaN, since raising would synchronise the device."""
    factors, status = torch.linalg.cholesky_ex(matrices)
    return torch.where((status == 0)[..., None, None], factors, torch.nan)


def solve_ridge(design: Tensor, residuals: Tensor, penalty: Tensor) -> Tensor:
    """(..., dimension, weight): minimises |H w - y|² + wᵀ `penalty` w."""
    design = _widen(design)
    gram = design.mT @ design
    # The jitter keeps the factorisation defined when there are too few samples.
    jitter = 4 * torch.finfo(gram.dtype).eps * (1 + gram.diagonal(0, -2, -1).sum(-1))
    identity = _make_identity(gram)
    factor = _factorize(gram + _widen(penalty) + jitter[..., None, None] * identity)
    # Unlike a solve, a product does not repeat a shared factor for each batch element.
    inverse: Tensor = torch.linalg.solve_triangular(factor, identity, upper=False)
    return (_widen(residuals) @ design @ inverse.mT @ inverse).to(residuals.dtype)


def compute_loadings(design: Tensor, root: Tensor, is_diagonal: bool) -> Tensor:
    """(..., dimension, time, latent): H times a root of the weights' covariance.

    A diagonal `root` is (..., dimension, weight), and a full one (..., dimension, weight, latent).
    """
    if is_diagonal:
        return design.unsqueeze(-3) * root.unsqueeze(-2)
    return design.unsqueeze(-3) @ root


def _compute_gaussian_terms(gram: Tensor, vectors: Tensor) -> tuple[Tensor, Tensor]:
    """log det M and vᵀM⁻¹v for M = I + `gram`, summed over the last batch axis."""
    factor = _factorize(gram + _make_identity(gram))
    whitened = torch.linalg.solve_triangular(factor, vectors.unsqueeze(-1), upper=False)
    return 2 * factor.diagonal(0, -2, -1).log().sum((-2, -1)), whitened.square().sum((-3, -2, -1))


def compute_energy(
    design: Tensor, residuals: Tensor, root: Tensor, is_diagonal: bool, gain: Tensor
) -> Tensor:
    """log det C + yᵀC⁻¹y, for C = I + A Aᵀ and A = `gain` · `compute_loadings(design, root)`.

    `gain` is (..., dimension, 1). The system has the size of the times or the weights, whichever
    is smaller, and is solved for each dimension apart if the root is diagonal.
    """
    residuals, gain = _widen(residuals), _widen(gain)
    if design.shape[-2] <= design.shape[-1]:
        loadings = _widen(compute_loadings(design, root, is_diagonal)) * gain.unsqueeze(-1)
        if not is_diagonal:
            loadings = loadings.flatten(-3, -2).unsqueeze(-3)
            residuals = residuals.flatten(-2).unsqueeze(-2)
        log_determinant, distance = _compute_gaussian_terms(loadings @ loadings.mT, residuals)
        return log_determinant + distance

    # By the Woodbury identity, yᵀC⁻¹y = yᵀy - bᵀ(I + AᵀA)⁻¹b with b = Aᵀy.
    design = _widen(design)
    gram, projections = design.mT @ design, residuals @ design
    if is_diagonal:
        root = root * gain
        gram = root.unsqueeze(-1) * gram.unsqueeze(-3) * root.unsqueeze(-2)
        projections = projections * root
    else:
        root = root * gain.unsqueeze(-1)
        stacked = root.flatten(-3, -2)
        gram = (stacked.mT @ (gram.unsqueeze(-3) @ root).flatten(-3, -2)).unsqueeze(-3)
        projections = projections.flatten(-2).unsqueeze(-2) @ stacked
    log_determinant, explained = _compute_gaussian_terms(gram, projections)
    return log_determinant + residuals.square().sum((-2, -1)) - explained


def compute_log_normalizer(noise_std: Tensor, sample_count: Tensor | int) -> Tensor:
    """The log density at zero of `sample_count` samples of noise, (..., dimension, 1)."""
    return -sample_count * (noise_std.log() + math.log(2 * math.pi) / 2).sum((-2, -1))
