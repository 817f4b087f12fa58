"""The matrix exponential in PyTorch operations that every device has."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from kinema.errors import InvalidInput
from kinema.torch._arguments import choose_dtype, disable_autocast, require_tensor
from kinema.torch._batching import map_cotangents
from kinema.torch._native import is_eager, is_forward_mode, read_host_values

# The degree-8 Taylor polynomial in three products (Bader, Blanes and Casas 2019):
#     A₄ = A²(x₁A + x₂A²),   T₈ = I + A + y₂A² + (x₃A² + A₄)(x₄I + x₅A + x₆A² + x₇A₄)
_ROOT = math.sqrt(177)
_X3 = 2 / 3
_X1 = _X3 * (1 + _ROOT) / 88
_X2 = _X3 * (1 + _ROOT) / 352
_X4 = (29 * _ROOT - 271) / (315 * _X3)
_X5 = 11 * (_ROOT - 1) / (1260 * _X3)
_X6 = 11 * (_ROOT - 9) / (5040 * _X3)
_X7 = (89 - _ROOT) / (5040 * _X3 * _X3)
_Y2 = (857 - 58 * _ROOT) / 630

# For each precision: the norm up to which T₈ is exact to rounding, and the number of squarings
# that raise it to about 2. Those square exp(A) - I, and so keep the digits of a small matrix.
_LIMITS = {torch.float32: (0.58, 2), torch.float64: (0.05, 5)}
# The further squarings where the norms cannot be read on the host.
_FIXED_SQUARING_COUNT = 16
# Each squaring of exp(A) doubles the error of a slow mode, and squaring exp(A) - I loses a
# fast-decaying one. So at most the last six square exp(A).
_MAX_WHOLE_SQUARING_COUNT = 6
# Up to this size, the CPU's `bmm` is not vectorised, and `_BatchLastProduct` is faster.
_MAX_BATCH_LAST_SIZE = 7


class _BatchLastProduct(torch.autograd.Function):
    """The product of matrices (m, m, batch). Its gradients are two more such products."""

    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor) -> Tensor:
        ctx.save_for_backward(left, right)
        product = left[:, 0, None] * right[0]
        for index in range(1, len(right)):
            product.addcmul_(left[:, index, None], right[index])
        return product

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> tuple[Tensor, ...]:
        left, right = (x.transpose(0, 1).conj() for x in ctx.saved_tensors)

        def differentiate(value: Tensor) -> tuple[Tensor, Tensor]:
            value = value.contiguous()
            return _multiply_batch_last(value, right), _multiply_batch_last(left, value)

        return tuple(map_cotangents(differentiate, cotangent))


def _supports_custom_product(*tensors: Tensor) -> bool:
    return is_eager(*tensors) and not is_forward_mode()


def _multiply_batch_last(left: Tensor, right: Tensor) -> Any:
    if _supports_custom_product(left, right):
        return _BatchLastProduct.apply(left, right)
    return (left[:, :, None] * right).sum(1)


def _evaluate_taylor(
    a: Tensor, a2: Tensor, identity: Tensor, multiply: Callable[[Tensor, Tensor], Tensor]
) -> Tensor:
    """T₈ - I. The factor x₁ is moved so that each term is one `add`."""
    a4 = multiply(a2, a.add(a2, alpha=_X2 / _X1))
    left = a4.add(a2, alpha=_X3 / _X1)
    right = a.add(identity, alpha=_X4 / _X5).add(a2, alpha=_X6 / _X5).add(a4, alpha=_X1 * _X7 / _X5)
    return a.add(a2, alpha=_Y2).add(multiply(left, right), alpha=_X1 * _X5)


def _scale_and_square(
    a: Tensor, matrix_dims: tuple[int, int], multiply: Callable[[Tensor, Tensor], Tensor]
) -> Tensor:
    identity = torch.eye(a.shape[1], dtype=a.dtype, device=a.device)
    identity = identity.unsqueeze(3 - sum(matrix_dims))
    a2 = multiply(a, a)
    # √‖A²‖ bounds the growth of the powers of A, and is tighter than ‖A‖.
    squared_norms = (a2.detach() * a2.detach().conj()).real.sum(matrix_dims, keepdim=True)
    max_norm, unmasked_count = _LIMITS[squared_norms.dtype]
    squarings = (squared_norms.log2() / 4 - math.log2(max_norm)).ceil()
    count = unmasked_count + _FIXED_SQUARING_COUNT
    if (values := read_host_values(squarings)) is not None:
        count = int(values.nan_to_num(0, 0, 0).clamp(min=0).max()) if values.numel() else 0
        unmasked_count = min(unmasked_count, count)
    if count > 0:
        scales = torch.exp2(-squarings.clamp(min=unmasked_count))
        scales = torch.where(squarings <= count, scales, torch.nan)
        a, a2 = a * scales, a2 * scales.square()
    result = _evaluate_taylor(a, a2, identity, multiply)
    for _ in range(unmasked_count):
        result = multiply(result, result).add(result, alpha=2)
    whole_start = max(unmasked_count, count - _MAX_WHOLE_SQUARING_COUNT)
    for index in range(unmasked_count, whole_start):
        squared = multiply(result, result).add(result, alpha=2)
        result = torch.where(squarings > index + _MAX_WHOLE_SQUARING_COUNT, squared, result)
    result = result + identity
    for index in range(count - whole_start):
        result = torch.where(squarings > unmasked_count + index, multiply(result, result), result)
    return result


def exponentiate(matrices: Tensor) -> Tensor:
    """The exponential of real or complex matrices (..., m, m), by scaling and squaring.

    It never synchronises with a device. On a device, and under a tracer, the number of squarings is
    therefore fixed, and a matrix whose norm is above about 10⁵ gives NaN. It works in float64 if
    the matrices are, and otherwise in float32.
    """
    require_tensor(matrices, "matrices")
    if matrices.ndim < 2 or matrices.shape[-1] != matrices.shape[-2]:
        raise InvalidInput(f"matrices must be (..., m, m), but have shape {tuple(matrices.shape)}")
    size = matrices.shape[-1]
    a = matrices.reshape(math.prod(matrices.shape[:-2]), size, size)
    a = a.to(torch.promote_types(a.dtype, choose_dtype(a)))
    with disable_autocast(a):
        if a.is_cpu and 0 < size <= _MAX_BATCH_LAST_SIZE and _supports_custom_product(a):
            result = _scale_and_square(
                a.permute(1, 2, 0).contiguous(), (0, 1), _multiply_batch_last
            )
            result = result.permute(2, 0, 1).contiguous()
        else:
            result = _scale_and_square(a, (1, 2), torch.bmm)
    return result.reshape(matrices.shape)
