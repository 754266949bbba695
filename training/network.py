"""The verifier in PyTorch: the base's first layers, frozen, with a low-rank update and a head."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from streamer.encoder.base import HEADS, LAYERS, LINEAR_PARTS, WIDTH
from streamer.encoder.tokens import DESCRIPTION, DESCRIPTION_TOKENS, MARKS, NAME
from training.batches import Group

RANK = 32


class Read(NamedTuple):
    log_odds: Tensor
    vectors: Tensor
    """For each post, the mean state of its tokens, and then that of the name's."""
    states: Tensor
    """Of every token, group by group, with the description's first."""


class Updated(nn.Module):
    """A frozen linear layer, plus the product of two thin matrices (LoRA)."""

    def __init__(self, base: dict[str, Tensor], layer: str, part: str) -> None:
        super().__init__()
        names = [f"{layer}.{name}" for name in LINEAR_PARTS[part]]
        weight = torch.cat([base[f"{name}.weight"] for name in names])
        self.register_buffer("weight", weight.bfloat16(), persistent=False)
        self.bias = nn.Parameter(torch.cat([base[f"{name}.bias"] for name in names]))
        self.down = nn.Parameter(torch.randn(RANK, weight.shape[1]) / weight.shape[1] ** 0.5)
        self.up = nn.Parameter(torch.zeros(weight.shape[0], RANK))

    def forward(self, x: Tensor) -> Tensor:
        x = x.bfloat16()
        update = functional.linear(x, self.down.to(x.dtype))
        return torch.addmm(functional.linear(x, self.weight, self.bias.to(x.dtype)), update, self.up.to(x.dtype).T)


def _norm(base: dict[str, Tensor], name: str) -> nn.LayerNorm:
    norm = nn.LayerNorm(WIDTH, eps=1e-12)
    norm.load_state_dict({part: base[f"{name}.{part}"] for part in ("weight", "bias")})
    return norm


class Layer(nn.Module):
    def __init__(self, base: dict[str, Tensor], name: str) -> None:
        super().__init__()
        self.attend = Updated(base, name, "attend")
        self.mix = Updated(base, name, "mix")
        self.first_norm = _norm(base, f"{name}.attention.output.LayerNorm")
        self.widen = Updated(base, name, "widen")
        self.narrow = Updated(base, name, "narrow")
        self.second_norm = _norm(base, f"{name}.output.LayerNorm")

    def forward(self, x: Tensor, slots: Tensor, mask: Tensor) -> Tensor:
        """`x` has all the batch's tokens end to end. Attention alone needs rows, and `slots` places them there."""
        groups, _, length, _ = mask.shape
        packed = self.attend(x)
        rows = packed.new_zeros(groups * length, 3 * WIDTH).index_copy(0, slots, packed)
        query, key, value = rows.view(groups, length, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        # Spelled out, since PyTorch's fused attention takes three times as long to train on a CPU.
        heard = ((query * query.shape[-1] ** -0.5) @ key.mT + mask).softmax(-1) @ value
        x = self.first_norm(x + self.mix(heard.transpose(1, 2).reshape(-1, WIDTH).index_select(0, slots)))
        return self.second_norm(x + self.narrow(functional.gelu(self.widen(x))))


class Network(nn.Module):
    def __init__(self, path: Path) -> None:
        super().__init__()
        base = load_file(path)
        self.register_buffer("words", base["embeddings.word_embeddings.weight"], persistent=False)
        places = base["embeddings.position_embeddings.weight"] + base["embeddings.token_type_embeddings.weight"][0]
        self.register_buffer("places", places, persistent=False)
        self.marks = nn.Parameter(torch.zeros(MARKS, WIDTH))
        self.norm = _norm(base, "embeddings.LayerNorm")
        self.layers = nn.ModuleList(Layer(base, f"encoder.layer.{number}") for number in range(LAYERS))
        self.head = nn.Linear(2 * WIDTH, 1)

    def forward(self, groups: Sequence[Group]) -> Read:
        table, post = [], 0
        for row, group in enumerate(groups):
            tokens = [(*token, place, -1) for place, token in enumerate(group.description.tokens)]
            for passage in group.posts:
                tokens += [(*token, place, post) for place, token in enumerate(passage.tokens, DESCRIPTION_TOKENS)]
                post += 1
            table += [(*token, row, column) for column, token in enumerate(tokens)]
        ids, marks, places, posts, rows, columns = torch.tensor(table).T
        length = int(columns.max()) + 1
        owners = torch.full((len(groups), length), -2).index_put((rows, columns), posts)
        # A token sees the description and its own post. So the description can be encoded once for a company.
        sees = ((owners[:, None] == -1) | (owners[:, None] == owners[:, :, None]))[:, None]
        mask = torch.where(sees, 0, -torch.inf).bfloat16()
        x = self.norm(self.words[ids] + self.places[places] + self.marks[marks])
        for layer in self.layers:
            x = layer(x, rows * length + columns, mask)
        whole = (posts == torch.arange(post)[:, None]).float()
        name = whole * ((marks >= NAME) & (marks < DESCRIPTION))
        vectors = torch.cat([part @ x / part.sum(1, keepdim=True).clamp(min=1) for part in (whole, name)], 1)
        return Read(self.head(vectors)[:, 0], vectors, x)
