"""All of one company's trials, and a company on each core."""

import multiprocessing
import os
import signal
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
from msgspec import Struct
from threadpoolctl import threadpool_limits

from streamer.evaluation.cases import AMBIGUOUS, Case
from streamer.evaluation.diagnosis import Diagnosis, diagnose
from streamer.evaluation.scores import Scores, averaged
from streamer.evaluation.trials import Plan, Trial
from streamer.model.odds import Array
from streamer.model.semantic.vectors import WIDTH, Encoder, Passage

BINS = 10
_MOST_WORKERS = 8
_POSTS_FOR_A_WORKER = 2000
"""With fewer, starting a process takes longer than the work."""
_MOST_REMEMBERED = 40_000


class Findings(Struct, frozen=True):
    """One company's results. Scores are means over the seeds; the diagnosis and the curves are the first seed's."""

    id: str
    name: str
    posts: int
    labelled: int
    relatedness: float
    estimated_relatedness: list[float]
    """From each seed's labels."""
    ambiguous: bool
    scores: dict[str, Scores]
    diagnosis: Diagnosis
    label_curves: dict[str, dict[int, float]]
    calibration: dict[str, list[list[float]]]
    """For each tenth of probability: the verdicts, the sum of their probabilities, and how many were related."""


def run_cases(cases: Sequence[Case], plan: Plan, advance: Callable[[float], None]) -> list[Findings]:
    """`advance` is told of work as it gets done, in the units of `Case.size`."""
    _encoder(plan)  # a download, or its failure, happens once and here
    total = sum(case.size for case in cases)
    workers = min(os.cpu_count() or 1, _MOST_WORKERS, len(cases), total // _POSTS_FOR_A_WORKER)
    if workers < 2:
        return [_run(case, plan, advance) for case in cases]
    # Not forked, since the encoder's threads would not survive it.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _set_up_worker)
    try:
        futures = {pool.submit(_run, case, plan): case for case in sorted(cases, key=lambda case: -case.size)}
        found = {}
        for future in as_completed(futures):
            found[futures[future].company.id] = future.result()
            advance(futures[future].size)
    finally:
        pool.shutdown(cancel_futures=True)
    return [found[case.company.id] for case in cases]


def _set_up_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, with no traceback
    threadpool_limits(1)


def _run(case: Case, plan: Plan, advance: Callable[[float], None] = lambda _: None) -> Findings:
    encoder = _Remembering(loaded) if (loaded := _encoder(plan)) else None
    scores, estimates = defaultdict(list), []
    bins = {method: np.zeros((BINS, 3)) for method in plan.learners}
    for seed in range(plan.seeds):
        trial = Trial(case, plan, seed, encoder)
        for name, each in trial.scores().items():
            scores[name].append(each)
        estimates.append(trial.relatedness)
        for method, sums in bins.items():
            for verdict, truth in zip(trial.one_pass[method], trial.truths, strict=True):
                sums[min(BINS - 1, int(verdict.probability * BINS))] += 1, verdict.probability, truth
        if not seed:
            diagnosis, curves = diagnose(trial.bpra1, trial.bpra1_verdicts, case.labels), trial.label_curves()
        advance(case.size / plan.seeds)
    return Findings(
        id=case.company.id,
        name=case.company.name,
        posts=len(case.posts),
        labelled=len(case.labels),
        relatedness=case.relatedness,
        estimated_relatedness=estimates,
        ambiguous=AMBIGUOUS[0] <= case.relatedness <= AMBIGUOUS[1],
        scores={name: averaged(each) for name, each in scores.items()},
        diagnosis=diagnosis,
        label_curves=curves,
        calibration={method: sums.tolist() for method, sums in bins.items()},
    )


@cache
def _encoder(plan: Plan) -> Encoder | None:
    if not plan.semantic:
        return None
    from streamer.encoder import MiniLM  # onnxruntime is slow to import

    return MiniLM(Path(plan.encoder) if plan.encoder else None)


class _Remembering:
    """Every seed asks for much the same passages."""

    def __init__(self, encoder: Encoder) -> None:
        self.table, self._encoder = encoder.table, encoder
        self._tokens = cache(encoder.tokens)
        self._vectors: dict[Passage, Array] = {}

    def tokens(self, text: str) -> tuple[int, ...]:
        return self._tokens(text)

    def encode(self, passages: Sequence[Passage]) -> Array:
        new = [each for each in dict.fromkeys(passages) if each not in self._vectors]
        encoded = dict(zip(new, self._encoder.encode(new), strict=True))
        self._vectors.update(islice(encoded.items(), _MOST_REMEMBERED - len(self._vectors)))
        return np.reshape(
            [encoded[each] if each in encoded else self._vectors[each] for each in passages], (-1, 2, WIDTH)
        )
