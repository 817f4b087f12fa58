"""The characteristic-function distance between two batches of paths, as a loss."""

import torch
from torch import Tensor

from kinema.errors import InvalidInput
from kinema.torch._arguments import Lengths, require_tensor
from kinema.torch.development import Development, develop
from kinema.torch.signatures import augment


def _require_batches(a: Tensor, b: Tensor) -> None:
    for name, paths in (("a", a), ("b", b)):
        require_tensor(paths, name)
        if paths.ndim != 3 or 0 in paths.shape:
            raise InvalidInput(
                f"{name} must be (batch, time, d) and not empty, but has shape {tuple(paths.shape)}"
            )
    if a.shape[-1] != b.shape[-1]:
        raise InvalidInput(f"a has {a.shape[-1]} dimensions, but b has {b.shape[-1]}")


def _compute_moments(developments: Tensor, unbiased: bool) -> tuple[Tensor, Tensor | float]:
    """The batch's mean, and the variance of that mean summed over its entries."""
    parts = torch.view_as_real(developments) if developments.is_complex() else developments
    mean, count = parts.mean(0), len(parts)
    return mean, (parts - mean).square().sum() / (count * (count - 1)) if unbiased else 0.0


def characteristic_distance(
    a: Tensor,
    b: Tensor,
    generators: Tensor,
    group: str = "u",
    lengths_a: Lengths = None,
    lengths_b: Lengths = None,
    *,
    unbiased: bool = True,
) -> Tensor:
    """The squared Frobenius distance between two distributions' mean developments, by channel.

    It is the squared maximum mean discrepancy (MMD) of the developments, averaged over the
    channels. The paths are taken as they are.

    Args:
        a: (batch, time, d).
        b: Likewise, with any batch size and length.
        generators: (channels, d, m, m).
        group: "u", "su" or "so", whose developments are bounded.
        lengths_a: The samples in each padded path of `a`.
        lengths_b: Likewise for `b`.
        unbiased: Estimate it from independent batches without bias. The estimate can be negative.
            False gives the distance between the batches' own means, whose minimum favours too
            little variance.
    """
    _require_batches(a, b)
    if group.lower() not in ("u", "su", "so"):
        raise InvalidInput(f'the distance needs the group "u", "su" or "so", not {group!r}')
    if unbiased and min(len(a), len(b)) < 2:
        raise InvalidInput(
            f"the unbiased estimate needs at least 2 paths in each batch, got {len(a)} and "
            f"{len(b)}; pass unbiased=False to compare the batches' own means"
        )
    mean_a, variance_a = _compute_moments(develop(a, generators, group, lengths_a), unbiased)
    mean_b, variance_b = _compute_moments(develop(b, generators, group, lengths_b), unbiased)
    return ((mean_a - mean_b).square().sum() - variance_a - variance_b) / len(mean_a)


class CharacteristicDistance(torch.nn.Module):
    """`characteristic_distance` with its own generators, of paths with time and a base point.

    Args:
        input_size: The paths' dimensions. Standardise them.
        matrix_size: Of the generators.
        group: "u", "su" or "so".
        channels: The sets of generators to average over.
        trainable: Whether the generators take gradients, as a critic's that maximises the distance.
        lead_lag: Adds a lagging copy of each path, which shows its roughness.
        unbiased: As in `characteristic_distance`.

    Attributes:
        development: The layer that holds the generators.
    """

    unbiased = True  # For a module that was pickled without it.

    def __init__(
        self,
        input_size: int,
        matrix_size: int = 4,
        group: str = "u",
        channels: int = 16,
        *,
        trainable: bool = False,
        lead_lag: bool = False,
        unbiased: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.input_size = input_size
        self.lead_lag = lead_lag
        self.unbiased = unbiased
        coordinates = (2 if lead_lag else 1) * input_size + 1
        self.development = Development(
            coordinates, matrix_size, group, channels, device=device, dtype=dtype
        ).requires_grad_(trainable)

    def forward(
        self, a: Tensor, b: Tensor, lengths_a: Lengths = None, lengths_b: Lengths = None
    ) -> Tensor:
        """The squared distance between batches (batch, time, input_size)."""
        _require_batches(a, b)
        if a.shape[-1] != self.input_size:
            raise InvalidInput(f"the paths have {a.shape[-1]} dimensions, not {self.input_size}")
        a = augment(a, lengths_a, lead_lag=self.lead_lag, time=True, base_point=True)
        b = augment(b, lengths_b, lead_lag=self.lead_lag, time=True, base_point=True)
        return characteristic_distance(
            a, b, self.development.generators, self.development.group, unbiased=self.unbiased
        )
