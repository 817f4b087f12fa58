"""Differentiable path transforms for PyTorch.

CPU tensors go to Kinema's kernels, on no more threads than `torch.get_num_threads()`. Other devices
run the operations in `kinema.torch.plain`, unless `use_cuda_kernels` has been called.
"""

from kinema.torch import plain
from kinema.torch.cuda import use_cuda_kernels
from kinema.torch.development import Development, develop
from kinema.torch.distance import CharacteristicDistance, characteristic_distance
from kinema.torch.linear_cde import LinearCDE
from kinema.torch.primitives import ProDMP, ProMP
from kinema.torch.scan import scan_exponentials
from kinema.torch.signatures import (
    augment,
    chen_product,
    exponentiate_log_signature,
    log_signature,
    signature,
)
from kinema.torch.windows import (
    develop_dyadic,
    develop_sliding,
    log_signature_dyadic,
    log_signature_sliding,
    signature_dyadic,
    signature_sliding,
)

__all__ = [
    "CharacteristicDistance",
    "Development",
    "LinearCDE",
    "ProDMP",
    "ProMP",
    "augment",
    "characteristic_distance",
    "chen_product",
    "develop",
    "develop_dyadic",
    "develop_sliding",
    "exponentiate_log_signature",
    "log_signature",
    "log_signature_dyadic",
    "log_signature_sliding",
    "plain",
    "scan_exponentials",
    "signature",
    "signature_dyadic",
    "signature_sliding",
    "use_cuda_kernels",
]
