"""A real Kafka broker on loopback, a group of workers' settings and topics, and a made-up stream with known answers."""

import json
import random
import socket
import subprocess
from contextlib import ExitStack, closing, suppress
from itertools import count, product
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from streamer.kafka import KafkaSource
from streamer.kafka.clients import Cluster, Reader, Transactions
from streamer.kafka.journal import KafkaJournal
from streamer.kafka.membership import Term
from streamer.kafka.replica import Replica
from streamer.kafka.topics import ends_of, prepare_worker

SCRIPT = Path(__file__).parent.parent / ".ci" / "kafka"
WORDS = ["".join(letters) + "k" for letters in product("bdfglmnprtvz", "aeiou", "bdfglmnprtvz", "aiou")]
NAMES = ["".join(letters) + "x" for letters in product("bdfglmnprtvz", "aeiou", "bdfglmnprtvz", "aiou", "lmnr")]

_PATIENCE_SECONDS = 120
_groups = count()


PASSWORD = "a-secret-of-the-tests"


def is_fetched():
    return not subprocess.run([SCRIPT, "fetched"]).returncode


def free_ports(how_many):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(how_many)]


class Broker:
    """With a password, it also listens with TLS and SASL at `secure_address`, for the user "worker"."""

    def __init__(self, folder, password=None):
        self.folder, (port, controller, secure) = folder, free_ports(3)
        self.address, self.secure_address = f"127.0.0.1:{port}", f"127.0.0.1:{secure}"
        self.certificate = folder / "broker.pem"
        self._command = [SCRIPT, "run", folder, str(port), str(controller)]
        self.options = {"bootstrap.servers": self.address, "log_level": 0, "reconnect.backoff.max.ms": 500}
        if password:
            keys = ["keytool", "-keystore", folder / "keys.p12", "-storepass", password, "-alias", "broker"]
            new = ["-genkeypair", "-keyalg", "EC", "-dname", "CN=broker", "-ext", "san=ip:127.0.0.1"]
            for words in (new, ["-exportcert", "-rfc", "-file", self.certificate]):
                subprocess.run([*keys, *words], check=True, capture_output=True)
            login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_worker="{password}";'
            self._command += [
                f"listeners=PLAINTEXT://{self.address},CONTROLLER://127.0.0.1:{controller},SASL_SSL://{self.secure_address}",
                f"ssl.keystore.location={folder / 'keys.p12'}",
                f"ssl.keystore.password={password}",
                "sasl.enabled.mechanisms=PLAIN",
                f"listener.name.sasl_ssl.plain.sasl.jaas.config={login}",
            ]

    def start(self):
        with (log := self.folder / "broker.log").open("ab") as file:
            self.process = subprocess.Popen(self._command, stdout=file, stderr=file)
        admin = AdminClient(self.options)
        for _ in range(_PATIENCE_SECONDS):
            assert self.process.poll() is None, log.read_text()
            with suppress(KafkaException):
                if admin.list_topics(timeout=1).brokers:
                    return
        raise TimeoutError("the broker did not start")

    def stop(self):
        self.process.terminate()
        self.process.wait(_PATIENCE_SECONDS)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


