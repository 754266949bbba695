"""The two networks in PyTorch. They have the same kind of layers, and read the same tokens."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from streamer.encoder.base import LINEAR_PARTS, SCREENER, VERIFIER, WIDTH, Shape
from streamer.encoder.tokens import DESCRIPTION_TOKENS, MARKS, NAME, WINDOW
from training.batches import Group

RANK = 32
_SCREENER_SIZES = {"attend": (1, 3), "mix": (1, 1), "widen": (1, 3), "narrow": (3, 1)}
"""Each linear step's input and output, in widths."""


class Read(NamedTuple):
    log_odds: Tensor
    vectors: Tensor
    """For each post, the mean state of its tokens, and then that of the name's."""
    states: Tensor
    """Of the posts' tokens, end to end."""
    pooled: Callable[[Tensor], Tensor]
    """Makes such vectors of other states of the same tokens."""


class Rows(NamedTuple):
    """A batch's tokens lie end to end. Attention alone needs rows, one for each description and post."""

    own: Tensor
    seen: Tensor
    """A post sees itself and its description, which sees only itself. So that can be encoded once for a company."""
    mask: Tensor
    filled: Tensor
    """The places of `own` that hold a token."""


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


class Dense(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x.bfloat16(), self.weight.bfloat16(), self.bias.bfloat16())


class Layer(nn.Module):
    def __init__(self, heads: int, linear: Callable[[str], nn.Module], norms: Sequence[nn.LayerNorm]) -> None:
        super().__init__()
        self.heads, (self.first_norm, self.second_norm) = heads, norms
        self.attend, self.mix, self.widen, self.narrow = map(linear, LINEAR_PARTS)

    def forward(self, x: Tensor, rows: Rows) -> Tensor:
        packed, width = self.attend(x), x.shape[1]
        query = (
            packed[:, :width].index_select(0, rows.own.ravel()).view(*rows.own.shape, self.heads, -1).transpose(1, 2)
        )
        seen = packed[:, width:].index_select(0, rows.seen.ravel())
        key, value = seen.view(*rows.seen.shape, 2, self.heads, -1).permute(2, 0, 3, 1, 4)
        # Spelled out, since PyTorch's fused attention takes three times as long to train on a CPU.
        heard = ((query * query.shape[-1] ** -0.5) @ key.mT + rows.mask).softmax(-1) @ value
        x = self.first_norm(x + self.mix(heard.transpose(1, 2).reshape(-1, width).index_select(0, rows.filled)))
        return self.second_norm(x + self.narrow(functional.gelu(self.widen(x))))


class Network(nn.Module):
    shape: Shape
    rate: float
    decay: float
    """The learning rate, and the weight decay of the matrices."""

    def __init__(self, base: dict[str, Tensor]) -> None:
        super().__init__()
        self.register_buffer("words", base["embeddings.word_embeddings.weight"], persistent=False)
        self.head = nn.Linear(2 * self.shape.width, 1)

    def embed(self, ids: Tensor, marks: Tensor, places: Tensor, name_at: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, groups: Sequence[Group]) -> Read:
        passages = [each for group in groups for each in (group.description, *group.posts)]
        tokens = torch.tensor(list(chain.from_iterable(each.tokens for each in passages)))
        ids, marks = tokens // MARKS, tokens % MARKS
        lengths = torch.tensor([len(each.tokens) for each in passages])
        is_post = torch.tensor([number > 0 for group in groups for number in range(1 + len(group.posts))])
        descriptions = (torch.arange(len(passages)) * ~is_post).cummax(0).values

        columns = torch.arange(int(lengths.max()))
        filled = columns < lengths[:, None]
        own = ((lengths.cumsum(0) - lengths)[:, None] + columns) * filled
        longest = int(lengths[~is_post].max())
        sees = torch.cat([filled, filled[descriptions, :longest] & is_post[:, None]], 1)
        mask = torch.where(sees, 0, -torch.inf)[:, None, None].bfloat16()
        rows = Rows(own, torch.cat([own, own[descriptions, :longest]], 1), mask, filled.ravel().nonzero()[:, 0])

        row, column = filled.nonzero().T
        name_at = torch.where(is_post, ((marks[own] >= NAME) & filled).int().argmax(1), WINDOW)
        x = self.embed(ids, marks, column + DESCRIPTION_TOKENS * is_post[row], name_at[row])
        for layer in self.layers:
            x = layer(x, rows)
        posts = is_post[row]
        pooled = partial(_pooled, lengths[is_post], marks[posts] >= NAME)
        vectors = pooled(states := x[posts])
        return Read(self.head(vectors)[:, 0], vectors, states, pooled)


def _pooled(lengths: Tensor, in_name: Tensor, states: Tensor) -> Tensor:
    def mean(weights: Tensor) -> Tensor:
        total = torch.zeros(len(lengths), states.shape[1]).index_add(0, posts, states * weights)
        return total / torch.zeros(len(lengths), 1).index_add(0, posts, weights).clamp(min=1)

    posts = torch.repeat_interleave(lengths)
    return torch.cat([mean(torch.ones(len(states), 1)), mean(in_name[:, None].float())], 1)


class Verifier(Network):
    """The base's first layers, frozen, with a low-rank update."""

    # At several times this rate the base forgets what it knew of words, and new names suffer.
    shape, rate, decay = VERIFIER, 3e-4, 0

    def __init__(self, path: Path) -> None:
        super().__init__(base := load_file(path))

        def norm(name: str) -> nn.LayerNorm:
            made = nn.LayerNorm(WIDTH, eps=1e-12)
            made.load_state_dict({part: base[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias")})
            return made

        def layer(name: str) -> Layer:
            norms = norm(f"{name}.attention.output"), norm(f"{name}.output")
            return Layer(self.shape.heads, partial(Updated, base, name), norms)

        places = base["embeddings.position_embeddings.weight"] + base["embeddings.token_type_embeddings.weight"][0]
        self.register_buffer("places", places, persistent=False)
        self.marks, self.norm = nn.Parameter(torch.zeros(MARKS, WIDTH)), norm("embeddings")
        self.layers = nn.ModuleList(layer(f"encoder.layer.{number}") for number in range(self.shape.layers))

    def embed(self, ids: Tensor, marks: Tensor, places: Tensor, name_at: Tensor) -> Tensor:
        return self.norm(self.words[ids] + self.places[places] + self.marks[marks])


class Screener(Network):
    """Narrow layers of its own. It counts a token's place from the name, which spares it learning to find that."""

    shape, rate, decay = SCREENER, 3e-3, 0.05

    def __init__(self, path: Path) -> None:
        super().__init__(load_file(path))
        width, norm = self.shape.width, partial(nn.LayerNorm, eps=1e-12)

        def linear(part: str) -> Dense:
            return Dense(*(width * times for times in _SCREENER_SIZES[part]))

        self.words_norm, self.projection, self.norm = norm(WIDTH), Dense(WIDTH, width), norm(width)
        self.marks = nn.Parameter(0.3 * torch.randn(MARKS, width))
        self.places = nn.Parameter(0.2 * torch.randn(DESCRIPTION_TOKENS + 4 * WINDOW, width))
        layers = (Layer(self.shape.heads, linear, (norm(width), norm(width))) for _ in range(self.shape.layers))
        self.layers = nn.ModuleList(layers)

    def embed(self, ids: Tensor, marks: Tensor, places: Tensor, name_at: Tensor) -> Tensor:
        added = functional.embedding(marks, self.marks) + functional.embedding(places + WINDOW - name_at, self.places)
        return self.norm(self.projection(self.words_norm(self.words[ids])) + added)
