"""A WebSocket that is only listened to, with its failures as the service's errors."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

import httpx
import trio
from httpx_ws import AsyncWebSocketSession, HTTPXWSException, WebSocketDisconnect, WebSocketUpgradeError, aconnect_ws
from wsproto.events import TextMessage

from streamer.errors import ServiceError, first_cause
from streamer.http import Service

Receive = Callable[[], Awaitable[str]]
"""Gives the next text message."""


@asynccontextmanager
async def open_socket(service: Service, url: httpx.URL, longest: int) -> AsyncIterator[Receive]:
    async def receive() -> str:
        try:
            while not isinstance(event := await socket.receive(), TextMessage):
                pass
        except WebSocketDisconnect as error:
            raise ServiceError(f"{service.name} closed the connection (code {error.code:d})") from error
        except HTTPXWSException as error:
            raise ServiceError(f"{service.name} broke the connection") from error
        return event.data

    connection: AbstractAsyncContextManager[AsyncWebSocketSession] = aconnect_ws(
        str(url), service.client, max_message_size_bytes=longest, keepalive_ping_interval_seconds=None
    )
    try:
        with trio.fail_after(service.seconds) as connecting:
            async with connection as socket:
                connecting.deadline = math.inf
                yield receive
    except WebSocketUpgradeError as error:
        raise service.refusal(error.response) from error
    except (httpx.HTTPError, trio.TooSlowError) as error:
        raise service.failure(error) from error
    except ExceptionGroup as errors:  # the library has tasks of its own
        raise first_cause(errors) from None
