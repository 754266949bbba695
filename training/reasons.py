"""The head that says what each word of a post weighs.

A word's weight is measured by reading the post again without it. That takes a pass for each word, which a stream
cannot afford. So it is measured here, on thousands of posts, and a small head learns to tell it from one pass.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.batches import Group
from training.network import Network

_EPOCHS, _POSTS_AT_ONCE = 8, 32


@dataclass(frozen=True)
class Measured:
    """One post."""

    states: Tensor
    vector: Tensor
    words: Tensor
    """A row for each word, with ones at its tokens."""
    effects: Tensor
    """How much lower the log-odds are without each word."""


class Reasons(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = min(128, width // 2)
        self.token = nn.Linear(width, hidden)
        self.post = nn.Linear(2 * width, hidden, bias=False)
        self.effect = nn.Linear(hidden, 1, bias=False)

    def forward(self, post: Measured) -> Tensor:
        hidden = functional.relu(self.token(post.states.float()) + self.post(post.vector))
        return post.words @ self.effect(hidden)[:, 0]


@torch.no_grad()
def measure(network: Network, batches: Iterator[list[Group]]) -> Iterator[Measured]:
    for group in (group for batch in batches for group in batch):
        for passage in group.posts:
            if words := list(dict.fromkeys(filter(None, passage.words))):
                read = network([Group(group.description, [passage, *map(passage.without, words)], [])])
                states = read.states[: len(passage.tokens)].half()
                tokens = torch.tensor([[float(word == each) for each in passage.words] for word in words])
                yield Measured(states, read.vectors[0].clone(), tokens, read.log_odds[0] - read.log_odds[1:])


def fit_reasons(measured: Iterator[Measured], count: int) -> Reasons:
    posts = list(islice(measured, count))
    head = Reasons(posts[0].states.shape[1])
    steps = [rows for _ in range(_EPOCHS) for rows in torch.randperm(len(posts)).split(_POSTS_AT_ONCE)]
    optimizer = torch.optim.AdamW(head.parameters(), 2e-3, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, len(steps))
    for rows in steps:
        some = [posts[row] for row in rows]
        loss = functional.smooth_l1_loss(torch.cat(list(map(head, some))), torch.cat([each.effects for each in some]))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return head
