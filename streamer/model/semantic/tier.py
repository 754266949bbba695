"""One tier of the semantic method: the prior, smoothed over the stream's senses and corrected by the labels."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from streamer.model.memory import Memory
from streamer.model.odds import Array, Mask, sigmoid
from streamer.model.semantic.examples import Example, fit
from streamer.model.semantic.prior import Weights
from streamer.model.semantic.senses import Senses
from streamer.model.semantic.vectors import WIDTH, unit

_SHARPNESS = 10
"""How much more a near sense counts than a far one."""
_ALONE = np.exp(_SHARPNESS * 0.25)
"""A post is its own neighbour, at this weight, so one that resembles nothing keeps its own hunch."""

# How far labels can move each part of the model: the variances of the Gaussian process.
_MEANING_VARIANCE = 28
_RELATEDNESS_VARIANCE = 3
_BLEND_VARIANCE = (0.05, 0.1)
_BLEND_WITH_LABELS = (0.45, 0.45)
"""The weights of a post's own hunch and of its neighbours', once labels have settled the company's relatedness."""
_SETTLED = 12
_SHARPEN = 0.27
"""With few random labels the posterior's mode is too timid, by up to this share of its log-odds."""
_UNREAD_HUNCH = 0.6
"""A name in a foreign text is more often a brand than a word. This also errs towards keeping what cannot be read."""
_UNREAD_LABELS = 2
"""Labels after which that presumption counts half."""
_UNREAD_MOST = 1.5
"""In another language, likeness to labelled posts is only a likeness of spelling. It can add these log-odds at most."""


class Neighbourhood:
    """The stream's senses and the labelled posts, as places from which a post can borrow a hunch."""

    def __init__(self, senses: Senses, examples: Sequence[Example], *, fine: bool) -> None:
        self._columns = slice(0 if fine else WIDTH, None)
        centres = np.vstack([senses.centres, *(each.meaning.vector for each in examples)], dtype=float)
        self._hunches = np.append(senses.hunches, [each.meaning.hunch for each in examples])
        read = np.asarray(centres[:, :WIDTH].any(1))
        sizes = np.append(senses.sizes, np.ones(len(examples))) * read
        self._middle = sizes @ centres / (sizes.sum() + 1)
        self._sizes = np.sqrt(sizes)
        self._usual = float(sizes @ self._hunches / (sizes.sum() + 3))
        self._untaught = _UNREAD_LABELS / (_UNREAD_LABELS + len(examples))
        self._places = self.centred(centres, read).astype(np.float32)  # the largest part of a model
        self.examples, self.examples_read = self._places[len(senses.sizes) :], read[len(senses.sizes) :]

    def centred(self, vectors: Array, read: Mask) -> Array:
        """What all posts share is the name. Without it, what is left tells the senses apart."""
        centred = vectors[:, self._columns] - self._middle[self._columns]
        centred[~read, :-WIDTH] = 0
        return unit(centred)

    def look_around(self, centred: Array, read: Mask, *, of_examples: bool = False) -> tuple[Array, Array, Array]:
        """For each post: its likeness to each example, its own share of its neighbourhood, and what the rest adds."""
        likeness = np.asarray(centred, float) @ self._places.astype(float).T
        examples = slice(len(self._places) - len(self.examples), None)
        weights = np.exp(_SHARPNESS * likeness) * self._sizes
        if of_examples:
            np.fill_diagonal(weights[:, examples], 0)
        total = weights.sum(1) + _ALONE
        unread = (1 - self._untaught) / 2, self._usual / 2 + self._untaught * _UNREAD_HUNCH
        alone, borrowed = _ALONE / total, weights @ self._hunches / total
        return likeness[:, examples], np.where(read, alone, unread[0]), np.where(read, borrowed, unread[1])


class Shares(Struct, frozen=True):
    """How some posts' log-odds are made up."""

    own: Array
    """The weight of each post's own hunch."""
    neighbours: Array
    examples: Array
    """A column for each example."""
    likeness: Array


class Tier:
    def __init__(self, weights: Weights, memory: Memory, *, fine: bool) -> None:
        examples, terms = memory.taught.examples, memory.taught.term_matrix
        self.weights = weights
        self._near = near = Neighbourhood(memory.learned.senses, examples, fine=fine)
        hunches = np.array([each.meaning.hunch if fine else each.rough_hunch for each in examples])
        likeness, alone, borrowed = near.look_around(near.examples, near.examples_read, of_examples=True)
        parts = np.column_stack([hunches, alone * hunches + borrowed])
        self.unsettled = unsettled = _SETTLED / (_SETTLED + sum(memory.taught.votes))
        blend = np.dot((unsettled, 1 - unsettled), [(weights.own, weights.neighbours), _BLEND_WITH_LABELS])
        usual = parts.sum(0) / (len(examples) + 1)
        # The labels also say how far each part of the prior can be trusted for this company.
        trusted = (parts - usual) * _BLEND_VARIANCE
        kernel = _MEANING_VARIANCE * likeness + terms.kernel
        # The surer the prior is of a whole company, the further off it can be.
        spread = _RELATEDNESS_VARIANCE + float(usual @ blend) ** 2
        pulls = fit(kernel + spread + trusted @ (parts - usual).T, parts @ blend, examples)
        correction = np.maximum(pulls @ trusted, -blend)
        scale = 1 + _SHARPEN * unsettled**0.5
        self._pulls = scale * pulls
        self._own, self._neighbours = scale * (blend + correction)
        self.relatedness = float(scale * (spread * pulls.sum() - correction @ usual))
        self.term_weights = terms.weights(self._pulls)

    def shares(self, vectors: Array, read: Mask) -> Shares:
        likeness, alone, borrowed = self._near.look_around(self._near.centred(vectors, read), read)
        examples = _MEANING_VARIANCE * likeness * self._pulls
        examples[~read] /= np.maximum(1, np.abs(examples[~read].sum(1, keepdims=True)) / _UNREAD_MOST)
        return Shares(self._own + self._neighbours * alone, self._neighbours * borrowed, examples, likeness)

    def quantile(self, senses: Senses, share: float) -> float:
        """The probability that this share of the stream's posts lies below, going by the senses that they are in."""
        if not senses.sizes.any():
            return 0
        shares = self.shares(senses.centres, np.ones(len(senses.sizes), bool))
        log_odds = shares.own * senses.hunches + shares.neighbours + shares.examples.sum(1) + self.relatedness
        return sigmoid(np.quantile(log_odds, share, method="inverted_cdf", weights=senses.sizes))
