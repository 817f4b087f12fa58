"""The kernels for NVIDIA GPUs, in a build with -DKINEMA_CUDA=ON."""

import math
from functools import cache
from typing import Any

import torch
from torch import Tensor

from kinema import _kinema
from kinema.errors import Error, InvalidInput
from kinema.torch._arguments import check_lengths

_is_enabled = False
# The generated stub declares the GPU's classes only in a CUDA build.
_bindings: Any = _kinema


def use_cuda_kernels(enabled: bool = True) -> None:
    """Run CUDA tensors on Kinema's own kernels, in place of plain PyTorch operations.

    That covers `develop`, `scan_exponentials` and their layers. The kernels are compiled and tested
    on the host, but have not yet run on a GPU.

    Raises:
        Error: If this build of Kinema has none.
    """
    global _is_enabled
    if enabled and not hasattr(_kinema, "DeviceDevelopment"):
        raise Error("this build has no CUDA kernels: pip install . -Ccmake.define.KINEMA_CUDA=ON")
    _is_enabled = enabled


@cache
def _query_max_matrix_size(device_index: int, is_single: bool) -> int:
    return int(_bindings.get_max_device_matrix_size(device_index, is_single))


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _get_max_matrix_size(device_index: int, is_single: bool) -> int:
    return _query_max_matrix_size(device_index, is_single)


def supports_matrices(matrices: Tensor) -> bool:
    """Whether the kernels are in use, and run this matrix size on the tensor's device."""
    if not (_is_enabled and matrices.is_cuda):
        return False
    size = matrices.shape[-1] * (2 if matrices.is_complex() else 1)
    is_single = matrices.dtype in (torch.float32, torch.complex64)
    return 0 < size <= _get_max_matrix_size(matrices.device.index, is_single)


def _get_stream(device: torch.device) -> tuple[int, int]:
    return device.index, torch.cuda.current_stream(device).cuda_stream


def _to_contiguous(*tensors: Tensor) -> list[Tensor]:
    return [tensor.resolve_conj().resolve_neg().contiguous() for tensor in tensors]


def _get_addresses(*tensors: Tensor | None) -> list[int]:
    return [0 if x is None or x.numel() == 0 else x.data_ptr() for x in tensors]


def _move_lengths(rows: Tensor, lengths: Tensor | None, min_length: int) -> Tensor | None:
    """The lengths of `rows`, (batch, time, d), as the kernels read them."""
    if lengths is None:
        return None
    check_lengths(rows, lengths, min_length)
    return lengths.to(rows.device, torch.int64).contiguous()


def _allocate_workspace(like: Tensor, byte_count: int) -> Tensor:
    # PyTorch reuses freed memory only for later work on the same stream, so it may go at once.
    return like.new_empty(byte_count, dtype=torch.uint8)


class _DevelopmentPass:
    """Holds the tensors whose addresses a pass is given, until it has been queued."""

    def __init__(
        self,
        paths: Tensor,
        generators: Tensor,
        lengths: Tensor | None,
        group: str,
        sequence: bool,
        increments: bool,
    ) -> None:
        shape = generators.shape
        if len(shape) != 4 or shape[2] != shape[3]:
            raise InvalidInput(f"generators must be (channels, d, m, m), not {tuple(shape)}")
        if paths.shape[-1] != shape[1]:
            raise InvalidInput(f"paths must be (..., time, {shape[1]}), not {tuple(paths.shape)}")
        self.inputs = _to_contiguous(paths, generators)
        self.lengths = _move_lengths(paths, lengths, 0 if increments else 1)
        self.native = _bindings.DeviceDevelopment(
            group,
            *shape[:3],
            generators.is_complex(),
            paths.dtype == torch.float32,
            math.prod(paths.shape[:-2]),
            paths.shape[-2],
            sequence,
            *_get_addresses(*self.inputs, self.lengths),
            *_get_stream(paths.device),
            increments,
            torch.are_deterministic_algorithms_enabled(),
        )


def develop_forward(result: Tensor, *arguments: Any) -> Tensor:
    """Fills `result` from the arguments of the operator `develop`."""
    call = _DevelopmentPass(*arguments)
    workspace = _allocate_workspace(result, call.native.workspace_bytes(False))
    call.native.forward(*_get_addresses(result, workspace))
    return result


def develop_backward(
    needs_gradient: list[bool], result: Tensor, cotangent: Tensor, *arguments: Any
) -> list[Tensor]:
    """The operator `develop_backward`."""
    call = _DevelopmentPass(*arguments)
    outputs = _to_contiguous(result, cotangent)
    workspace = _allocate_workspace(result, call.native.workspace_bytes(True))
    gradients = [
        tensor.new_empty(tensor.shape if needed else (0,))
        for tensor, needed in zip(call.inputs, needs_gradient, strict=True)
    ]
    call.native.backward(*_get_addresses(*outputs, *gradients, workspace))
    return gradients


class _ScanPass:
    """As `_DevelopmentPass`. The arguments' shapes already agree."""

    def __init__(
        self, elements: Tensor, inputs: Tensor, initial_state: Tensor, lengths: Tensor | None
    ) -> None:
        self.inputs = _to_contiguous(elements, inputs, initial_state)
        self.lengths = _move_lengths(self.inputs[1].flatten(2), lengths, 0)
        self.native = _bindings.DeviceScan(
            *inputs.shape,
            elements.dtype == torch.float32,
            *_get_addresses(*self.inputs, self.lengths),
            *_get_stream(elements.device),
        )
        self.workspace = _allocate_workspace(elements, self.native.workspace_bytes())


def scan_forward(*arguments: Any) -> Tensor:
    """The operator `scan_exponentials`."""
    call = _ScanPass(*arguments)
    states = call.inputs[1].new_empty(call.inputs[1].shape)
    call.native.forward(*_get_addresses(states, call.workspace))
    return states


def scan_backward(
    needs_gradient: list[bool], states: Tensor, cotangent: Tensor, *arguments: Any
) -> list[Tensor]:
    """The operator `scan_exponentials_backward`."""
    call = _ScanPass(*arguments)
    outputs = _to_contiguous(states, cotangent)
    gradients = [tensor.new_empty(tensor.shape) for tensor in call.inputs]
    call.native.backward(*_get_addresses(*outputs, *gradients, call.workspace))
    pairs = zip(gradients, needs_gradient, strict=True)
    return [gradient if needed else gradient.new_empty(0) for gradient, needed in pairs]
