"""The encoder's neural network on onnxruntime, in this process or in one of its own."""

import os
import signal
import subprocess
import sys
import weakref
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from threading import Thread

import msgspec
import numpy as np

from streamer.errors import EncoderError
from streamer.model.odds import Array
from streamer.model.semantic.vectors import WIDTH, Passage

_START, _END = 101, 102
_REMEMBERED = 4096


class Network:
    def __init__(self, model: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # a post on each core is faster than a post shared between them
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self._sums_of = lru_cache(_REMEMBERED)(self._uncached)

    def sums(self, passages: Sequence[Passage]) -> Array:
        """For each passage, the sum of its tokens' vectors, and of those at its name."""
        # One at a time: the 8-bit model scales each batch as a whole, so a post's vector would depend on the others.
        return np.array(list(map(self._sums_of, passages)))

    def run(self, rows: Sequence[Sequence[int]]) -> Array:
        ids = np.array([(_START, *row, _END) for row in rows], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        hidden: Array = self._session.run(None, inputs)[0]
        return hidden

    def _uncached(self, passage: Passage) -> Array:
        hidden = self.run([(*passage.before, *passage.name, *passage.after)])[0]
        at_name = hidden[1 + len(passage.before) :][: len(passage.name)]
        return np.stack([hidden.sum(0), at_name.sum(0)])


class NetworkApart:
    """Threads need the interpreter's lock back after every post, which stalls both them and the busy models.

    The process has a thread and a connection for each core. It ends when this one does, however that happens.
    """

    def __init__(self, model: Path) -> None:
        ours, theirs = zip(*(Pipe() for _ in range(os.cpu_count() or 1)), strict=True)
        handles = [each.fileno() for each in theirs]
        command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()", str(model), *map(str, handles)]
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, pass_fds=handles, process_group=0
        )
        weakref.finalize(self, _stop, process)
        self._idle = SimpleQueue[Connection]()
        for our, their in zip(ours, theirs, strict=True):
            their.close()
            self._idle.put(our)

    def sums(self, passages: Sequence[Passage]) -> Array:
        connection = self._idle.get()
        try:
            connection.send_bytes(msgspec.msgpack.encode(passages))
            return np.frombuffer(connection.recv_bytes(), np.float32).reshape(-1, 2, WIDTH)
        except (EOFError, OSError) as error:
            raise EncoderError("the encoder's process has ended, perhaps for lack of memory; run this again") from error
        finally:
            self._idle.put(connection)


def serve() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a supervisor signals both, and the parent drains first
    network = Network(Path(sys.argv[1]))

    def answer(connection: Connection) -> None:
        with connection, suppress(EOFError, OSError):
            while True:
                passages = msgspec.msgpack.decode(connection.recv_bytes(), type=list[Passage])
                connection.send_bytes(network.sums(passages).tobytes())

    threads = [Thread(target=answer, args=[Connection(int(handle))]) for handle in sys.argv[2:]]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
