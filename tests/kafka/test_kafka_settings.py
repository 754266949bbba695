"""What a config may say about Kafka. None of this needs a broker."""

import subprocess
import sys

import pytest
from conftest import COMPANIES

from streamer.config import read_config
from streamer.errors import SettingsError

pytest.importorskip("confluent_kafka")

from streamer.kafka.clients import Cluster
from streamer.kafka.routing import partition_of

SOURCE = '[[source]]\nkind = "kafka"\nbrokers = "127.0.0.1:9092"\ntopic = "posts"\n'
SINK = '[[sink]]\nkind = "kafka"\ntopic = "verdicts"\n'


@pytest.fixture
def config(tmp_path):
    def write(text):
        (path := tmp_path / "config.toml").write_text(text + COMPANIES)
        return path

    return write


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SOURCE + '[[source]]\nkind = "jetstream"\n', "source jetstream cannot run beside a kafka source"),
        (SOURCE + SOURCE, "source kafka-2 cannot run beside"),
        (SOURCE + '[[sink]]\nkind = "file"\npath = "out"\n', "sink file cannot follow a kafka source"),
        (SOURCE + SINK + 'brokers = "127.0.0.1:9093"\n', "shares the source's connection"),
        (SOURCE + SINK.replace("verdicts", "posts"), 'the topic "posts" is used for two things'),
        (SINK, "sink kafka needs `brokers`"),
        (SOURCE + 'options = { sasl.password = "hunter2" }\n', "sasl.password is a secret"),
        (SOURCE + 'options = { "isolation.level" = "read_uncommitted" }\n', "streamer sets the Kafka option"),
        (SOURCE + "partition = 3\n", 'did you mean "partitions"'),
    ],
)
def test_what_would_break_a_guarantee_is_refused_in_one_line(config, text, message):
    with pytest.raises(SettingsError, match=rf"config\.toml.*{message}") as raised:
        read_config(config(text))
    assert "hunter2" not in str(raised.value)


def test_a_sink_takes_the_sources_connection_and_a_worker_keeps_a_week(config):
    settings = read_config(config(SOURCE + SINK))
    assert (settings.sink[0].brokers, settings.keep_days) == ("127.0.0.1:9092", 7)
    assert read_config(config("")).keep_days == 90
    assert read_config(config("keep_days = 1\n" + SOURCE)).keep_days == 1


def test_a_refused_option_does_not_show_what_came_from_the_environment(config, monkeypatch):
    settings = read_config(config(SOURCE + 'options_env = { "security.protocol" = "KAFKA_SECRET" }\n'))
    with pytest.raises(SettingsError, match="KAFKA_SECRET is not set"):
        Cluster(settings.kafka)
    monkeypatch.setenv("KAFKA_SECRET", "hunter2")
    with pytest.raises(SettingsError, match=r'"\*\*\*".*security\.protocol'):
        Cluster(settings.kafka).producer()


@pytest.mark.parametrize(("text", "status"), [(SOURCE, 2), ("", 0)])
def test_without_the_extra_only_a_config_with_kafka_fails_and_says_how_to_install_it(config, text, status):
    program = "import sys; sys.modules['confluent_kafka'] = None; from streamer.cli import main; sys.exit(main())"
    path = config(f'method = "active"\n{text}')
    done = subprocess.run([sys.executable, "-c", program, "check", path], capture_output=True, text=True)
    assert done.returncode == status
    assert ["streamer[kafka]" in line for line in done.stderr.splitlines()] == [True] * bool(text)


def test_a_company_keeps_its_partition_from_release_to_release():
    assert [partition_of(company, 24) for company in ("apple", "orange", "café")] == [8, 16, 5]
