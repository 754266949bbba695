"""`streamer query`."""

from pathlib import Path

import msgspec

from streamer.cli.console import say
from streamer.query import DialectName, compile_query
from streamer.service import Service
from streamer.store import Store


def query(
    company: str | None = None,
    /,
    *,
    state: Path,
    dialect: DialectName = "x",
    most_lost: float = 0.02,
    json: bool = False,
) -> None:
    """Compile what was learned into a Boolean query, and estimate what it removes and what it loses.

    Example: streamer query apple --state state

    Args:
        company: The company's id, name or alias. Not needed if there is only one.
        state: The state folder.
        dialect: X's search syntax, within its 512 characters, or the usual form with AND, OR and NOT.
        most_lost: The share of real mentions that the query may give up, such as 0.05 for 5%.
        json: Print the query and its estimates as one JSON object.
    """
    with Store(state) as store:
        found = compile_query(store, Service(store).company(company).id, dialect=dialect, most_lost=most_lost)
    print(msgspec.json.encode(found).decode() if json else found.text, flush=True)
    say(
        f"Beside a search for the names alone, it removes about {found.noise_removed:.0%} of the noise "
        f"and loses at most {found.mentions_lost:.1%} of real mentions, "
        f"by trying such queries on {found.posts:,} stored posts that they were not built from."
    )
    if not found.noise_removed:
        say("No exclusion could be shown to be that safe. Store more posts, give labels, or raise --most-lost.")
    if (unnamed := found.mentions_unnamed) >= 0.005:
        say(f"Another {unnamed:.0%} of real mentions have no alias as a whole word, so neither search finds them.")
