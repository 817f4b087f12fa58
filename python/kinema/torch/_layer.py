"""What the layers with trainable generators share."""

from typing import Any, cast

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.utils.parametrize import is_parametrized
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from kinema.errors import InvalidInput
from kinema.torch import plain
from kinema.torch._arguments import Lengths, choose_dtype, is_complex

_GROUPS = ("so", "u", "su", "sp", "se", "hyperbolic", "sl", "gl")


def unpack_sequence(rows: Tensor | PackedSequence, lengths: Lengths) -> tuple[Tensor, Lengths]:
    """A padded batch and its lengths, which a `PackedSequence` brings itself."""
    if not isinstance(rows, PackedSequence):
        return rows, lengths
    if lengths is not None:
        raise InvalidInput("a PackedSequence has its lengths, so no others can be given")
    return pad_packed_sequence(rows, batch_first=True)


def check_nontrivial_algebra(group: str, size: int, size_name: str) -> None:
    if size == 1 and group in ("so", "su", "se", "hyperbolic", "sl"):
        raise InvalidInput(
            f"with {size_name}=1 and group={group!r}, every generator is 0, so nothing can be "
            f"learned: use {size_name} >= 2 or group='gl'"
        )


class GeneratorLayer(torch.nn.Module):
    """A module whose `weight`, (channels, d, m, m), gives generators in the algebra of `group`."""

    weight: torch.nn.Parameter
    group: str
    weight_scale = 1.0  # The generators are the projection of `weight` times this.

    def _get_unprojected_generators(self) -> Tensor:
        if not is_complex(self.group):
            return self.weight
        weight = self.weight.to(choose_dtype(self.weight))
        return torch.complex(weight, weight)

    @property
    def generators(self) -> Tensor:
        """The generators in the group's algebra, as `develop` takes them.

        Assigning copies their projection into `weight`, which stays the same parameter.
        """
        return self.weight_scale * plain.project(self._get_unprojected_generators(), self.group)

    @generators.setter
    def generators(self, values: Tensor | ArrayLike) -> None:
        matrices = (
            values.detach() if isinstance(values, Tensor) else torch.tensor(np.asarray(values))
        )
        if matrices.shape != self.weight.shape:
            raise InvalidInput(
                f"generators must have shape {tuple(self.weight.shape)}, "
                f"got {tuple(matrices.shape)}"
            )
        if matrices.is_complex() and not is_complex(self.group):
            raise InvalidInput(f"the generators of a layer of the group {self.group} must be real")
        dtype = torch.promote_types(matrices.dtype, choose_dtype(self.weight))
        matrices = plain.project(matrices.to(dtype), self.group) / self.weight_scale
        self._assign_weight(matrices.real + matrices.imag if dtype.is_complex else matrices)

    def _assign_weight(self, values: Tensor) -> None:
        """A `weight` that is computed from other parameters would discard an in-place copy."""
        with torch.no_grad():
            if is_parametrized(self, "weight"):
                # The assignment calls each parametrization's `right_inverse`.
                self.weight = cast("torch.nn.Parameter", values.to(self.weight))
            elif isinstance(self.weight, torch.nn.Parameter):
                self.weight.copy_(values)
            else:
                raise InvalidInput(
                    "generators cannot be assigned while a hook, such as pruning, computes weight "
                    "from other parameters: assign them before adding the hook"
                )

    def __setattr__(self, name: str, value: Any) -> None:
        # `Module` would register a `Parameter` under this name, and bypass the property.
        is_generators = name == "generators" and isinstance(value, torch.nn.Parameter)
        super().__setattr__(name, value.detach() if is_generators else value)

    def get_extra_state(self) -> Tensor:
        """The group's name as a float tensor, which checkpoints can hold and average."""
        return torch.tensor(list(self.group.encode()), dtype=torch.float32, device="cpu")

    def set_extra_state(self, state: Tensor) -> None:
        """The same weight means other generators in another group, so that is refused.

        Arithmetic on state dicts, or the meta device, may leave no name. Then nothing is checked.
        """
        codes = [] if state.is_meta else state.float().round().tolist()
        for saved in _GROUPS:
            if saved != self.group and codes == list(saved.encode()):
                raise InvalidInput(
                    f"the state is of the group {saved}, but the layer's is {self.group}"
                )

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        # An average of only the parameters has no extra state. `state_dict` is PyTorch's own copy.
        state_dict.setdefault(f"{prefix}_extra_state", self.get_extra_state())
        super()._load_from_state_dict(state_dict, prefix, *rest)
