"""Fit a network: uv run --group training python -m training verifier|screener FOLDER..."""

from itertools import islice
from pathlib import Path
from tempfile import gettempdir
from typing import Literal

import cyclopts
import torch
from safetensors.torch import save
from threadpoolctl import threadpool_limits

from streamer.encoder.base import TOKENIZER, WEIGHTS, Shape, base_file
from streamer.encoder.encoder import FITTED
from streamer.encoder.tokens import Vocabulary
from streamer.encoder.weights import constants, fitted_weights
from training.batches import Sampler
from training.data import held_out, is_among, read_examples, read_folder
from training.fitting import calibrate, fit
from training.graph import build
from training.losses import Distillation, Labels
from training.reasons import fit_reasons, measure

CHECKPOINTS = Path(gettempdir())
EXAMPLES_SHARE = 0.5
"""Of the verifier's batches. The named folders share the rest equally. The screener needs no labels to be right, and
learns most from posts that it has not seen, so its shares go by the sets' sizes."""


def train(
    network: Literal["verifier", "screener"],
    *folders: Path,
    out: Path = FITTED,
    steps: int = 6000,
    measured: int = 8000,
    seed: int = 0,
    threads: int = 1,
    checkpoints: Path = CHECKPOINTS,
    encoder: Path | None = None,
) -> None:
    """Fit a network to the project's examples and to labelled posts, leaving out the companies of held-out.txt.

    Parameters
    ----------
    network: The screener learns from the verifier in `out`, so it comes second, and again whenever that has changed.
    folders: Each has companies.toml and posts.jsonl, or is a folder of the WePS-3 release.
    out: The folder for the weights and their graph.
    steps: Batches to train on.
    measured: Posts whose words are taken out one by one, to fit the reasons.
    seed: For the batches and the first weights.
    threads: How many cores to use.
    checkpoints: A run that was stopped goes on from its file in this folder. A run that ends deletes that.
    encoder: A folder that holds the base, instead of downloading it.
    """
    out.mkdir(parents=True, exist_ok=True)
    threadpool_limits(1, "blas")
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)
    names, sets = held_out(), [read_examples(), *map(read_folder, folders)]
    sets = [[case for case in cases if not is_among(case.company, names)] for cases in sets]
    sizes = [sum(len(case.related) + len(case.unrelated) for case in cases) for cases in sets]
    for name, cases, size in zip(["examples", *folders], sets, sizes, strict=True):
        print(f"{name}: {len(cases):,} companies, {size:,} posts")
    base, checkpoint = base_file(WEIGHTS, encoder), checkpoints / f"streamer-{network}.pt"
    if network == "verifier":
        model, posts, shares = (
            Labels(base),
            3,
            [EXAMPLES_SHARE, *((1 - EXAMPLES_SHARE) / len(folders) for _ in folders)],
        )
    else:
        model, posts, shares = Distillation(base, out), 8, sizes
    batches = iter(
        Sampler(list(zip(sets, shares, strict=True)), Vocabulary(base_file(TOKENIZER, encoder)), posts, seed)
    )
    fit(model, islice(batches, steps), steps, checkpoint, lambda line: print(line, flush=True))
    fitted = model.network.state_dict() | calibrate(model.network, batches)
    fitted |= fit_reasons(measure(model.network, batches), measured).state_dict(prefix="reasons.")
    (out / f"{network}.safetensors").write_bytes(save({name: each.half() for name, each in fitted.items()}))
    write_graph(model.network.shape, out, base)
    checkpoint.unlink()
    print(f"Wrote the {network} to {out}")


def write_graph(shape: Shape, folder: Path, base: Path) -> None:
    fitted = fitted_weights(shape, folder)
    (folder / f"{shape.name}.onnx").write_bytes(build(shape, dict(sorted(constants(base, fitted)))))


if __name__ == "__main__":
    cyclopts.run(train)
