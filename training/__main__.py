"""Fit the verifier: uv run --group training python -m training FOLDER..."""

from itertools import islice
from pathlib import Path
from tempfile import gettempdir

import cyclopts
import torch
from safetensors.numpy import load_file
from safetensors.torch import save

from streamer.encoder.base import TOKENIZER, WEIGHTS, base_file
from streamer.encoder.runtime import FITTED
from streamer.encoder.tokens import Vocabulary
from streamer.encoder.weights import constants
from training.batches import Sampler
from training.data import held_out, is_among, read_examples, read_folder
from training.fitting import calibrate, fit
from training.graph import build
from training.network import Network
from training.reasons import fit_reasons, measure

CHECKPOINT = Path(gettempdir(), "streamer-verifier.pt")
EXAMPLES_SHARE = 0.5
"""Of the batches. The named folders share the rest equally."""


def train(
    *folders: Path,
    out: Path = FITTED,
    steps: int = 6000,
    measured: int = 8000,
    seed: int = 0,
    threads: int = 1,
    checkpoint: Path = CHECKPOINT,
    encoder: Path | None = None,
) -> None:
    """Fit the verifier to the project's examples and to labelled posts, leaving out the companies of held-out.txt.

    Parameters
    ----------
    folders: Each has companies.toml and posts.jsonl, or is a folder of the WePS-3 release.
    out: The file of weights to write. The graph goes beside it, ending in .onnx.
    steps: Batches to train on.
    measured: Posts whose words are taken out one by one, to fit the reasons.
    seed: For the batches and the first weights.
    threads: How many cores to use.
    checkpoint: A run that was stopped goes on from this file. A run that ends deletes it.
    encoder: A folder that holds the base, instead of downloading it.
    """
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)
    names, sets = held_out(), [read_examples(), *map(read_folder, folders)]
    sets = [[case for case in cases if not is_among(case.company, names)] for cases in sets]
    shares = [EXAMPLES_SHARE, *((1 - EXAMPLES_SHARE) / len(folders) for _ in folders)]
    for name, cases in zip(["examples", *folders], sets, strict=True):
        posts = sum(len(case.related) + len(case.unrelated) for case in cases)
        print(f"{name}: {len(cases):,} companies, {posts:,} posts")
    batches = iter(Sampler(list(zip(sets, shares, strict=True)), Vocabulary(base_file(TOKENIZER, encoder)), seed))
    network = Network(base_file(WEIGHTS, encoder))
    fit(network, islice(batches, steps), steps, checkpoint, lambda line: print(line, flush=True))
    fitted = network.state_dict() | calibrate(network, batches)
    fitted |= fit_reasons(measure(network, batches), measured).state_dict(prefix="reasons.")
    out.write_bytes(save({name: each.half() for name, each in fitted.items()}))
    write_graph(out, encoder)
    checkpoint.unlink()
    print(f"Wrote {out}")


def write_graph(weights: Path, encoder: Path | None = None) -> None:
    fitted = {name: each.astype("float32") for name, each in load_file(weights).items()}
    shapes = dict(constants(load_file(base_file(WEIGHTS, encoder)).__getitem__, fitted))
    weights.with_suffix(".onnx").write_bytes(build(dict(sorted(shapes.items()))))


if __name__ == "__main__":
    cyclopts.run(train)
