"""X's recent search, which bills for each post."""

import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal
from uuid import uuid4

import structlog
import trio
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from streamer.errors import ServiceError
from streamer.formats.services.parts import items, optional
from streamer.formats.services.x import OLD_CODES, Page
from streamer.http import Refused, Service, Unreachable, explained, open_service, secret
from streamer.identity import erasure_tag
from streamer.sources.base import Outlet
from streamer.sources.budget import SMALLEST_PAGE, Budget, Spending
from streamer.sources.polling import PolledSource, Round, languages, readable, terms
from streamer.text import DAY
from streamer.types import Company

log = structlog.get_logger()

_PATH, _LOOKUP_PATH = "/2/tweets/search/recent", "/2/tweets"
_LONGEST_QUERY = 512
_LARGEST_PAGE = 100
_WINDOW_SECONDS = 7 * DAY - 3600
_INDEX_DELAY = 300
_OUT_OF_CREDIT_SECONDS = 3600
_POST_DOLLARS, _USER_DOLLARS = 0.005, 0.010
_FIELDS = {
    "tweet": {"tweet.fields": "created_at,lang,entities,author_id,note_tweet,referenced_tweets"},
    "post": {"post.fields": "created_at,lang,entities,note_post"},
}
_LANGUAGES = {code: [old] for old, code in OLD_CODES.items()} | {"zh": ["zh-CN", "zh-TW"]}


class Query(Struct, frozen=True):
    name: str
    """It stays when the aliases are edited, so that the search goes on from where it was."""
    company: str
    text: str


class Sweep(Struct, frozen=True, omit_defaults=True):
    """The pages from the newest post back to the mark. Its bound stays as it is until the last."""

    began: float
    bound: dict[str, str]
    next_token: str | None = None
    newest_id: str | None = None
    taken: int = 0


class Mark(Struct, frozen=True, omit_defaults=True):
    since_id: str | None = None
    checked: float = 0
    """When the last finished sweep began."""
    sweep: Sweep | None = None


class Cursor(Struct):
    spending: Spending = field(default_factory=Spending)
    marks: dict[str, Mark] = {}


class XSource(PolledSource, tag="x", frozen=True, kw_only=True):
    base_url: str = "https://api.x.com"
    token_env: str = "X_BEARER_TOKEN"
    max_posts_per_day: Annotated[int, Meta(ge=SMALLEST_PAGE)] = 1000
    authors: bool = True
    references: bool = True
    """Fetch the posts that are quoted. They count against the cap."""
    keep_hours: Annotated[float, Meta(ge=1)] = 24
    """X's terms give a stored copy a day to follow a deletion, and its search reports none."""
    vocabulary: Literal["tweet", "post"] = "tweet"

    async def run(self, outlet: Outlet) -> None:
        async with open_service("X", self.base_url, self.timeout_seconds) as service:
            poller = Poller(self, service, outlet)
            while True:
                due = trio.current_time() + self.poll_seconds
                await poller.poll()
                await trio.sleep_until(due)

    async def check(self, companies: Sequence[Company]) -> str:
        posts = self.max_posts_per_day * _POST_DOLLARS
        most = posts + self.authors * self.max_posts_per_day * _USER_DOLLARS
        cost = f"at most {self.max_posts_per_day:,} posts and ${most:,.2f} a day, or ${30 * most:,.2f} in 30 days"
        if self.authors:
            cost += f" (${posts:,.2f} a day is for posts; authors = false saves the rest)"
        async with open_service("X", self.base_url, self.timeout_seconds) as service:
            try:  # a word that no post holds, so the check is free
                await self.search(service, self.token(), f"streamer{uuid4().hex}", SMALLEST_PAGE, {})
            except ServiceError as error:
                raise ServiceError(f"{explained(error)}; once it works, {cost}") from None
        return f"the token works; {cost}"

    def token(self) -> str:
        return secret(self.token_env, "an X bearer token")

    async def search(
        self, service: Service, token: str, query: str, size: int, place: dict[str, str]
    ) -> dict[str, Any]:
        """References are not expanded, since that would also buy every post that one of these answers."""
        expansions = ",".join(["author_id"] * self.authors + ["attachments.media_keys"])
        params = {"query": query, "max_results": size, **_FIELDS[self.vocabulary], **place}
        params |= {"expansions": expansions, "media.fields": "alt_text"}
        reply = await service.json(_PATH, token, params)
        if optional(dict, reply, "meta") is None and not items(reply, "data"):
            raise ServiceError("the reply from X has no results; check `base_url`")
        return dict(reply)


