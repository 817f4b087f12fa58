"""Movement primitives as differentiable output layers of a policy network."""

from kinema.torch.primitives.prodmp import ProDMP
from kinema.torch.primitives.promp import ProMP

__all__ = ["ProDMP", "ProMP"]
