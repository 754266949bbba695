"""Workers in processes of their own, against a real broker."""

import gzip
import shutil
import signal
import threading
from collections import Counter, defaultdict
from unittest.mock import Mock

import httpx
import msgspec
import pytest
import trio
from conftest import COMPANIES, PATIENCE_SECONDS, ROOT, streamer, wait_for, write_lines
from streams import actors, memory_of

pytest.importorskip("confluent_kafka")

from kafka_rig import PASSWORD, Group, World

from streamer.errors import ServiceError
from streamer.formats import read_companies
from streamer.formats.records import post_from
from streamer.kafka import KafkaSource
from streamer.kafka.clients import Cluster, Record, Transactions
from streamer.kafka.membership import Member
from streamer.kafka.monitoring import Monitor
from streamer.kafka.replica import Row
from streamer.model import Entry
from streamer.model.parts import memory_from
from streamer.store import Store
from streamer.types import Label

SECURE = """
[source.options]
security.protocol = "SASL_SSL"
sasl.mechanism = "PLAIN"
sasl.username = "worker"
ssl.ca.location = "{}"

[source.options_env]
"sasl.password" = "KAFKA_PASSWORD"
"""


@pytest.fixture
def group(broker, tmp_path):
    return Group(broker, tmp_path, COMPANIES)


def call(worker, method, path, **options):
    return httpx.request(method, f"{worker.url}/api/{path}", timeout=PATIENCE_SECONDS, **options)


def wait_shared(group, *workers):
    """Until each has partitions to judge, and together they have them all."""

    def shared():
        counts = [each.metric("streamer_kafka_partitions", stage="judging") or 0 for each in workers]
        return min(counts) > 0 and sum(counts) == group.partitions

    wait_for(shared, "the workers to share the partitions")


def rows_in(follower):
    """What compaction would leave."""
    latest = {each.key(): each.value() for each in follower.messages()}
    return [msgspec.msgpack.decode(value, type=Row) for value in latest.values()]


def memories_in(follower):
    parts = defaultdict(dict)
    for row in rows_in(follower):
        if row.table == "memories":
            parts[row.company][row.name] = row.columns["value"]
    return {company: memory_from(each) for company, each in parts.items()}


def entries_in(follower):
    rows = (row for row in rows_in(follower) if row.table == "entries")
    return {(row.company, row.name): msgspec.json.decode(row.columns["entry"], type=Entry) for row in rows}


def labels_in(follower):
    return {pair: entry.label and entry.label.related for pair, entry in entries_in(follower).items()}


def numbers_in(history):
    """Each post's place in its company's stream. One that was learned from twice would leave a gap."""
    return sorted((company, entry.number) for (company, _), entry in entries_in(history).items() if entry.number)


def once_each(posts):
    counts = Counter(post["about"] for post in posts)
    return sorted((company, number) for company, count in counts.items() for number in range(1, count + 1))


def accuracy(verdicts):
    return sum(each["related"] == each["truth"] for each in verdicts) / len(verdicts)


async def in_one_process(folder, companies, rounds):
    def keyed(record):
        return post_from({"key": f"kafka:{record['id']}"} | record)

    async with actors(folder, companies) as played:
        for posts, labels in rounds:
            await played.play(list(map(keyed, posts)))
            await played.teach([Label(each["company"], keyed(each), each["label"]) for each in labels])
        return [each.as_dict() for each in played.verdicts]


