"""A verdict and its evidence on a terminal."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from streamer.cli.console import printable
from streamer.service.marking import pieces
from streamer.types import Company, Verdict

screen = Console(markup=False, highlight=False, emoji=False)


def show_verdict(verdict: Verdict, company: Company) -> None:
    text = Text(f"@{printable(verdict.post.author).lstrip('@')}: " if verdict.post.author else "")
    for piece in pieces(verdict, company):
        style = f"underline {_colour(piece.weight)}" if piece.weight else ""
        text.append(printable(piece.text), "bold" if piece.name else style)
    answer = f"{'About' if verdict.related else 'Not about'} {printable(company.name)}"
    evidence = Table.grid(padding=(0, 2), pad_edge=True)
    for each in verdict.evidence:
        evidence.add_row(signed(each.weight), Text(each.kind, "dim"), Text(printable(each.text)))
    screen.print(text)
    screen.print(
        Text.assemble(
            (answer, f"bold {_colour(1 if verdict.related else -1)}"),
            f" ({verdict.probability:.0%} likely to be related)",
        )
    )
    screen.print(evidence, "")


def signed(weight: float) -> Text:
    return Text(f"{weight:+6.2f}", _colour(weight))


def _colour(weight: float) -> str:
    """Blue and yellow, which colour-blind readers can tell apart."""
    return "cyan" if weight >= 0 else "yellow"