class Poller:
    def __init__(self, source: XSource, service: Service, outlet: Outlet) -> None:
        self._source, self._service, self._outlet = source, service, outlet
        self._token = source.token()
        self._cursor = outlet.cursor(Cursor) or Cursor()

    async def poll(self) -> None:
        """A page at a time, each for the company that has had least, until all have caught up or the budget is out."""
        waiting = [query for company in self._outlet.companies for query in queries(company)]
        marks = self._cursor.marks = {each.name: self._cursor.marks.get(each.name, Mark()) for each in waiting}
        budget = Budget(self._source.max_posts_per_day, self._cursor.spending, {each.company for each in waiting})
        round_, asked = Round(self._source.poll_seconds), set[Query]()
        budget.advance(time.time())
        while waiting:
            query = min(waiting, key=lambda each: (budget.recent(each.company), marks[each.name].checked))
            await self._service.wait_turn()
            # A request that ran past midnight would be reserved on one day and billed on the next.
            if (to_midnight := -time.time() % DAY) < self._source.timeout_seconds:
                await trio.sleep(to_midnight)
            budget.advance(time.time())
            if not (share := budget.share(query.company, len(waiting))):
                break
            waiting.remove(query)
            asked.add(query)
            with round_.attempt(query.text):
                if await self._next_page(query, budget, share):
                    waiting.append(query)
        # A search that was not begun has lost nothing yet. One that was gives up its older posts for newer ones.
        for query in waiting:
            if sweep := marks[query.name].sweep:
                detail = f"{query.company}: older posts were skipped to stay within max_posts_per_day"
                await self._outlet.gap("cap", detail)
                marks[query.name] = _ended(marks[query.name], sweep)
                await self._outlet.deliver([], self._cursor)
        await self._outlet.capped(reached=bool(waiting))
        round_.finish()
        if not asked:  # idle by choice, not silent
            await self._outlet.deliver([], self._cursor)

    async def _next_page(self, query: Query, budget: Budget, share: int) -> bool:
        """Says whether the search has more."""
        marks = self._cursor.marks
        mark = marks[query.name]
        sweep = mark.sweep or Sweep(time.time(), _bound(mark))
        try:
            reply, page = await self._buy(query, sweep, budget, share)
        except Refused as error:
            if error.status == 402 or (optional(str, error.body, "type") or "").endswith("/usage-capped"):
                await self._outlet.capped(reached=True)
                message = f"{explained(error)}; the account's credits or monthly posts are spent, so add more at X"
                raise ServiceError(message, _OUT_OF_CREDIT_SECONDS) from None
            stale = {name for each in items(error.body, "errors") for name in optional(dict, each, "parameters") or ()}
            if error.status == 400 and sweep.next_token:
                marks[query.name] = replace(mark, sweep=None)
                await self._outlet.save(self._cursor)
            elif error.status == 400 and mark.since_id and "since_id" in stale:
                marks[query.name] = replace(mark, since_id=None)
                return True
            raise
        if not mark.sweep and 0 < mark.checked < sweep.began - _WINDOW_SECONDS:
            await self._outlet.gap("too old", f"{query.company}: X keeps a week, and the last search was before that")
        posts = [post for _, post in await readable(self._outlet, page.post, page.data)]
        newest_id = sweep.newest_id or optional(str, reply, "meta", "newest_id")
        next_token = optional(str, reply, "meta", "next_token")
        repeated, taken = next_token == sweep.next_token, sweep.taken + len(page.data)
        sweep = replace(sweep, next_token=next_token, newest_id=newest_id, taken=taken)
        more = bool(next_token and not repeated and (mark.checked or taken < self._source.backfill))
        marks[query.name] = replace(mark, sweep=sweep) if more else _ended(mark, sweep)
        await self._outlet.deliver(
            posts[::-1], self._cursor, tag=erasure_tag(time.time() + 3600 * self._source.keep_hours)
        )
        return more

    async def _buy(self, query: Query, sweep: Sweep, budget: Budget, share: int) -> tuple[dict[str, Any], Page]:
        """A reply that is lost, to a fault or to a crash, may have been billed, so its reservation stands."""
        references = self._source.references and budget.left_today >= 2 * SMALLEST_PAGE
        each = 2 if references else 1
        # Most polls find little, so a first page is small and risks little.
        wanted = _LARGEST_PAGE if sweep.bound else min(_LARGEST_PAGE, self._source.backfill - sweep.taken)
        size = max(SMALLEST_PAGE, min(wanted if sweep.next_token else 0, share, budget.left_today // each))
        place = sweep.bound | ({"next_token": sweep.next_token} if sweep.next_token else {})
        # 1. Put the most that the request can cost on disk.
        budget.reserve(reserved := size * each)
        await self._outlet.save(self._cursor)
        # 2. Spend.
        try:
            reply = await self._source.search(self._service, self._token, query.text, size, place)
        except (Refused, Unreachable):
            budget.settle(query.company, reserved, 0)
            await self._outlet.save(self._cursor)
            raise
        page = Page(reply)
        quoted = await self._look_up(page, page.quoted_ids()[:size] if references else [])
        # 3. Give back the rest. That is committed with the posts.
        billed = items(reply, "data") + items(reply, "includes", "tweets") + items(reply, "includes", "posts")
        budget.settle(query.company, reserved, len(billed) + quoted)
        return reply, page

    async def _look_up(self, page: Page, ids: list[str]) -> int:
        """Says how many may have been billed. The page has been paid for, so it is worth more than what it quotes."""
        if not ids:
            return 0
        params = {"ids": ",".join(ids), **_FIELDS[self._source.vocabulary]}
        try:
            page.include(found := items(await self._service.json(_LOOKUP_PATH, self._token, params), "data"))
        except ServiceError as error:
            log.warning("posts are judged without those that they quote", source=self._outlet.name, problem=str(error))
            return 0 if isinstance(error, Refused | Unreachable) else len(ids)
        return len(found)


def queries(company: Company) -> Iterator[Query]:
    """As few as hold all of its aliases."""
    wanted = _any_of([f"lang:{code}" for each in languages(company) for code in _LANGUAGES.get(each, [each])][:25])
    groups: list[list[str]] = []
    for term in terms(company):
        if groups and len(f"{_any_of([*groups[-1], term])} {wanted}") <= _LONGEST_QUERY:
            groups[-1].append(term)
        else:
            groups.append([term])
    for number, group in enumerate(groups):
        yield Query(f"{company.id} {number}", company.id, f"{_any_of(group)} {wanted}".strip())


def _any_of(choices: list[str]) -> str:
    return f"({' OR '.join(choices)})" if len(choices) > 1 else "".join(choices)


def _bound(mark: Mark) -> dict[str, str]:
    """X takes an id or a time, never both, and neither may be over a week old."""
    if mark.since_id:
        return {"since_id": mark.since_id}
    if not mark.checked:
        return {}
    start = max(mark.checked - _INDEX_DELAY, time.time() - _WINDOW_SECONDS)
    return {"start_time": datetime.fromtimestamp(start, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")}


def _ended(mark: Mark, sweep: Sweep) -> Mark:
    return Mark(sweep.newest_id or mark.since_id, sweep.began)
