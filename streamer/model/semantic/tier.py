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
_MISTAKE_ODDS = 4
"""In log-odds, how much sooner someone who corrects labels a post whose verdict is wrong than one whose is right."""
_CORRECTION_VARIANCE, _CORRECTION_SHARPNESS = 60, 8


class Neighbourhood:
    """The stream's senses and the labelled posts, as places from which a post can borrow a hunch."""

    def __init__(self, senses: Senses, examples: Sequence[Example], *, fine: bool, corrections: float = 0) -> None:
        self._columns = slice(0 if fine else WIDTH, None)
        centres = np.vstack([senses.centres, *(each.meaning.vector for each in examples)], dtype=float)
        self._hunches = np.append(senses.hunches, [each.meaning.hunch for each in examples])
        read = np.asarray(centres[:, :WIDTH].any(1))
        sizes = np.append(senses.sizes, np.ones(len(examples))) * read
        self._middle = sizes @ centres / (sizes.sum() + 1)
        self._sizes = np.sqrt(sizes)
        self._usual = float(sizes @ self._hunches / (sizes.sum() + 3))
        self._untaught = _UNREAD_LABELS / (_UNREAD_LABELS + len(examples) - corrections)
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
    """Corrections are a biased sample: taken at face value, ten of them overturn more verdicts than they mend.

    So the broad model allows for how they were picked, and a second, narrow one makes posts much like them follow.
    """

    def __init__(self, weights: Weights, memory: Memory, *, fine: bool) -> None:
        examples, terms = memory.taught.examples, memory.taught.term_matrix
        self.weights = weights
        self._corrections = corrections = memory.taught.bias * np.array([each.disputed for each in examples])
        self._near = near = Neighbourhood(memory.learned.senses, examples, fine=fine, corrections=corrections.sum())
        hunches = np.array([each.meaning.hunch if fine else each.rough_hunch for each in examples])
        likeness, alone, borrowed = near.look_around(near.examples, near.examples_read, of_examples=True)
        parts = np.column_stack([hunches, alone * hunches + borrowed])
        self.unsettled = unsettled = _SETTLED / (_SETTLED + sum(memory.taught.fair_votes))
        blend = np.dot((unsettled, 1 - unsettled), [(weights.own, weights.neighbours), _BLEND_WITH_LABELS])
        usual = parts.sum(0) / (len(examples) + 1)
        # The labels also say how far each part of the prior can be trusted for this company.
        trusted = (parts - usual) * _BLEND_VARIANCE
        # The surer the prior is of a whole company, the further off it can be.
        spread = _RELATEDNESS_VARIANCE + float(usual @ blend) ** 2
        # All posts in one foreign language are alike, so a correction of one must not reach far.
        reach = 1 - corrections * ~near.examples_read
        kernel = _MEANING_VARIANCE * likeness * np.outer(reach, reach) + terms.kernel
        kernel += spread + trusted @ (parts - usual).T
        picked = _MISTAKE_ODDS * corrections * [1 if each.related else -1 for each in examples]
        pulls = fit(kernel, parts @ blend + picked, examples)
        self._narrow_pulls = _fit_narrow(likeness, parts @ blend + kernel @ pulls, examples, corrections)
        shift = np.maximum(pulls @ trusted, -blend)
        scale = 1 + _SHARPEN * unsettled**0.5
        self._pulls = scale * pulls * reach
        self._own, self._neighbours = scale * (blend + shift)
        self.relatedness = float(scale * (spread * pulls.sum() - shift @ usual))
        self.term_weights = terms.weights(scale * pulls)

    def shares(self, vectors: Array, read: Mask) -> Shares:
        likeness, alone, borrowed = self._near.look_around(self._near.centred(vectors, read), read)
        examples = _MEANING_VARIANCE * likeness * self._pulls
        unread = examples[~read] * (1 - self._corrections)
        examples[~read] = unread / np.maximum(1, np.abs(unread.sum(1, keepdims=True)) / _UNREAD_MOST)
        if self._narrow_pulls is not None:
            examples += _narrow(likeness) * self._narrow_pulls
        return Shares(self._own + self._neighbours * alone, self._neighbours * borrowed, examples, likeness)

    def quantile(self, senses: Senses, share: float) -> float:
        """The probability that this share of the stream's posts lies below, going by the senses that they are in."""
        if not senses.sizes.any():
            return 0
        shares = self.shares(senses.centres, np.ones(len(senses.sizes), bool))
        log_odds = shares.own * senses.hunches + shares.neighbours + shares.examples.sum(1) + self.relatedness
        return sigmoid(np.quantile(log_odds, share, method="inverted_cdf", weights=senses.sizes))


def _fit_narrow(likeness: Array, means: Array, examples: Sequence[Example], corrections: Array) -> Array | None:
    if not corrections.any():
        return None
    return corrections * fit(_narrow(likeness) * np.outer(corrections, corrections), means, examples)


def _narrow(likeness: Array) -> Array:
    kernel: Array = _CORRECTION_VARIANCE * likeness.clip(0) ** _CORRECTION_SHARPNESS
    return kernel
