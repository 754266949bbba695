"""The writer commits an epoch once every company in it has reported, so cursors, verdicts and state always agree."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import trio
from msgspec import Struct

from streamer.actors.messages import Manifest, Report
from streamer.events import Committed, Event
from streamer.messages import Verdict
from streamer.model import Statistics
from streamer.store import Commit, Outcome, Store


class Results(Struct, frozen=True):
    """One committed epoch, for a replay to show."""

    verdicts: Sequence[Verdict]
    unrouted: int
    delayed: int
    statistics: dict[str, Statistics]


class Writer:
    """With `keep` off, as in a replay that nobody will come back to, verdicts and state are not stored."""

    def __init__(
        self, store: Store, events: trio.MemorySendChannel[Event], show: Callable[[Results], None] | None, *, keep: bool
    ) -> None:
        self._store, self._events, self._show, self._keep = store, events, show, keep

    async def run(
        self, manifests: trio.MemoryReceiveChannel[Manifest], reports: trio.MemoryReceiveChannel[Report]
    ) -> None:
        early: dict[int, list[Outcome]] = defaultdict(list)
        async for manifest in manifests:
            while len(early[manifest.epoch]) < len(manifest.companies):
                report = await reports.receive()
                early[report.epoch].append(report.outcome)
            committed = await trio.to_thread.run_sync(self._commit, manifest, early.pop(manifest.epoch))
            await self._events.send(committed)
            for event in manifest.committed:
                event.set()

    def _commit(self, manifest: Manifest, outcomes: list[Outcome]) -> Committed:
        made = {(each.company, each.post.key): each for outcome in outcomes for each in outcome.verdicts}
        new = [made[slot] for slot in manifest.order if isinstance(slot, tuple) and slot in made]
        renewed = [made[pair] for pair in manifest.again if pair in made]
        place = self._store.commit(
            Commit(outcomes, renewed + new, manifest.cursors, manifest.deleted, manifest.arrived, self._keep)
        )

        def overruled(verdict: Verdict) -> Verdict:
            answer = manifest.answers.get((verdict.company, verdict.post.key))
            return verdict if answer is None else verdict.overruled(answer)

        statistics = {outcome.company: outcome.statistics for outcome in outcomes if outcome.statistics}
        if self._show:
            verdicts = filter(None, (made.get(slot) if isinstance(slot, tuple) else slot for slot in manifest.order))
            delayed = sum(len(outcome.delayed) for outcome in outcomes)
            self._show(Results(list(map(overruled, verdicts)), manifest.unrouted, delayed, statistics))
        counts = Counter((each.company, overruled(each).related) for each in new)
        return Committed(manifest.epoch, counts, statistics, manifest.unrouted, place)