def test_each_verdict_comes_once_and_all_is_learned_through_a_kill_a_new_worker_and_a_broker_restart(
    broker, tmp_path, start
):
    world = World(12)
    group = Group(broker, tmp_path, world.toml)
    first_labels, rounds = world.labels(6), [(world.posts(5000), world.labels(2)) for _ in range(4)]
    workers = [start("run", group.config(name)) for name in "abc"]
    wait_shared(group, *workers)

    def restart_broker():
        broker.stop()
        broker.start()

    def add_worker():
        workers.append(start("run", group.config("d")))

    mishaps = [lambda: workers.pop(0).stop(signal.SIGKILL), add_worker, restart_broker, lambda: None]
    with group.follow("verdicts") as verdicts, group.follow("state") as state:
        group.send("labels", first_labels)
        wait_for(lambda: len(labels_in(state)) == len(first_labels), "the first labels")
        for number, ((posts, labels), mishap) in enumerate(zip(rounds, mishaps, strict=True)):
            # The mishap comes when the first of the round's verdicts is out, and most are on their way.
            group.send("posts", posts[:1000])
            wait_for(lambda seen=5000 * number: len(verdicts.values()) > seen, "the round's first verdict")
            streamer("label", write_lines(tmp_path / "labels.jsonl", labels[1::2]), "--state", tmp_path / "c")
            group.send("posts", posts[1000:])
            group.send("labels", labels[::2])
            mishap()
        wait_shared(group, *workers)
        wait_for(lambda: len(verdicts.values()) >= 20_000, "every verdict")
        labelled = first_labels + [label for _, labels in rounds for label in labels]
        given = {(each["company"], each["key"]): each["label"] for each in labelled}
        wait_for(lambda: labels_in(state) == given, "every label")
        assert [each.stop() for each in workers] == [0, 0, 0]

        sent = [post for posts, _ in rounds for post in posts]
        assert Counter((each["company"], each["id"]) for each in verdicts.values()) == {
            (post["about"], post["id"]): 1 for post in sent
        }
        memories = memories_in(state)
        with group.follow("history") as history:
            wait_for(lambda: numbers_in(history) == once_each(sent), "each post to have been learned from once")
        assert {each.taught.labels for each in memories.values()} == {14}
        companies = read_companies(tmp_path / "companies.toml")
        as_sent = [part for p, labels in rounds for part in ((p[:1000], labels[1::2]), (p[1000:], labels[::2]))]
        alone = trio.run(in_one_process, tmp_path / "alone", companies, [([], first_labels), *as_sent])
        print(f"accuracy: {accuracy(verdicts.values()):.4f} on Kafka, {accuracy(alone):.4f} in one process")
        assert 0.7 < accuracy(alone) < 0.99, "the stream must leave room to do better or worse"
        # On Kafka a label overtakes some of the posts that were sent before it, and how many varies.
        assert accuracy(verdicts.values()) == pytest.approx(accuracy(alone), abs=0.01)
    assert not any("Traceback" in each.log for each in workers)


def test_a_company_takes_its_posts_labels_and_deletions_to_its_next_owner(group, start):
    workers = {name: start("run", group.config(name)) for name in "ab"}
    wait_shared(group, *workers.values())
    with group.follow("verdicts") as verdicts, group.follow("state") as state, group.follow("history") as history:
        in_order = {"about": "apple"}
        posts = [{"id": 1, "text": "apple iphone"} | in_order, {"id": 2, "text": "apple iphone zanzibar"} | in_order]
        group.send("posts", posts)
        wait_for(lambda: len(verdicts.values()) == 2)

        def shown(worker):
            return {
                each["id"]: each["related"] for each in call(worker, "GET", "verdicts?company=apple").json()["verdicts"]
            }

        wait_for(lambda: any(map(shown, workers.values())))
        other, owner = sorted(workers.values(), key=lambda worker: len(shown(worker)))
        refused = call(other, "POST", "classify", json={"texts": ["apple pie"]})
        assert (refused.status_code, "another worker" in refused.text) == (400, True)
        for page in ("", "review?company=apple", "profile?company=apple"):
            assert httpx.get(f"{owner.url}/{page}", timeout=PATIENCE_SECONDS).is_success
        assert httpx.get(other.url, timeout=PATIENCE_SECONDS).is_success

        answer = {"company": "apple", "key": "kafka:1", "label": False}
        assert call(other, "POST", "labels", json={"labels": [answer]}).json()["verdicts"][0]["related"] is False
        wait_for(lambda: len(verdicts.values()) == 3, "the correction")
        assert verdicts.values()[2].items() >= {"id": 1, "related": False, "correction": 1}.items()

        # The page has answered, so this label outlives its worker and the worker's folder.
        assert call(owner, "POST", "labels", json={"labels": [answer | {"key": "kafka:2"}]}).is_success
        owner.stop(signal.SIGKILL)
        wait_shared(group, other)
        wait_for(lambda: shown(other) == {1: False, 2: False}, "the page of the next owner")

        group.send("labels", [{"company": "apple", "id": 1, "label": None}])
        wait_for(lambda: labels_in(state) == {("apple", "kafka:1"): None, ("apple", "kafka:2"): False})
        assert memories_in(state)["apple"].taught.labels == 1

        group.send("posts", [*posts, {"id": 2, "deleted": True} | in_order])
        wait_for(lambda: 2 not in shown(other), "the deletion")
        assert call(other, "POST", "posts", json={"id": 3, "text": "apple juice"}).is_success
        wait_for(lambda: verdicts.values()[-1]["id"] == 3)
        assert [each["id"] for each in verdicts.values() if "correction" not in each] == [1, 2, 3]
        wait_for(lambda: "zanzibar" not in repr(rows_in(state) + rows_in(history)), "the text to be overwritten")


