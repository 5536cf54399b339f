"""A loopback port that passes connections on to another, until a test cuts it."""

import asyncio
import threading
from contextlib import suppress

from harness.server import free_port


class Relay:
    """While it is cut, bytes wait and nobody is told, as when a network drops packets."""

    def __init__(self, target_port: int, port: int | None = None, host: str = "127.0.0.1") -> None:
        self._host = host
        self.port = port or free_port()
        self._target_port = target_port
        self._listens = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()))
        self._thread.start()
        assert self._listens.wait(60)

    def cut(self) -> None:
        self._loop.call_soon_threadsafe(self._is_whole.clear)

    def mend(self) -> None:
        self._loop.call_soon_threadsafe(self._is_whole.set)

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._is_closed.set)
        self._thread.join()

    async def _serve(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._is_whole, self._is_closed = asyncio.Event(), asyncio.Event()
        self._is_whole.set()
        server = await asyncio.start_server(self._connect, self._host, self.port)
        self._listens.set()
        await self._is_closed.wait()
        server.close()

    async def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.CancelledError):
            await self._is_whole.wait()
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target_port)
            await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer))
        writer.close()

    async def _copy(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(OSError):
                while data := await reader.read(1 << 16):
                    await self._is_whole.wait()
                    writer.write(data)
                    await writer.drain()
            await self._is_whole.wait()
        finally:
            writer.close()
