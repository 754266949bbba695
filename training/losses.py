"""What each network is trained to do. Each is a module that holds the network, and gives a batch's loss."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from streamer.encoder.base import SCREENER, VERIFIER, WIDTH
from streamer.encoder.runtime import Runtime
from training.batches import Group
from training.network import Network, Screener, Verifier

_STATES_WEIGHT = 3


class Loss(nn.Module):
    network: Network


class Labels(Loss):
    """The verifier learns the posts' labels."""

    def __init__(self, base: Path) -> None:
        super().__init__()
        self.network = Verifier(base)

    def forward(self, batch: Sequence[Group]) -> Tensor:
        labels = torch.tensor([float(label) for group in batch for label in group.labels])
        return functional.binary_cross_entropy_with_logits(self.network(batch).log_odds, labels)


class Distillation(Loss):
    """The screener learns the verifier's answers, and its state of each token, which tells far more than an answer."""

    def __init__(self, base: Path, fitted: Path) -> None:
        super().__init__()
        self.network, self.widening = Screener(base), nn.Linear(SCREENER.width, WIDTH)
        self._verifier = Runtime(VERIFIER, base, fitted)
        self._fitted = {name: each.float() for name, each in load_file(fitted / "verifier.safetensors").items()}

    def forward(self, batch: Sequence[Group]) -> Tensor:
        distinct = [Group(group.description, list(dict.fromkeys(group.posts)), []) for group in batch]
        rows = [self._verifier.states(group.description, post) for group in distinct for post in group.posts]
        states, read = torch.from_numpy(np.concatenate(rows)), self.network(distinct)
        answers = (read.pooled(states) @ self._fitted["head.weight"][0] + self._fitted["head.bias"]).sigmoid()
        scaled = (states - self._fitted["centre"][:WIDTH]) / states.std()
        wrong = functional.binary_cross_entropy_with_logits(read.log_odds, answers)
        return wrong + _STATES_WEIGHT * functional.mse_loss(self.widening(read.states), scaled)