def test_a_worker_that_froze_past_its_turn_repeats_nothing(broker, tmp_path, start):
    world = World(12)
    group, posts = Group(broker, tmp_path, world.toml), world.posts(6000)
    frozen, awake = (start("run", group.config(name)) for name in "ab")
    wait_shared(group, frozen, awake)
    with group.follow("verdicts") as verdicts, group.follow("history") as history:
        group.send("posts", posts[:5000])
        wait_for(verdicts.values)
        frozen.process.send_signal(signal.SIGSTOP)
        wait_for(lambda: len(verdicts.values()) >= 5000, "the other to take over")
        frozen.process.send_signal(signal.SIGCONT)
        wait_shared(group, frozen, awake)
        group.send("posts", posts[5000:])
        wait_for(lambda: len(verdicts.values()) >= 6000)
        assert [frozen.stop(), awake.stop()] == [0, 0]
        assert sorted(each["id"] for each in verdicts.values()) == [each["id"] for each in posts]
        wait_for(lambda: numbers_in(history) == once_each(posts))


async def test_kafka_refuses_the_transaction_of_a_term_that_is_over(group):
    topic = f"{group.name}.posts"
    cluster, terms = Cluster(KafkaSource(brokers=group.broker.address, topic=topic)), []

    async def hold(term):
        terms.append(term)
        await trio.sleep_forever()

    async with trio.open_nursery() as nursery:
        for wanted in (1, 2):
            nursery.start_soon(Member(cluster, "test", group.name, [topic], 6, Monitor()).run, hold)
            with trio.fail_after(PATIENCE_SECONDS):
                while len(terms) < wanted:  # noqa: ASYNC110
                    await trio.sleep(0.05)
        # The producer is new, so only the old membership can be the reason.
        transactions = Transactions(cluster, group.name, 6)
        await trio.to_thread.run_sync(transactions.start)
        with pytest.raises(ServiceError, match="generation"):
            await trio.to_thread.run_sync(
                transactions.commit, [Record(topic, None, b"late")], {(topic, 0): 0}, terms[0].membership
            )
        transactions.close()
        nursery.cancel_scope.cancel()


def test_a_commit_gives_up_on_a_call_that_the_client_never_returns_from(group):
    """librdkafka does so now and then after a broker's restart, which no test can bring about at will."""
    topic, released = f"{group.name}.posts", threading.Event()
    transactions = Transactions(Cluster(KafkaSource(brokers=group.broker.address, topic=topic)), group.name, 1)
    transactions.start()
    transactions._producer = Mock(wraps=transactions._producer, send_offsets_to_transaction=lambda *_: released.wait())
    with pytest.raises(ServiceError, match="Kafka at"):
        transactions.commit([], {(topic, 0): 0}, None)
    released.set()
    transactions.close()


