"""The training loop. It can be stopped and started again, and goes on from its last checkpoint."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from training.batches import Group
from training.network import Network, Updated

_RATE = 3e-4
"""At several times this the base forgets what it knew of words, and new names suffer."""
_WARM_UP, _COOL_DOWN = 40, 0.7
_SAVED_EVERY = 250
_CALIBRATION_BATCHES = 30


def fit(network: Network, batches: Iterator[list[Group]], steps: int, checkpoint: Path, report: Callable[[str], None]):
    named = dict(network.named_parameters())
    matrices = [named.pop(name) for name in list(named) if name.endswith((".up", ".down"))]
    optimizers = (
        torch.optim.Muon(matrices, _RATE, weight_decay=0, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(named.values(), _RATE, betas=(0.9, 0.98), weight_decay=0, fused=True),
    )
    parts, done, losses = (network, *optimizers), 0, []
    if checkpoint.exists():
        done, states = torch.load(checkpoint)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    for step, batch in islice(enumerate(batches, 1), done, steps):
        labels = torch.tensor([float(label) for group in batch for label in group.labels])
        loss = functional.binary_cross_entropy_with_logits(network(batch).log_odds, labels)
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = _RATE * min(step / _WARM_UP, 1, (steps + 1 - step) / (steps * _COOL_DOWN))
            optimizer.step()
        losses.append(loss.item())
        if step % _SAVED_EVERY == 0 or step == steps:
            torch.save((step, [part.state_dict() for part in parts]), partial := checkpoint.with_suffix(".partial"))
            partial.replace(checkpoint)
            report(f"step {step} of {steps}: loss {sum(losses) / len(losses):.3f}")
            losses.clear()


@torch.no_grad()
def calibrate(network: Network, batches: Iterator[list[Group]]) -> dict[str, Tensor]:
    """The largest input of each channel, by which the runtime rounds to 8 bits, and the centre of posts' vectors."""
    peaks: dict[str, Tensor] = {}

    def watch(name: str) -> Callable[[Updated, tuple[Tensor]], None]:
        def note(_: Updated, inputs: tuple[Tensor]) -> None:
            peaks[name] = inputs[0].float().abs().amax(0).maximum(peaks.get(name, torch.tensor(0.01)))

        return note

    layers = ((name, each) for name, each in network.named_modules() if isinstance(each, Updated))
    hooks = [each.register_forward_pre_hook(watch(f"{name}.peaks")) for name, each in layers]
    vectors = torch.cat([network(batch).vectors for batch in islice(batches, _CALIBRATION_BATCHES)])
    for hook in hooks:
        hook.remove()
    return peaks | {"centre": vectors.mean(0)}
