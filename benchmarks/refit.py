"""Refit the prior that all companies share, and write it to streamer/model/semantic/coefficients.json.

uv run benchmarks/refit.py DATA...
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from corpus import FOLDS, RememberingEncoder, Stream, folds, read_streams
from msgspec.structs import replace

from streamer.model import Classifier, Recipe
from streamer.model.odds import sigmoids
from streamer.model.semantic import prior
from streamer.model.semantic.prior import CUES, Coefficients, Features, Weights
from streamer.model.semantic.senses import Meaning, Senses, joined
from streamer.model.semantic.tier import Neighbourhood
from streamer.model.semantic.vectors import WIDTH, fine
from streamer.text import is_english

POSTS = 400
"""From each company, so that the long streams do not decide."""
PENALTY, WORDING_PENALTY = 80, 20
WINDOW = 40


@dataclass
class Sample:
    fold: int
    weight: float
    labels: np.ndarray
    rough: Features
    fine: Features
    vectors: np.ndarray


def samples_of(streams: Sequence[Stream], encoder: RememberingEncoder) -> list[Sample]:
    """A described company is used twice: as it is, and as a user in a hurry would give it."""
    samples = []
    for stream, fold in zip(streams, folds(streams), strict=True):
        hurried = replace(stream.company, description="", positive=(), negative=())
        for company, weight in {hurried: 0.5, stream.company: 1.0}.items():
            classifier = Classifier(company, Recipe("semantic", encoder))
            readings = [classifier.reader.read(post) for post in stream.known]
            readings = [each for each in readings if is_english(f"{each.before} {each.after}", each.post.lang)][:POSTS]
            passages = classifier.description.passages(readings)
            rough, encoded = classifier.description.features(readings, passages), encoder.encode(passages)
            refined = rough.refined(list(range(len(readings))), classifier.description.fine_likeness(encoded))
            labels = np.array([each.post.label for each in readings], float)
            weight *= POSTS / max(len(labels), POSTS / 2)
            samples.append(Sample(fold, weight, labels, rough, refined, joined(fine(encoded), rough.rough)))
    return samples


def logistic(rows: Sequence[np.ndarray], samples: Sequence[Sample], penalties: np.ndarray) -> np.ndarray:
    features, labels = np.vstack(rows, dtype=np.float32), np.concatenate([each.labels for each in samples])
    weights = np.concatenate([np.full(len(each.labels), each.weight) for each in samples])
    fitted = np.zeros(features.shape[1])
    for _ in range(7):
        chances = sigmoids(features @ fitted.astype(np.float32))
        scaled = features * np.sqrt(weights * chances * (1 - chances), dtype=np.float32)[:, None]
        slope = features.T @ (weights * (labels - chances)).astype(np.float32) - penalties * fitted
        fitted += np.linalg.solve(scaled.T @ scaled + np.diag(penalties), slope)
    return fitted


def fit_hunch(samples: Sequence[Sample], tier: str) -> Weights:
    parts = [getattr(each, tier) for each in samples]
    rows = [np.column_stack([np.ones(len(each.cues)), each.cues, each.likeness, each.rough]) for each in parts]
    penalties = np.append(PENALTY * np.vstack(rows)[:, :-WIDTH].var(0) + 1e-6, np.full(WIDTH, WORDING_PENALTY))
    intercept, *rest = logistic(rows, samples, penalties).round(3).tolist()
    return Weights(intercept, rest[: len(CUES)], rest[len(CUES) : -WIDTH], rest[-WIDTH:])


def fit(samples: Sequence[Sample]) -> Coefficients:
    """First each post's hunch. Then how to blend it with its neighbours', from hunches on companies not fitted on."""
    rows: dict[str, list[np.ndarray]] = {"rough": [], "fine": []}
    groups = [[each for each in samples if each.fold % 3 == group] for group in range(3)]
    for group in groups:
        others = [each for other in groups if other is not group for each in other]
        weights = {tier: fit_hunch(others, tier) for tier in rows}
        for sample in group:
            hunches = {tier: getattr(sample, tier).hunches(weights[tier]) for tier in rows}
            for tier, borrowed in borrowed_hunches(sample.vectors, hunches).items():
                rows[tier].append(np.column_stack([hunches[tier], borrowed]))
    blends = {tier: logistic(rows[tier], sum(groups, []), np.ones(2)).round(3).tolist() for tier in rows}  # noqa: RUF017
    return Coefficients(
        **{tier: replace(fit_hunch(samples, tier), own=own, neighbours=near) for tier, (own, near) in blends.items()}
    )


def borrowed_hunches(vectors: np.ndarray, hunches: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """What each post borrows from the posts before it."""
    senses, borrowed = Senses(), {tier: own.copy() for tier, own in hunches.items()}
    for start in range(0, len(vectors), WINDOW):
        window = slice(start, start + WINDOW)
        read = np.ones(len(vectors[window]), bool)
        for tier, own in hunches.items():
            near = Neighbourhood(senses, (), fine=tier == "fine")
            _, alone, rest = near.look_around(near.centred(vectors[window], read), read)
            borrowed[tier][window] = alone * own[window] + rest
        senses = senses.add(
            [(Meaning(*each), 1) for each in zip(vectors[window], hunches["fine"][window], strict=True)]
        )
    return borrowed


def out_of_fold(streams: Sequence[Stream], encoder: RememberingEncoder) -> list[Coefficients]:
    """For each stream, coefficients fitted without its company."""
    samples = samples_of(streams, encoder)
    fitted = [fit([each for each in samples if each.fold != fold]) for fold in range(FOLDS)]
    return [fitted[fold] for fold in folds(streams)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    encoder = RememberingEncoder()
    encoder.remember(streams := read_streams(parser.parse_args().data))
    coefficients = fit(samples_of(streams, encoder))
    Path(prior.__file__).with_name("coefficients.json").write_bytes(msgspec.json.encode(coefficients) + b"\n")
