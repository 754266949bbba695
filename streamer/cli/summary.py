"""The table at the end of a replay."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from rich import box
from rich.table import Table

from streamer.actors.writer import Results
from streamer.cli.console import console, names_in_use, printable, say
from streamer.model import Statistics
from streamer.model.misses import Misses
from streamer.text import counted
from streamer.types import Company

_MANY_UNROUTED = 0.05
_ENOUGH_TO_DOUBT = 100


@dataclass
class _Tally:
    posts: int = 0
    related: int = 0
    scored: int = 0
    right: int = 0
    truly_related: int = 0

    @property
    def scores(self) -> tuple[float, float]:
        """Accuracy, and that of always answering with the majority class."""
        return self.right / self.scored, max(self.truly_related, self.scored - self.truly_related) / self.scored


class Summary:
    def __init__(self) -> None:
        self.verdicts = self.unrouted = self.delayed = 0
        self._undecided = 0
        self._tallies: dict[str, _Tally] = defaultdict(_Tally)
        self._statistics: dict[str, Statistics] = {}

    def add(self, results: Results) -> None:
        verdicts = [verdict for row in results.rows for verdict in row]
        self.verdicts += len(verdicts)
        self.unrouted += results.unrouted
        self.delayed += results.delayed
        self._statistics |= results.statistics
        for verdict in verdicts:
            tally = self._tallies[verdict.company]
            tally.posts += 1
            tally.related += verdict.related
            self._undecided += not (verdict.evidence and verdict.evidence[0].weight)
            if verdict.post.label is not None and not verdict.labelled:
                tally.scored += 1
                tally.right += verdict.related == verdict.post.label
                tally.truly_related += verdict.post.label

    def show(self, stored: Mapping[str, Statistics], companies: Sequence[Company], misses: Misses) -> None:
        """`stored` is for companies whose verdicts were all reused."""
        self._statistics = {**stored, **self._statistics}
        if self._tallies:
            console.print(self._table())
        say(f"{counted(self.verdicts, 'verdict')}; {counted(self.unrouted, 'post')} mentioned no company.")
        if self.unrouted:
            say(f"Names looked for: {names_in_use(companies)}.")
        for each in (suggestions := misses.suggestions(companies)):
            say(f"Of those posts, {each.advice}.")
        if not suggestions and self.unrouted > _MANY_UNROUTED * self.verdicts:
            say("If those are about a company too, add what they call it to its `aliases`, or give --company.")
        if self.verdicts >= _ENOUGH_TO_DOUBT and all(map(self._is_unfiltered, self._tallies)):
            say("Nearly every post was kept. If some should not be, add `negative` keywords or give labels.")
        if self._undecided:
            share = f"{self._undecided:,} ({self._undecided / self.verdicts:.0%})"
            say(f"{share} had no evidence either way, and were kept as related.")
        if self.delayed:
            say(f"{self.delayed:,} posts have no verdict because of the faults above.")

    def _is_unfiltered(self, company: str) -> bool:
        tally, statistics = self._tallies[company], self._statistics.get(company)
        return tally.related >= 0.995 * tally.posts and not (statistics and statistics.labels)

    def _table(self) -> Table:
        scores = [tally.scores for tally in self._tallies.values() if tally.scored]
        table = Table(box=box.SIMPLE, show_footer=len(scores) > 1, pad_edge=False, collapse_padding=True)
        table.add_column("Company", "Mean", overflow="fold")
        table.add_column("Posts", justify="right")
        table.add_column("Related", justify="right")
        for name, column in zip(("Accuracy", "Majority"), zip(*scores, strict=True), strict=False):
            table.add_column(name, f"{fmean(column):.3f}", justify="right")
        table.add_column("Estimated accuracy", no_wrap=True)
        for company, tally in sorted(self._tallies.items()):
            scored = [f"{score:.3f}" for score in tally.scores] if tally.scored else ["", ""] * bool(scores)
            estimate = estimated(self._statistics.get(company))
            table.add_row(
                printable(company), f"{tally.posts:,}", f"{tally.related / tally.posts:.0%}", *scored, estimate
            )
        return table


def estimated(statistics: Statistics | None) -> str:
    if not (statistics and (estimate := statistics.estimate)):
        return ""
    return f"{estimate.accuracy:.2f} ({estimate.low:.2f}-{estimate.high:.2f}){', a guess' * estimate.guess}"