def test_topics_that_were_written_in_format_1_are_read_whole(broker, tmp_path, start):
    """Version 0.1.0 had a label for post 3 before it came, judged posts 0 to 9, had 0 corrected, and deleted 9."""
    group = Group(broker, tmp_path, COMPANIES, inputs=1, partitions=1)
    for topic, records in msgspec.msgpack.decode(
        gzip.decompress((ROOT / "tests/store/released/format-1.kafka.gz").read_bytes())
    ).items():
        group.create(topic, 1, **{"cleanup.policy": "compact"})
        group.write(topic, records)

    def shown(worker):
        listed = call(worker, "GET", "verdicts").json()["verdicts"]
        return {each["id"]: each["evidence"][0]["kind"] == "label" and each["probability"] + 1 for each in listed}

    expected = dict.fromkeys(range(9), False) | {0: 1, 3: 2}
    config = group.config("a")
    config.write_text("keep_days = 100000\n" + config.read_text())
    killed = start("run", config)
    wait_for(lambda: shown(killed))
    killed.stop(signal.SIGKILL)
    worker = start("run", config)
    wait_for(lambda: shown(worker) == expected)
    with group.follow("verdicts") as verdicts, group.follow("state") as state, group.follow("history") as history:
        group.send("posts", [{"id": n, "text": "apple again"} for n in (1, 9, 10)] + [{"id": 3, "deleted": True}])
        wait_for(lambda: "number3" not in repr(rows_in(state) + rows_in(history)) and verdicts.values())
        assert ([each["id"] for each in verdicts.values()], memories_in(state)["apple"].taught.labels) == ([10], 2)
    assert worker.stop() == 0
    shutil.rmtree(tmp_path / "a")
    worker = start("run", config)
    del expected[3]
    wait_for(lambda: shown(worker) == expected | {10: False})


def test_what_cannot_be_read_goes_to_the_dead_letters_with_its_reason(group, start):
    worker = start("run", group.config("a", sink='only = "related"'))
    wait_shared(group, worker)
    bad_posts = {
        b"not json": "not JSON",
        b"\xff\xfe": "not UTF-8",
        None: "not JSON",
        b'{"txt": "apple"}': 'expected an object with a "text"',
        b'{"text": "hi", "company": "aple"}': 'did you mean "apple"',
        b'{"deleted": true}': "names an `id` or a `key`",
        b'{"text": "apple", "more": "%s"}' % (b"x" * 600_000): "limited to 500,000 bytes",
    }
    bad_labels = {b'{"text": "apple"}': "no `label`", b'{"text": "apple orange", "label": true}': "say which"}
    with group.follow("dead-letters") as dead, group.follow("verdicts") as verdicts:
        group.send("posts", [*bad_posts, {"text": "apple pie juice"}, {"text": "banana"}, {"text": "apple iphone"}])
        group.send("labels", [*bad_labels, {"company": "apple", "key": "unknown", "label": True}])
        wait_for(lambda: len(dead.messages()) == 10 and verdicts.values())
        problems = {each.value(): dict(each.headers())["problem"].decode() for each in dead.messages()}
        assert all(reason in problems.pop(value) for value, reason in (bad_posts | bad_labels).items())
        assert ["give its `text`" in each for each in problems.values()] == [True]
        assert [each["text"] for each in verdicts.values()] == ["apple iphone"]
    wait_for(lambda: worker.metric("streamer_kafka_dead_letters_total") == 10)


