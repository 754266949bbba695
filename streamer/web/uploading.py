"""Uploads in a daemon: one thing at a time happens to each, and its filtering is a job."""

import math
import shutil
from collections import defaultdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import trio
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException

from streamer.errors import InputError
from streamer.service import uploads
from streamer.store.uploads import Upload
from streamer.web.backend import Backend


class Uploading:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._run, self._service = backend, backend.run, backend.service
        self._stopping, self.locks = set[str](), defaultdict[str, trio.Lock](trio.Lock)
        self._receiving = trio.Lock()
        backend.store.uploads.recover()

    async def get(self, id_: str) -> Upload:
        was_running = id_ in (running := self._backend.jobs.running)
        if not (upload := await self._run(self._backend.store.uploads.get, id_)):
            raise HTTPException(404, "there is no such upload; it may have been removed")
        if upload.state == "running" and not (was_running or id_ in running):  # its end could not be stored
            upload.state = "stopped"
        return upload

    async def receive(self, form: FormData) -> Upload:
        if not isinstance(sent := form.get("file"), UploadFile) or not sent.filename:
            raise InputError("choose a file of posts, and send it as the form's `file`")

        def keep(name: str) -> Upload:
            with TemporaryDirectory(prefix="streamer-") as scratch:
                with (path := Path(scratch, "upload")).open("wb") as file:
                    shutil.copyfileobj(sent.file, file)
                return uploads.receive(self._service, path, name)

        async with self._receiving:
            return await self._run(keep, sent.filename[-200:])

    async def start(self, id_: str, choice: tuple[str, dict[str, str]] | None) -> None:
        """With a company and columns, or else with those that it had. One that is running goes on as it is."""
        async with self.locks[id_]:
            upload, jobs = await self.get(id_), self._backend.jobs

            async def end(error: str | None) -> None:
                upload.state = "failed" if error else "done" if upload.progress == 1 else "stopped"
                upload.error = error
                await self._run(self._backend.store.uploads.save, upload)

            if id_ not in jobs.running:
                jobs.check_room()
                await self._run(uploads.choose, self._service, upload, *choice or (upload.company, upload.columns))
                self._stopping.discard(id_)
                jobs.start(
                    id_, partial(self._run, uploads.run, self._service, upload, lambda: id_ in self._stopping), end
                )
        await jobs.wait(id_)

    async def stop(self, id_: str) -> None:
        self._stopping.add((await self.get(id_)).id)
        await self._backend.jobs.wait(id_, math.inf)

    async def remove(self, id_: str, *, with_labels: bool) -> None:
        async with self.locks[id_]:
            await self.stop(id_)
            await self._run(uploads.remove, self._service, await self.get(id_), with_labels=with_labels)
