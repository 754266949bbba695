"""Keeps a site from steering streamer into the network that streamer runs in.

Checking a name and then letting the client look it up again would let its owner change the answer in between. So each
name is looked up once, and the connection is made to an address that was checked.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx
import trio

from streamer.http import certificates

Address = IPv4Address | IPv6Address

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        inner = IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address.sixtofour
        return is_public(inner) if inner else address in _GLOBAL_UNICAST and address.is_global
    return address.is_global and not address.is_multicast


async def look_up(host: str) -> list[Address]:
    found = await trio.socket.getaddrinfo(host, None, type=trio.socket.SOCK_STREAM)
    return list(dict.fromkeys(ip_address(each[4][0]) for each in found))


class Guard(httpx.AsyncBaseTransport):
    """Connects to public addresses, and to those of the host that the user named until a public one has been asked."""

    def __init__(
        self,
        named: str,
        look_up: Callable[[str], Awaitable[list[Address]]] = look_up,
        is_public: Callable[[Address], bool] = is_public,
    ) -> None:
        self._named, self._look_up, self._is_public = named, look_up, is_public
        self._addresses: dict[str, list[Address]] = {}
        self._went_public = False
        # A pool tells connections apart by address, but a certificate vouches for one name. So each name has a pool.
        context = certificates()
        self._pools = defaultdict[str, httpx.AsyncHTTPTransport](lambda: httpx.AsyncHTTPTransport(verify=context))

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        host = request.url.raw_host.decode()
        *earlier, last = await self._allowed(host)
        for address in earlier:
            try:
                return await self._send(request, host, address)
            except (httpx.ConnectError, httpx.ConnectTimeout):
                self._addresses[host].remove(address)
        return await self._send(request, host, last)

    async def aclose(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()

    async def _allowed(self, host: str) -> list[Address]:
        if host not in self._addresses:
            try:
                self._addresses[host] = await self._look_up(host)
            except (OSError, UnicodeError) as error:
                raise httpx.ConnectError(f"cannot find the host {host}") from error
        addresses = self._addresses[host]
        if public := [address for address in addresses if self._is_public(address)]:
            self._went_public = True
            return public
        named = () if self._went_public else self._addresses.get(self._named, ())
        if own := [address for address in addresses if address in named]:
            return own
        raise httpx.ConnectError(
            f"refused to go to {host}, a private address; if it is yours, give that address yourself"
        )

    async def _send(self, request: httpx.Request, host: str, address: Address) -> httpx.Response:
        pinned = httpx.Request(
            request.method,
            request.url.copy_with(host=str(address)),
            headers=request.headers,
            extensions={**request.extensions, "sni_hostname": host},
        )
        return await self._pools[host].handle_async_request(pinned)
