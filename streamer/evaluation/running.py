"""All of one company's trials, and a company on each core."""

import gc
import multiprocessing
import os
import signal
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import cache
from pathlib import Path
from threading import Thread

import numpy as np
from msgspec import Struct
from threadpoolctl import threadpool_limits

from streamer.evaluation.cases import AMBIGUOUS, Case
from streamer.evaluation.diagnosis import Diagnosis, diagnose
from streamer.evaluation.factory import Factory
from streamer.evaluation.scores import Scores, averaged
from streamer.evaluation.trials import Plan, Trial
from streamer.machine import cores
from streamer.model import Watchlist
from streamer.model.semantic.verifier import Verifier
from streamer.teacher import Consultant

BINS = 10
_MOST_WORKERS = 8
_POSTS_FOR_A_WORKER = 2000
"""With fewer, starting a process takes longer than the work."""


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
    workers = min(cores(), _MOST_WORKERS, len(cases), total // _POSTS_FOR_A_WORKER)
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


def add_teacher(findings: Sequence[Findings], cases: Sequence[Case], plan: Plan, teacher: Consultant) -> None:
    """With the first seed's labels alone, since each seed would be paid for. One process keeps one cap."""
    teacher.watch(Watchlist([case.company for case in cases]))
    for found, case in zip(findings, cases, strict=True):
        found.scores["teacher"] = Trial(case, plan, 0, Factory(_encoder(plan))).with_teacher(teacher)


def _set_up_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, with no traceback
    threadpool_limits(1)
    gc.set_threshold(100_000)  # verdicts come by the million, and hold no cycles
    Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A worker whose parent is killed would otherwise wait for more work for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(case: Case, plan: Plan, advance: Callable[[float], None] = lambda _: None) -> Findings:
    factory, scores, estimates = Factory(_encoder(plan)), defaultdict(list), []
    bins = {method: np.zeros((BINS, 3)) for method in plan.learners}
    for seed in range(plan.seeds):
        trial = Trial(case, plan, seed, factory)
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
def _encoder(plan: Plan) -> Verifier | None:
    if not plan.semantic:
        return None
    from streamer.encoder import Encoder  # onnxruntime is slow to import

    return Encoder(Path(plan.encoder) if plan.encoder else None)
