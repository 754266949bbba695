"""Slack is read by people, so copies become one message, a burst becomes a digest, and messages are few."""

import html
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import trio

from streamer.formats.sheets import reason
from streamer.identity import copy_key
from streamer.model import Published
from streamer.sinks.base import Feed
from streamer.text import counted

_GATHER_SECONDS = 2
"""How long a post waits for its copies."""
_APART_SECONDS = 1.1
"""Slack takes one message a second."""
_MOST_IN_A_ROW, _EARNED_SECONDS = 5, 60
"""After so many messages, one more is allowed each minute. What comes meanwhile goes into a digest."""
_MOST_SINGLY, _IN_A_DIGEST, _BATCH = 3, 5, 20_000
_REMEMBERED, _REMEMBERED_SECONDS = 5000, 86_400
_LONGEST, _LONGEST_IN_A_DIGEST = 2500, 280

Story = list[Published]
"""A post and its copies."""
Told = dict[str, tuple[bool, int]]
"""For each recent story, the verdict that Slack has had, and when."""


async def notify(feed: Feed, send: Callable[[dict[str, Any]], Awaitable[object]]) -> None:
    told = await trio.to_thread.run_sync(feed.remembered, Told) or {}
    clear_at = trio.current_time()  # when all earlier messages will have been made up for
    while first := await feed.wait_next(_BATCH // 20):
        await trio.sleep(min(_GATHER_SECONDS, max(0, first[0].arrived + _GATHER_SECONDS - time.time())))
        await trio.sleep_until(clear_at - (_MOST_IN_A_ROW - 1) * _EARNED_SECONDS)
        batch = await feed.wait_next(_BATCH)
        stories = await trio.to_thread.run_sync(_news, batch, told)
        allowed = _MOST_IN_A_ROW - max(0, clear_at - trio.current_time()) / _EARNED_SECONDS
        singly = len(stories) <= min(_MOST_SINGLY, allowed)
        for some in [{key: story} for key, story in stories.items()] if singly else [stories] * bool(stories):
            await send(await trio.to_thread.run_sync(message, list(some.values()), feed.name_of))
            told = _with(told, some)
            with trio.CancelScope(shield=True):  # or a stop at this moment would send it again
                await trio.to_thread.run_sync(feed.remember, told)
            clear_at = max(clear_at, trio.current_time()) + _EARNED_SECONDS
            await trio.sleep(_APART_SECONDS)
        await feed.sent(batch)


def _news(batch: Sequence[Published], told: Told) -> dict[str, Story]:
    """Only a post's latest verdict counts, and only if Slack has not had the same of a copy."""
    latest: dict[tuple[str, str], Published] = {}
    for each in batch:
        post = each.verdict.company, each.verdict.post.key
        if (earlier := latest.pop(post, None)) and (earlier.verdict.related or earlier.corrections):
            continue  # the two cancel out
        latest[post] = each
    stories: dict[str, Story] = {}
    for each in latest.values():
        related, when = told.get(key := copy_key(each.verdict.post, each.verdict.company), (None, 0))
        if related != each.verdict.related or time.time() > when + _REMEMBERED_SECONDS:
            if key in stories and stories[key][0].verdict.related != each.verdict.related:
                key += " disputed"
            stories.setdefault(key, []).append(each)
    return stories


def _with(told: Told, stories: dict[str, Story]) -> Told:
    """The most copied come last, and so are forgotten last."""
    ranked = sorted(stories.items(), key=lambda item: len(item[1]))
    new = [(key, (story[0].verdict.related, round(time.time()))) for key, story in ranked]
    return dict([*((key, each) for key, each in told.items() if key not in stories), *new][-_REMEMBERED:])


def message(stories: Sequence[Story], name_of: Callable[[str], str]) -> dict[str, Any]:
    """Slack finds mentions and disguised links between < and >, which are escaped. Its other markup is turned off."""
    if len(stories) == 1:
        text = _told(stories[0], name_of, _LONGEST)
    else:
        counts = Counter(each.verdict.company for story in stories for each in story)
        names = [f"{name_of(company)[:100]} ({posts:,})" for company, posts in counts.most_common(_IN_A_DIGEST)]
        others = [counted(len(counts) - len(names), "other")] * (len(counts) > len(names))
        first = sorted(stories, key=lambda story: (not story[0].corrections, -len(story)))[:_IN_A_DIGEST]
        parts = [_escaped(f"{counted(counts.total(), 'post')} for {', '.join(names + others)}")]
        parts += [_told(story, name_of, _LONGEST_IN_A_DIGEST) for story in first]
        if rest := counts.total() - sum(map(len, first)):
            parts.append(f"The other {counted(rest, 'post')} can be read on streamer's Posts page.")
        text = "\n\n".join(parts)
    off = dict.fromkeys(("mrkdwn", "link_names", "unfurl_links", "unfurl_media"), False)
    return {"text": text, "parse": "none", **off}


def _told(story: Story, name_of: Callable[[str], str], longest: int) -> str:
    verdict, post = story[0].verdict, story[0].verdict.post
    heading = f"{'About' if verdict.related else 'Not about'} {name_of(verdict.company)[:200]}"
    heading += f" ({verdict.probability:.0%} related)" + f", posted {len(story):,} times" * (len(story) > 1)
    said = " ".join(post.said.split())  # on one line, so that it cannot pass for another story
    author = f"@{' '.join(post.author.lstrip('@').split())[:100]}: " if post.author else ""
    lines = [
        "Correction: " * bool(story[0].corrections) + heading,
        f"{author}“{said[:longest]}{'…' * (len(said) > longest)}”",
        reason(verdict),
    ]
    link = post.url or next((each for each in post.links if each.startswith(("https://", "http://"))), "")
    return _escaped("\n".join(lines)) + (f"\n<{_escaped(link[:1000].replace('|', '%7C'))}>" if link else "")


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)
