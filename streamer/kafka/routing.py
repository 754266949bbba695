"""The routing stage: posts and labels as users write them, to the partitions of the companies that they concern."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from zlib import crc32

import msgspec
from confluent_kafka import Message
from msgspec import Struct
from msgspec.structs import replace

from streamer.errors import InputError
from streamer.formats.records import parse_json, post_from
from streamer.kafka.clients import MOST_BYTES, Record
from streamer.kafka.settings import GroupSettings
from streamer.model import Router
from streamer.types import Label, Post

_MOST_POST_BYTES = 500_000
"""So that its verdict fits in a topic with Kafka's usual limit of a megabyte."""


class Routed(Struct, frozen=True, omit_defaults=True):
    """A record of the routed topic. It has one of the three."""

    post: Post | None = None
    label: Label | None = None
    deleted: tuple[str, ...] = ()


def partition_of(company: str, partitions: int) -> int:
    return crc32(company.encode()) % partitions


def dead_letter(source: GroupSettings, message: Message, problem: object, post: Post | None = None) -> Record:
    """The message as it was, or else the post in it, with where it came from and what is wrong with it."""
    headers = {
        "problem": problem,
        "topic": message.topic(),
        "partition": message.partition(),
        "offset": message.offset(),
    }
    key, value = message.key(), msgspec.json.encode(post.as_dict()) if post else message.value()
    return Record(
        source.dead_letters,
        key and key[: MOST_BYTES // 4],
        value and value[: MOST_BYTES // 2],
        headers={name: str(each).encode(errors="replace")[:1000] for name, each in headers.items()},
    )


class Routing:
    def __init__(self, source: GroupSettings, router: Router) -> None:
        self._source, self.router = source, router

    def of_messages(self, messages: Sequence[Message]) -> tuple[list[Record], Counter[str]]:
        """The records to write, and how many messages had each outcome."""
        records, deleted, outcomes = list[Record](), list[str](), Counter[str]()
        for message in messages:
            try:
                match _read(message, is_label=message.topic() == self._source.labels):
                    case str(key):
                        deleted.append(key)
                        outcomes["deletion"] += 1
                    case Post() as post if message.topic() == self._source.labels:
                        records.append(self.of_label(Label(self.router.only(post), post, post.label)))
                        outcomes["label"] += 1
                    case Post() as post:
                        records += (routed := self.of_post(post))
                        outcomes["post" if routed else "unrouted"] += 1
            except InputError as error:
                records.append(dead_letter(self._source, message, error))
                outcomes["dead"] += 1
        return [*records, *self.of_deletions(deleted)], outcomes

    def of_post(self, post: Post) -> list[Record]:
        records = [self._record(id_, Routed(post=replace(post, company=id_))) for id_ in self.router.route(post)]
        if records:
            _check_size(records[0].value)
        return records

    def of_label(self, label: Label) -> Record:
        bare = replace(label, post=replace(label.post, extra={}), replaces=None)
        return self._record(label.company, Routed(label=bare))

    def of_deletions(self, keys: Iterable[str]) -> Iterator[Record]:
        """To every partition, since a key does not say which companies have had its post."""
        if deleted := tuple(keys):
            value = msgspec.json.encode(Routed(deleted=deleted))
            yield from (Record(self._source.routed, None, value, each) for each in range(self._source.partitions))

    def _record(self, company: str, routed: Routed) -> Record:
        partition = partition_of(company, self._source.partitions)
        return Record(self._source.routed, company.encode(), msgspec.json.encode(routed), partition)


def _check_size(value: bytes | None) -> None:
    if value and len(value) > _MOST_POST_BYTES:
        raise InputError(f"a post is limited to {_MOST_POST_BYTES:,} bytes")


def _read(message: Message, *, is_label: bool) -> Post | str:
    """A post with its key, or the key of one that has been deleted."""
    _check_size(message.value())
    try:
        record = parse_json((message.value() or b"").decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError("not UTF-8, as JSON must be") from error
    if isinstance(record, dict) and "text" not in record:
        if "deleted" in record and not is_label:
            return _deleted(record)
        if is_label and (record.get("key") or record.get("id") is not None):
            record["text"] = ""  # the owner has it
    post = post_from(record)
    if is_label and "label" not in record:
        raise InputError("it has no `label`; set that to true or false, or to null to take one back")
    place = f"{message.topic()}:{message.partition()}:{message.offset()}"
    return post if post.key else replace(post, key=f"kafka:{place if post.id in (None, '') else post.id}")


def _deleted(record: dict[str, Any]) -> str:
    key = record.get("key") or (f"kafka:{record['id']}" if record.get("id") not in (None, "") else None)
    if record["deleted"] is not True or not isinstance(key, str) or len(key.encode()) > 2000:
        raise InputError('a deletion names an `id` or a `key`, as in {"id": "17", "deleted": true}')
    return key
