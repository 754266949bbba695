"""The real daemon, with every live source at once."""

import httpx
import services
from conftest import COMPANIES, read_lines, streamer, wait_for

SETTINGS = """
method = "active"
listen = "127.0.0.1:0"
source = [
    {{kind = "x", base_url = "{x}", poll_seconds = 0.2}},
    {{kind = "bluesky", base_url = "{bluesky}", poll_seconds = 0.2}},
    {{kind = "mastodon", base_url = "{mastodon}", poll_seconds = 0.2}},
    {{kind = "jetstream", base_url = "{jetstream}"}},
]
sink = [
    {{kind = "file", path = "verdicts.jsonl"}},
    {{kind = "webhook", url_env = "HOOK", token_env = "X_BEARER_TOKEN"}},
]
"""


def test_several_sources_feed_both_sinks_a_deletion_erases_and_no_secret_leaks(tmp_path, start):
    with (
        services.X() as x,
        services.Bluesky() as bluesky,
        services.Mastodon() as mastodon,
        services.Jetstream() as jetstream,
        services.Receiver() as receiver,
    ):
        urls = {"x": x.url, "bluesky": bluesky.url, "mastodon": mastodon.url, "jetstream": jetstream.url}
        (config := tmp_path / "streamer.toml").write_text(SETTINGS.format(**urls) + COMPANIES)
        for server in (x, bluesky, mastodon, receiver):
            server.faults.append((500, {"error": f"cannot look up {services.TOKEN}"}))
        daemon = start("run", config, env=services.CREDENTIALS | {"HOOK": f"{receiver.url}/sesame"})
        wait_for(lambda: jetstream.connections, "a connection")
        keys = [each.add("My #apple iphone") for each in (x, bluesky, mastodon, jetstream)]
        keys += [jetstream.add("apple zanzibar"), jetstream.add("orange kilimanjaro", did="did:plc:leaving")]
        jetstream.add("about no company")
        wait_for(lambda: len(receiver.posts) == len(keys), "the verdicts")

        def stored():
            return b"".join(path.read_bytes() for path in (tmp_path / "state").rglob("*") if path.is_file())

        assert b"zanzibar" in stored()
        jetstream.delete(keys[-2])
        jetstream.set_account("did:plc:leaving", "deleted")
        keys.append(jetstream.add("orange roaming"))
        wait_for(lambda: len(receiver.posts) == len(keys), "the post after the deletions")
        metrics, while_running = httpx.get(f"{daemon.url}/metrics").text, stored()
        assert daemon.metric("streamer_errors_total") == 4
        assert daemon.stop() == 0

    assert sorted(each["key"] for each in read_lines((tmp_path / "verdicts.jsonl").read_text())) == sorted(keys)
    assert sorted(body["key"] for _, body in receiver.posts) == sorted(keys)
    assert b"zanzibar" not in stored()
    assert b"kilimanjaro" not in stored()
    assert "Traceback" not in daemon.log
    assert "sesame" not in daemon.log + metrics
    assert b"sesame" not in while_running + stored()


def test_check_names_a_missing_credential_and_prints_the_cost(tmp_path):
    with services.X() as x:
        sources = f'source = [{{kind = "x", base_url = "{x.url}"}}, {{kind = "bluesky", base_url = "{x.url}"}}]'
        (config := tmp_path / "streamer.toml").write_text(f'method = "active"\nlisten = ":0"\n{sources}\n{COMPANIES}')
        done = streamer("check", config, status=2, env={"X_BEARER_TOKEN": services.TOKEN, "BLUESKY_IDENTIFIER": ""})
    assert "source x: the token works; at most 1,000 posts and $15.00 a day" in done.stdout
    assert "source bluesky: the environment variable BLUESKY_IDENTIFIER is not set" in done.stdout


def test_a_resync_brings_no_old_post_and_erases_only_what_it_left_out(tmp_path, start):
    with services.Jetstream() as server:
        source = f'source = [{{kind = "jetstream", base_url = "{server.url}{server.V2}"}}]'
        (config := tmp_path / "streamer.toml").write_text(f'method = "active"\nlisten = ":0"\n{source}\n{COMPANIES}')
        daemon = start("run", config)
        wait_for(lambda: server.connections, "a connection")

        def texts():
            return {each["text"] for each in httpx.get(f"{daemon.url}/api/verdicts").json()["verdicts"]}

        stays, _, _ = server.add("apple stays"), server.add("apple goes"), server.add("apple other", did="did:plc:b")
        wait_for(lambda: len(texts()) == 3)
        server.resync("did:plc:poster", (stays, "apple stays"), (f"{stays}0", "apple of long ago"))
        server.add("apple afterwards")
        wait_for(lambda: "apple goes" not in texts())
        assert texts() == {"apple stays", "apple other", "apple afterwards"}
