"""The training loop. It can be stopped and started again, and goes on from its last checkpoint."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor, nn

from training.batches import Group
from training.losses import Loss
from training.network import Dense, Network, Updated

_WARM_UP, _COOL_DOWN = 40, 0.7
_SAVED_EVERY = 250
_CALIBRATION_BATCHES = 30


def fit(model: Loss, batches: Iterator[list[Group]], steps: int, checkpoint: Path, report: Callable[[str], None]):
    rate, linear = model.network.rate, _linear_steps(model.network).values()
    matrices = [each for step in linear for each in step.parameters() if each.ndim == 2]
    others = [each for each in model.parameters() if not any(each is matrix for matrix in matrices)]
    optimizers = (
        torch.optim.Muon(matrices, rate, weight_decay=model.network.decay, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, rate, betas=(0.9, 0.98), weight_decay=0, fused=True),
    )
    parts, done, losses = (model, *optimizers), 0, []
    if checkpoint.exists():
        done, states = torch.load(checkpoint)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    for step, batch in islice(enumerate(batches, 1), done, steps):
        model.zero_grad()
        (loss := model(batch)).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rate * min(step / _WARM_UP, 1, (steps + 1 - step) / (steps * _COOL_DOWN))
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

    def watch(name: str) -> Callable[[nn.Module, tuple[Tensor]], None]:
        def note(_: nn.Module, inputs: tuple[Tensor]) -> None:
            peaks[name] = inputs[0].float().abs().amax(0).maximum(peaks.get(name, torch.tensor(0.01)))

        return note

    hooks = [each.register_forward_pre_hook(watch(f"{name}.peaks")) for name, each in _linear_steps(network).items()]
    vectors = torch.cat([network(batch).vectors for batch in islice(batches, _CALIBRATION_BATCHES)])
    for hook in hooks:
        hook.remove()
    return peaks | {"centre": vectors.mean(0)}


def _linear_steps(network: Network) -> dict[str, nn.Module]:
    return {name: each for name, each in network.named_modules() if isinstance(each, Updated | Dense)}
