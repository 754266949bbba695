"""`streamer report` and `streamer export`."""

from pathlib import Path

from streamer.cli.console import say
from streamer.errors import SettingsError
from streamer.formats.output import check_output
from streamer.service import Service
from streamer.service.periods import period
from streamer.store import Only, Selection, Store
from streamer.text import counted


def report(*, state: Path, out: Path, company: str | None = None, since: str = "", until: str = "") -> None:
    """Write a report on one company, as an HTML file that can be sent or printed.

    Example: streamer report --state state --company apple --since 2026-12-01 --out december.html

    Args:
        state: The state folder.
        out: The .html file to write.
        company: Its id, name or alias. Not needed if there is only one.
        since: The first day, by the posts' own dates in UTC. By default, that of the first stored post.
        until: The last day. By default, that of the last stored post.
    """
    from streamer.service import report_page  # an export need not wait for the charts' library
    from streamer.service.report import report as gather

    if out.suffix.lower() not in (".html", ".htm"):
        raise SettingsError(f"{out}: the report is a web page; give --out a name that ends in .html")
    with Store(state) as store:
        service = Service(store)
        found = gather(service, service.company(company), *period(since, until))
    out.write_text(report_page.render(found), "utf-8")
    say(f"Wrote {out}, with {counted(sum(found.now.mentions), 'mention')}.")


def export(
    *,
    state: Path,
    out: Path | None = None,
    company: str | None = None,
    only: Only = "all",
    search: str = "",
    since: str = "",
    until: str = "",
) -> None:
    """Write stored verdicts, oldest first. A label overrules the verdict of its post.

    Example: streamer export --state state --company apple --only related --out apple.xlsx

    Args:
        state: The state folder.
        out: A .jsonl, .csv or .xlsx file. By default, JSON Lines on standard output.
        company: Only this company's.
        only: Which verdicts.
        search: Only posts that have all of these words in their text or author.
        since: The first day, by the posts' own dates in UTC.
        until: The last day.
    """
    with Store(state) as store:
        service = Service(store)
        if out:
            check_output(out, [], state)
        chosen = service.company(company).id if company else ""
        count = service.export(Selection(chosen, only, search, "", *period(since, until)), out)
    say(f"Exported {counted(count, 'verdict')}.")