class Group:
    """Its topics are named after it: `send("posts", ...)` writes to GROUP.posts."""

    def __init__(self, broker, folder, companies, *, inputs=3, partitions=6, method="active"):
        self.broker, self.folder, self.name = broker, folder, f"group{next(_groups)}"
        self.partitions, self.method = partitions, method
        (folder / "companies.toml").write_text(companies)
        self._admin = AdminClient(broker.options)
        self.create("posts", inputs)
        self._producer = Producer(broker.options | {"enable.idempotence": True})

    def create(self, topic, partitions, **settings):
        new = NewTopic(f"{self.name}.{topic}", partitions, config=settings)
        self._admin.create_topics([new])[new.topic].result()

    def config(self, worker, *, brokers=None, failover=6, source="", sink=""):
        path = self.folder / f"{worker}.toml"
        path.write_text(
            f"""
state = "{worker}"
companies = "companies.toml"
method = "{self.method}"
listen = "127.0.0.1:0"

[[source]]
kind = "kafka"
brokers = "{brokers or self.broker.address}"
topic = "{self.name}.posts"
group = "{self.name}"
partitions = {self.partitions}
failover_seconds = {failover}
{source}

[[sink]]
kind = "kafka"
topic = "{self.name}.verdicts"
{sink}
"""
        )
        return path

    def send(self, topic, records):
        """In order within a company. A record is a dict, or else bytes or None to send as they are."""
        failures = []
        for number, record in enumerate(records, 1):
            key = record.get("about") if isinstance(record, dict) else None
            value = json.dumps(record) if isinstance(record, dict) else record
            self._producer.produce(
                f"{self.name}.{topic}", value, key or "", on_delivery=lambda error, _: error and failures.append(error)
            )
            if number % 10_000 == 0:
                self._producer.flush(_PATIENCE_SECONDS)
        assert not self._producer.flush(_PATIENCE_SECONDS)
        assert not failures

    def write(self, topic, records):
        """Keys and values, as they are."""
        for key, value in records:
            self._producer.produce(f"{self.name}.{topic}", value, key)
        assert not self._producer.flush(_PATIENCE_SECONDS)

    def follow(self, topic):
        return closing(Follower(self.broker, f"{self.name}.{topic}"))


class Follower:
    """A read_committed consumer of a whole topic, from when it exists."""

    def __init__(self, broker, topic):
        self._consumer = Consumer(broker.options | {"group.id": "tests", "isolation.level": "read_committed"})
        self._topic, self._messages, self._values = topic, [], []

    def messages(self):
        if not self._consumer.assignment():
            partitions = self._consumer.list_topics(self._topic, _PATIENCE_SECONDS).topics[self._topic].partitions
            self._consumer.assign([TopicPartition(self._topic, each, OFFSET_BEGINNING) for each in partitions])
        self._messages += [each for each in self._consumer.consume(100_000, 0.05) if not each.error()]
        return self._messages

    def values(self):
        self._values += [json.loads(each.value()) for each in self.messages()[len(self._values) :]]
        return self._values

    def close(self):
        self._consumer.close()


class World:
    """Companies whose names each have two senses. A profile knows a few of their words, and the rest are learned."""

    def __init__(self, companies, seed=0):
        self._rng, self._ids = random.Random(seed), count()
        self.senses = {name: [self._rng.sample(WORDS, 40) for _ in range(2)] for name in NAMES[:companies]}
        self._names = list(self.senses)

    @property
    def toml(self):
        return "".join(
            f'[[company]]\nname = "{name}"\npositive = {own[:5]}\nnegative = {other[:5]}\n'
            for name, (other, own) in self.senses.items()
        )

    def post(self, about=None):
        about, truth = about or self._rng.choice(self._names), self._rng.random() < 0.5
        words = [about, *self._rng.sample(self.senses[about][truth], 4), *self._rng.sample(WORDS, 10)]
        author = f"author{self._rng.getrandbits(20)}"
        return {"id": next(self._ids), "text": " ".join(words), "author": author, "about": about, "truth": truth}

    def posts(self, how_many):
        return [self.post() for _ in range(how_many)]

    def labels(self, each):
        posts = [self.post(name) for name in self.senses for _ in range(each)]
        return [post | {"company": post["about"], "key": f"old:{post['id']}", "label": post["truth"]} for post in posts]


def next_owner(group, store):
    """The journal of a worker that takes over with this folder."""
    source = KafkaSource(brokers=group.broker.address, topic=f"{group.name}.posts", group=group.name, partitions=1)
    cluster, routed = Cluster(source), (source.routed, 0)
    replica = Replica(store, source, "active", prepare_worker(cluster, source, (), 1))
    (transactions := Transactions(cluster, group.name, 10)).start()
    ends = ends_of(cluster, list(marks := replica.keep_only([0])))
    with closing(Reader(cluster, group.name, marks)) as reader:
        while any(reader.positions.get(place, 0) < end for place, end in ends.items()):
            replica.restore(reader.read(1000, 0.05), reader.positions)
    with closing(cluster.consumer(group.name)) as consumer:
        return KafkaJournal(replica, (), Term({routed: 0}, consumer.consumer_group_metadata(), transactions))