def test_companies_come_from_the_file_alone_and_a_restart_goes_on_from_kafka(group, start, tmp_path):
    config = group.config("a")
    worker = start("run", config)
    wait_shared(group, worker)
    refused = call(worker, "PATCH", "companies/apple", json={"positive": ["mac"]})
    assert (refused.status_code, "companies file" in refused.text) == (400, True)
    refused = call(worker, "POST", "uploads", files={"file": ("posts.jsonl", b'{"text": "apple pie"}\n')})
    assert "streamer replay" in refused.text
    (tmp_path / "companies.toml").write_text(f'{COMPANIES}\n[[company]]\nname = "Jaguar"\npositive = ["car"]\n')
    worker.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "reloaded" in worker.log)
    with group.follow("verdicts") as verdicts:
        streamer("backup", tmp_path / "earlier", "--state", tmp_path / "a")
        group.send("posts", [{"id": 1, "text": "jaguar car"}])
        wait_for(verdicts.values)
        assert httpx.get(f"{worker.url}/healthz").is_success
        assert worker.stop() == 0
        # As after a crash between Kafka's commit and the folder's.
        shutil.rmtree(tmp_path / "a")
        (tmp_path / "earlier").rename(tmp_path / "a")
        label = {"id": 1, "text": "jaguar car", "label": False}
        streamer("label", write_lines(tmp_path / "labels.jsonl", [label]), "--state", tmp_path / "a")
        group.send("posts", [{"id": 1, "text": "jaguar car"}, {"id": 2, "text": "jaguar cat"}])
        worker = start("run", config)
        wait_for(lambda: len(verdicts.values()) > 2)
        assert sorted((each["id"], each.get("correction", 0)) for each in verdicts.values()) == [(1, 0), (1, 1), (2, 0)]
    assert worker.stop() == 0
    with Store(tmp_path / "a") as store:
        assert (memory_of(store, "jaguar").record.posts, memory_of(store, "jaguar").taught.labels) == (2, 1)

    group.method = "basic"
    assert 'has method = "active"' in streamer("run", group.config("b"), status=2).stderr
    group.method, group.partitions = "active", 7
    assert "set partitions = 6" in streamer("check", group.config("a"), status=2).stdout
    assert "not filled from" in streamer("run", Group(group.broker, tmp_path, COMPANIES).config("a"), status=2).stderr


def test_check_finds_a_missing_topic_and_a_state_topic_that_would_forget(group):
    config = group.config("a")
    assert f"{group.name}.state, {group.name}.history will be created" in streamer("check", config).stdout
    refused = group.config("odd", source='topic_options = {"segment.bytes" = "many"}')
    assert "change that in `topic_options`" in streamer("check", refused, status=2).stdout
    group.create("state", group.partitions)
    assert "cleanup.policy=compact" in streamer("check", config, status=2).stdout
    config.write_text(config.read_text().replace(".posts", ".post"))
    assert f'did you mean "{group.name}.posts"' in streamer("check", config, status=2).stdout


def test_tls_and_sasl_pass_through_and_the_password_is_never_shown(group, start):
    broker = group.broker
    config = group.config("a", brokers=broker.secure_address, source=SECURE.format(broker.certificate))
    worker = start("run", config, env={"KAFKA_PASSWORD": PASSWORD})
    other = group.config("b", brokers=broker.secure_address, source=SECURE.format(broker.certificate))
    refused = start("run", other, env={"KAFKA_PASSWORD": f"not-{PASSWORD}"})
    group.send("posts", [{"text": "apple iphone"}])
    with group.follow("verdicts") as verdicts:
        wait_for(verdicts.values)
    assert refused.process.wait(PATIENCE_SECONDS) == 2
    assert "Invalid username or password" in refused.log
    assert PASSWORD not in worker.log + refused.log


def test_a_daemon_with_other_sources_can_write_to_kafka(group, start, tmp_path):
    write_lines(tmp_path / "in.jsonl", [{"id": id_, "text": "apple iphone"} for id_ in range(5)])
    sink = f'kind = "kafka"\nbrokers = "{group.broker.address}"\ntopic = "{group.name}.verdicts"'
    (config := tmp_path / "config.toml").write_text(
        f'companies = "companies.toml"\nmethod = "active"\nlisten = "127.0.0.1:0"\n'
        f'[[source]]\nkind = "file"\npath = "in.jsonl"\n[[sink]]\n{sink}\n'
    )
    start("run", config)
    with group.follow("verdicts") as verdicts:
        wait_for(lambda: len(verdicts.values()) >= 5)
        assert [each["id"] for each in verdicts.values()] == list(range(5))
        assert {each.key() for each in verdicts.messages()} == {b"apple"}
