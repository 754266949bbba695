"""A WebSocket that is only listened to, and gives all the messages of a read at once.

WebSocket libraries pass each message through a channel, and on a firehose those task switches cost more than the rest.
"""

import base64
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpcore
import httpx
import trio
from wsproto.connection import Connection, ConnectionType
from wsproto.events import CloseConnection, Ping, TextMessage

from streamer.errors import ServiceError
from streamer.http import Service

_READ = 2**18


class Socket:
    def __init__(self, service: Service, stream: httpcore.AsyncNetworkStream, longest: int) -> None:
        self._service, self._stream, self._longest = service, stream, longest
        self._protocol = Connection(ConnectionType.CLIENT)
        self._partial, self._ended = "", ""

    async def receive(self) -> list[str]:
        """At least one message. A cancellation loses none."""
        messages: list[str] = []
        while not messages:
            if self._ended:
                raise ServiceError(f"{self._service.name} {self._ended}")
            try:
                self._protocol.receive_data(await self._stream.read(_READ) or None)
                if pongs := self._take(messages):
                    with trio.move_on_after(self._service.seconds, shield=True):
                        await self._stream.write(pongs)
            except httpcore.NetworkError:
                self._ended = "broke the connection"
        return messages

    def _take(self, messages: list[str]) -> bytes:
        pongs = b""
        for event in self._protocol.events():
            if isinstance(event, TextMessage):
                self._partial += event.data
                if len(self._partial) > self._longest:
                    self._ended = f"sent a message of over {self._longest:,} characters"
                elif event.message_finished:
                    messages.append(self._partial)
                    self._partial = ""
            elif isinstance(event, Ping):
                pongs += self._protocol.send(event.response())
            elif isinstance(event, CloseConnection):
                self._ended = f"closed the connection (code {event.code:d})"
            if self._ended:
                break
        return pongs


@asynccontextmanager
async def open_socket(service: Service, url: httpx.URL, longest: int) -> AsyncIterator[Socket]:
    key = base64.b64encode(secrets.token_bytes(16)).decode()
    headers = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": key}
    try:
        with trio.fail_after(service.seconds):
            response = await service.client.send(service.client.build_request("GET", url, headers=headers), stream=True)
    except (httpx.HTTPError, trio.TooSlowError) as error:
        raise service.failure(error) from error
    try:
        if response.status_code != httpx.codes.SWITCHING_PROTOCOLS:
            raise service.refusal(response)
        yield Socket(service, response.extensions["network_stream"], longest)
    finally:
        await response.aclose()
