"""Files that are made for one request."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from streamer.web.backend import backend_of

_CHUNK = 2**18


async def download(request: Request, name: str, suffix: str, write: Callable[[Path], object]) -> Response:
    """It is written first, so that a slow download holds no transaction open."""
    scratch = TemporaryDirectory(prefix="streamer-")
    try:
        await backend_of(request).run(write, path := Path(scratch.name, f"file.{suffix}"))
    except BaseException:
        scratch.cleanup()
        raise

    def chunks() -> Iterator[bytes]:
        with scratch, path.open("rb") as file:
            yield from iter(lambda: file.read(_CHUNK), b"")

    harmless = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")
    headers = {"Content-Disposition": f'attachment; filename="{harmless}.{suffix}"'}
    return StreamingResponse(chunks(), headers=headers, media_type="application/octet-stream")
