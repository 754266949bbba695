"""A stand-in for the daemon around one source, and fixtures for the services."""

import math
from contextlib import asynccontextmanager

import pytest
import services
import trio
from conftest import PATIENCE_SECONDS

from streamer.errors import ServiceError
from streamer.events import Capped, Gap
from streamer.sources import Outlet
from streamer.types import Company

APPLE = Company("Apple Inc.")


class Rig:
    """Commits what a source delivers, and runs it again after a fault, without the daemon's pauses."""

    def __init__(self, source, *companies):
        self.source, self.companies = source, list(companies or [APPLE])
        self.posts, self.deleted, self.events, self.errors, self.cursor = [], [], [], [], None
        self.retries = math.inf

    @property
    def keys(self):
        return [post.key for post in self.posts]

    @property
    def gaps(self):
        return [each.reason for each in self.events if isinstance(each, Gap)]

    @property
    def capped(self):
        return [each.reached for each in self.events if isinstance(each, Capped)]

    async def send(self, message):
        await trio.lowlevel.checkpoint()
        if not hasattr(message, "committed"):
            return self.events.append(message)
        self.posts += message.posts
        self.deleted += message.deleted
        self.cursor = next(iter(message.cursors.values()), self.cursor)
        return message.committed.set()

    def start(self):
        """As after a restart: only the committed cursor is left."""
        self.outlet = Outlet("test", lambda: self.companies, self.cursor, self, self)
        return self.outlet

    @asynccontextmanager
    async def running(self):
        async def keep_running(outlet):
            while len(self.errors) <= self.retries:
                try:
                    await self.source.run(outlet)
                except ServiceError as error:
                    self.errors.append(error)
                    await trio.sleep(0.01)

        async with trio.open_nursery() as nursery:
            nursery.start_soon(keep_running, self.start())
            yield self
            nursery.cancel_scope.cancel()

    async def has(self, keys):
        await until(lambda: set(keys) <= set(self.keys))

    async def settles(self):
        """Until several more polls have been made."""
        enough = self.outlet.successes + 6
        await until(lambda: self.outlet.successes > enough)

    async def first_error(self):
        self.retries = len(self.errors)
        async with self.running():
            await until(lambda: len(self.errors) > self.retries)
        self.retries = math.inf
        return self.errors[-1]


async def until(condition):
    with trio.fail_after(PATIENCE_SECONDS):
        while not condition():  # noqa: ASYNC110 (the servers are threads)
            await trio.sleep(0.005)


def serving(kind):
    @pytest.fixture
    def server(monkeypatch):
        for name, value in services.CREDENTIALS.items():
            monkeypatch.setenv(name, value)
        with kind() as service:
            yield service

    return server
