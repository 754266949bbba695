import services
from rig import APPLE, Rig, serving

from streamer.sources import mastodon
from streamer.sources.mastodon import MastodonSource
from streamer.types import Company

server = serving(services.Mastodon)


def rig_for(server, *companies, **settings):
    return Rig(MastodonSource(base_url=server.url, poll_seconds=0.01, **settings), *companies)


async def across_a_restart(server, rig, first):
    keys = [server.add(f"#apple {n}", age=3600 + n) for n in range(first)]
    async with rig.running():
        await rig.has(keys)
        await rig.settles()
    keys += [server.add(f"#apple {n}") for n in range(130)]
    async with rig.running():
        await rig.has(keys)
        await rig.settles()
    assert (sorted(rig.keys), rig.gaps, rig.errors) == (sorted(keys), [], [])


async def test_search_pages_by_offset_and_never_by_id(server):
    await across_a_restart(server, rig_for(server, hashtags=False), first=90)
    assert not any(each.params.keys() & {"min_id", "max_id", "since_id"} for each in server.requests)


async def test_a_timeline_goes_forward_by_min_id_past_ids_of_another_length_and_needs_no_token(server):
    await across_a_restart(server, rig_for(server, search=False), first=8)
    assert not any("since_id" in each.params or each.token for each in server.requests)


async def test_a_new_timeline_goes_back_as_far_as_backfill(server):
    keys = [server.add("#apple") for _ in range(100)]
    async with rig_for(server, search=False, backfill=80).running() as rig:
        await rig.settles()
    assert sorted(rig.keys) == sorted(keys[20:])


async def test_a_search_stops_at_posts_that_it_knows(server):
    keys = [server.add("apple", age=3600 * n) for n in range(100)]
    async with rig_for(server, hashtags=False).running() as rig:
        await rig.has(keys)
        await rig.settles()
    assert not any("offset" in each.params for each in server.requests[-3:])


async def test_new_posts_deeper_than_search_reaches_are_a_gap(server, monkeypatch):
    monkeypatch.setattr(mastodon, "_DEEPEST", 80)
    rig = rig_for(server, hashtags=False)
    async with rig.running():
        await rig.settles()
    for n in range(200):
        server.add("apple", age=100 * n)
    async with rig.running():
        await rig.settles()
    assert rig.gaps == ["too many"]


async def test_private_messages_are_never_delivered(server):
    server.add("apple, between us", visibility="direct")
    server.add("apple, for followers", visibility="private")
    key = server.add("apple, for all")
    async with rig_for(server).running() as rig:
        await rig.has([key])
    assert rig.keys == [key]


async def test_aliases_become_hashtags_that_cannot_change_the_path(server):
    company = Company("A", aliases=("Bon Jovi", "../a?b", "$AAPL", "#Nestlé"))
    async with rig_for(server, company, search=False).running() as rig:
        await rig.has([server.add("#BonJovi"), server.add("#nestlé")])
        await rig.settles()
    assert {each.path.rpartition("tag/")[2] for each in server.requests} == {"bonjovi", "ab", "nestl%C3%A9"}


async def test_check_warns_of_a_server_whose_search_is_silently_empty(server):
    server.add("#apple")
    source = MastodonSource(base_url=server.url)
    assert await source.check([APPLE]) == "1 searches and 1 hashtags every 60 s"
    server.full_text = False
    assert "may have no full-text search" in await source.check([APPLE])
