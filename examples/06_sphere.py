"""Predict simulated Brownian motion on the sphere from the planar noise that drives it.

A development in SO(3) turns the north pole, so its predictions cannot leave the sphere.
"""

import torch
import training
from torch import Tensor, nn

from kinema.torch import Development

STEPS, STEP_SIZE, HIDDEN = 50, 0.1, 32


def simulate(count: int) -> list[Tensor]:
    """Planar steps (count, time, 2), and the points (count, time, 3) that they lead to.

    A step is taken in the tangent plane, along the axes that the shortest turn from the north pole
    brings there. They depend on the point, so the walk is not itself a development of the steps.
    """
    steps = STEP_SIZE * torch.randn(count, STEPS, 2)
    pole = torch.tensor([0.0, 0.0, 1.0])
    points = [pole.expand(count, 3)]
    for step in nn.functional.pad(steps, (0, 1)).unbind(1):
        halfway = nn.functional.normalize(points[-1] + pole)
        tangent = step - 2 * (step * halfway).sum(1, keepdim=True) * halfway
        points.append(nn.functional.normalize(points[-1] + tangent))
    return [steps / STEP_SIZE, torch.stack(points[1:], dim=1)]


class Lstm(nn.Module):
    """Its last layer sees each step as well as the state."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(2, HIDDEN, batch_first=True)
        self.head = nn.Linear(HIDDEN + 2, 3)

    def forward(self, steps: Tensor) -> Tensor:
        outputs: Tensor = self.head(torch.cat([self.lstm(steps)[0], steps], dim=-1))
        return outputs


class NormalisedLstm(Lstm):
    def forward(self, steps: Tensor) -> Tensor:
        return nn.functional.normalize(super().forward(steps), dim=-1)


class LstmRotation(Lstm):
    """The LSTM's outputs are the steps of a path, which is developed."""

    def __init__(self) -> None:
        super().__init__()
        self.development = Development(3, 3, "so", sequence=True)
        # Turns about the axes. Three random generators can lie nearly in a plane, and learn slowly.
        with torch.no_grad():
            self.development.weight[0] = torch.linalg.cross(
                torch.eye(3)[:, None], torch.eye(3)[None]
            )

    def forward(self, steps: Tensor) -> Tensor:
        path = nn.functional.pad(STEP_SIZE * super().forward(steps).cumsum(1), (0, 0, 1, 0))
        rotations: Tensor = self.development(path)
        return rotations[:, 1:, 0, :, 2]


def main() -> dict[str, tuple[float, float]]:
    arguments = training.options(__doc__, epochs=30).parse_args()
    count, epochs = (512, 4) if arguments.quick else (4096, arguments.epochs)
    torch.manual_seed(arguments.seed)
    train, test = simulate(count), simulate(1000)

    table = {}
    print(f"{'':18}{'weights':>8}{'RMS distance':>14}{'furthest off the sphere':>25}")
    models = {"LSTM": Lstm(), "LSTM, normalised": NormalisedLstm(), "LSTM + SO(3)": LstmRotation()}
    for name, model in models.items():
        training.fit(model, train, nn.MSELoss(), epochs)
        points = training.predict(model, test)
        error = (points - test[-1]).square().sum(-1).mean().sqrt().item()
        off = (points.norm(dim=-1) - 1).abs().max().item()
        table[name] = error, off
        print(f"{name:18}{training.size(model):8}{error:14.4f}{off:25.1e}", flush=True)
    return table


if __name__ == "__main__":
    results = main()
