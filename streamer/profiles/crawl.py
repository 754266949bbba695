"""Reads a company's site to depth 2, as a polite robot (RFC 9309) on a budget."""

import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import httpx
import trio
from msgspec import Struct
from protego import Protego

from streamer.errors import ServiceError
from streamer.profiles.fetching import ROBOT, Reply, fetch, shown
from streamer.profiles.page import Page, joined, read_page
from streamer.profiles.phrases import letters
from streamer.text import host_of
from streamer.types import Company

_DEPTH = 2
_MOST_REDIRECTS = 5
_ROBOTS_BYTES = 512 * 2**10
_NOT_A_PAGE = re.compile(r"\.(pdf|zip|gz|dmg|exe|jpe?g|png|gif|svg|webp|ico|mp[34]|mov|css|js|xml|rss|json)$", re.I)
_SMALL_PRINT = re.compile(
    r"\b(privacy|legal|terms|cookies?|imprint|log-?(in|out)|sign-?(in|up|out)|account|cart|checkout|sitemap|careers?)\b",
    re.IGNORECASE,
)


class Limits(Struct, frozen=True):
    pages: int = 30
    page_bytes: int = 2 * 2**20
    total_bytes: int = 20 * 2**20
    seconds: float = 30


class Crawl:
    def __init__(self, client: httpx.AsyncClient, company: Company, limits: Limits) -> None:
        self.pages: list[Page] = []
        """The homepage comes first."""
        self.skipped: list[str] = []
        self.stopped_by = ""
        self._client, self._company, self._limits = client, company, limits
        self._bytes_left = limits.total_bytes
        self._robots: dict[tuple[str, bytes], Protego | ServiceError] = {}
        self._asked: set[httpx.URL] = set()

    async def run(self, start: httpx.URL) -> None:
        """Raises if the homepage cannot be read. Any other page that cannot is skipped."""
        with trio.move_on_after(self._limits.seconds) as timer:
            self.pages.append(home := await self._read(start, lambda _: True))
            await self._follow(home, self._same_site(start, home.url))
        if timer.cancelled_caught:
            self.stopped_by = f"{self._limits.seconds:g} seconds"
            if not self.pages:
                raise ServiceError(f"{shown(start)}: no page came within {self.stopped_by}")

    async def _follow(self, home: Page, on_site: Callable[[httpx.URL], bool]) -> None:
        def worth_reading(page: Page) -> list[httpx.URL]:
            links = (link for link in page.links if on_site(link) and not _NOT_A_PAGE.search(link.path))
            links = (link for link in links if not _SMALL_PRINT.search(link.path.removeprefix(home.url.path)))
            return sorted(links, key=lambda link: (link.host != home.url.host, bool(link.query)))

        waiting, tried = deque((link, 1) for link in worth_reading(home)), 1
        while waiting:
            url, depth = waiting.popleft()
            if url in self._asked:
                continue
            if tried >= self._limits.pages or self._bytes_left <= 0:
                self.stopped_by = f"{tried} pages" if self._bytes_left > 0 else f"{self._limits.total_bytes:,} bytes"
                return
            spent = len(self._asked) + len(self._robots)
            try:
                self.pages.append(page := await self._read(url, on_site))
                if depth < _DEPTH:
                    waiting += [(link, depth + 1) for link in worth_reading(page)]
            except ServiceError as error:
                self.skipped.append(str(error))
            tried += len(self._asked) + len(self._robots) > spent  # a page that robots.txt forbids costs nothing
            self._asked.add(url)
            await trio.lowlevel.checkpoint()

    def _same_site(self, start: httpx.URL, home: httpx.URL) -> Callable[[httpx.URL], bool]:
        """The homepage's host and its subdomains. Where the host is shared, as at github.com/acme, just that folder."""
        site = home.host.removeprefix("www.")
        names = map(letters, (self._company.name, *self._company.aliases))
        shared = re.search(r"\.[a-z]+$", site) and not any(name in site.replace("-", "") for name in names)
        chosen = start.path.strip("/") and shared
        folder = re.sub(r"/((index|default)\.\w+)?$", "", home.path) + "/" if chosen else "/"
        return lambda url: (
            f".{url.host}".endswith(f".{site}") and url.port == home.port and f"{url.path}/".startswith(folder)
        )

    async def _read(self, url: httpx.URL, on_site: Callable[[httpx.URL], bool]) -> Page:
        for _ in range(_MOST_REDIRECTS + 1):
            await self._wait_for_permission(url)
            self._asked.add(url)
            reply = await self._fetch(url, self._limits.page_bytes, "html")
            if not (target := _redirect(url, reply)):
                return await trio.to_thread.run_sync(_as_page, url, reply, abandon_on_cancel=True)
            if not on_site(target):
                raise ServiceError(f"{shown(url)}: leads off the site, to {host_of(str(target))}")
            if any(target == page.url for page in self.pages):
                raise ServiceError(f"{shown(url)}: leads to a page that was read")
            url = target
        raise ServiceError(f"{shown(url)}: more than {_MOST_REDIRECTS} redirects")

    async def _wait_for_permission(self, url: httpx.URL) -> None:
        if (origin := (url.scheme, url.netloc)) not in self._robots:
            try:
                self._robots[origin] = Protego.parse(await self._robots_txt(url.join("/robots.txt")))
            except ServiceError as error:
                self._robots[origin] = error
        if isinstance(robots := self._robots[origin], ServiceError):
            raise robots
        if not robots.can_fetch(str(url), ROBOT):
            raise ServiceError(f"{shown(url)}: forbidden by robots.txt")
        if self.pages:
            await trio.sleep(max(0, robots.crawl_delay(ROBOT) or 0))

    async def _robots_txt(self, url: httpx.URL) -> str:
        """A file that is absent allows everything, and one that cannot be reached forbids everything."""
        for _ in range(_MOST_REDIRECTS + 1):
            reply = await self._fetch(url, _ROBOTS_BYTES)
            if not (target := _redirect(url, reply)):
                break
            url = target
        if (status := reply.response.status_code) >= 500 or status == httpx.codes.TOO_MANY_REQUESTS:
            raise ServiceError(f"{shown(url)}: HTTP {status}, which forbids reading the site; try again later")
        return reply.body.decode("utf-8-sig", "replace") if reply.response.is_success else ""

    async def _fetch(self, url: httpx.URL, most_bytes: int, only: str = "") -> Reply:
        reply = await fetch(self._client, url, min(most_bytes, max(1, self._bytes_left)) if only else most_bytes, only)
        self._bytes_left -= len(reply.body)
        return reply


def _redirect(url: httpx.URL, reply: Reply) -> httpx.URL | None:
    return joined(url, reply.response.headers["location"]) if reply.response.has_redirect_location else None


def _as_page(url: httpx.URL, reply: Reply) -> Page:
    if not reply.response.is_success:
        raise ServiceError(f"{shown(url)}: HTTP {reply.response.status_code}")
    if not reply.body:
        raise ServiceError(f"{shown(url)}: not an HTML page")
    with suppress(LookupError, ValueError):  # a charset that does not exist
        return read_page(url, reply.body, reply.response.charset_encoding)
    return read_page(url, reply.body)
