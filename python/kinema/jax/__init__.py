"""Differentiable path transforms for JAX.

They run Kinema's kernels on the host, under `jit`, `grad` and `vmap`.
"""

from kinema.jax.scan import scan_exponentials
from kinema.jax.transforms import develop, log_signature, signature

__all__ = ["develop", "log_signature", "scan_exponentials", "signature"]
