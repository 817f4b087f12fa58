"""Predict where five simulated bodies in a plane will be, from where they have been.

A development in SE(2) gives each body a rigid motion, which moves its last known position.
"""

import torch
import training
from torch import Tensor, nn

from kinema.torch import Development

BODIES, SEEN, AHEAD, HIDDEN = 5, 20, 10, 64
INTERVAL, SUBSTEPS, SOFTENING = 0.1, 10, 1.0


def simulate(count: int) -> list[Tensor]:
    """Positions (count, time, body, 2) of equal masses under softened gravity, and later ones."""
    position, velocity = torch.randn(count, BODIES, 2), 0.5 * torch.randn(count, BODIES, 2)
    position -= position.mean(1, keepdim=True)
    velocity -= velocity.mean(1, keepdim=True)
    step, history = INTERVAL / SUBSTEPS, []
    for _ in range((SEEN + AHEAD) * SUBSTEPS):
        position = position + step / 2 * velocity
        apart = position[:, None] - position[:, :, None]
        pull = apart / (apart.square().sum(-1, keepdim=True) + SOFTENING**2) ** 1.5
        velocity = velocity + step * pull.sum(2)
        position = position + step / 2 * velocity
        history.append(position)
    positions = torch.stack(history[SUBSTEPS - 1 :: SUBSTEPS], dim=1)
    return [positions[:, :SEEN], positions[:, -1]]


class ConstantVelocity(nn.Module):
    def forward(self, positions: Tensor) -> Tensor:
        return positions[:, -1] + AHEAD * (positions[:, -1] - positions[:, -2])


class Lstm(nn.Module):
    """It reads positions and velocities, and predicts each body's displacement."""

    def __init__(self, outputs: int = 2 * BODIES) -> None:
        super().__init__()
        self.lstm = nn.LSTM(4 * BODIES, HIDDEN, batch_first=True)
        self.head = nn.Linear(HIDDEN, outputs)

    def path(self, positions: Tensor) -> Tensor:
        motion = torch.cat([positions[:, 1:], positions.diff(dim=1) / INTERVAL], dim=-1)
        outputs: Tensor = self.head(self.lstm(motion.flatten(2))[0])
        return outputs

    def forward(self, positions: Tensor) -> Tensor:
        predicted: Tensor = positions[:, -1] + self.path(positions)[:, -1].unflatten(1, (BODIES, 2))
        return predicted


class LstmRigidMotion(Lstm):
    """The LSTM's outputs are a path, which is developed once for each body."""

    def __init__(self) -> None:
        super().__init__(outputs=3 * BODIES)
        self.development = Development(3 * BODIES, 3, "se", channels=BODIES)

    def forward(self, positions: Tensor) -> Tensor:
        motions: Tensor = self.development(nn.functional.pad(self.path(positions), (0, 0, 1, 0)))
        return (motions[..., :2, :2] @ positions[:, -1, :, :, None])[..., 0] + motions[..., :2, 2]


def main() -> dict[str, float]:
    arguments = training.options(__doc__, epochs=25).parse_args()
    count, epochs = (1024, 4) if arguments.quick else (8192, arguments.epochs)
    torch.manual_seed(arguments.seed)
    train, test = simulate(count), simulate(count // 4)

    table = {}
    print(f"{'':18}{'weights':>8}{'RMS distance':>14}")
    models = {
        "constant velocity": ConstantVelocity(),
        "LSTM": Lstm(),
        "LSTM + SE(2)": LstmRigidMotion(),
    }
    for name, model in models.items():
        if training.size(model) > 0:
            training.fit(model, train, nn.MSELoss(), epochs)
        misses = training.predict(model, test) - test[-1]
        table[name] = misses.square().sum(-1).mean().sqrt().item()
        print(f"{name:18}{training.size(model):8}{table[name]:14.4f}", flush=True)
    return table


if __name__ == "__main__":
    results = main()
