"""Network namespaces of the test's own, with no way out. Making them takes root."""

import ctypes
import os
import socket
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_CLONE_NEWNET = 0x40000000
_OWN = "/proc/thread-self/ns/net"
_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


class Network:
    """The calling thread's namespace, or a new one. A new one ends with its last user."""

    def __init__(self, is_new: bool = True) -> None:
        self._file = os.open(_OWN, os.O_RDONLY)
        if is_new:
            with self.entered():
                _check(_libc.unshare(_CLONE_NEWNET))
                os.close(self._file)
                self._file = os.open(_OWN, os.O_RDONLY)
            self.ip("link set lo up")
        self.path = f"/proc/{os.getpid()}/fd/{self._file}"

    def close(self) -> None:
        os.close(self._file)

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Sockets and processes that this thread makes meanwhile belong to the namespace."""
        with open(_OWN) as before:
            _check(_libc.setns(self._file, _CLONE_NEWNET))
            try:
                yield
            finally:
                _check(_libc.setns(before.fileno(), _CLONE_NEWNET))

    def ip(self, *commands: str) -> None:
        with self.entered():
            subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


class Forward:
    """A loopback port of `near` that leads to one of `far`."""

    def __init__(self, near: Network, far: Network, far_port: int) -> None:
        with near.entered():
            self._server = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._server.getsockname()[1]
        self._far = far
        self._far_port = far_port
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def close(self) -> None:
        self._server.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._server.close()

    def _serve(self) -> None:
        with self._far.entered(), suppress(OSError):
            while True:
                near = self._server.accept()[0]
                threading.Thread(target=self._join, args=[near], daemon=True).start()

    def _join(self, near: socket.socket) -> None:
        def copy(source: socket.socket, sink: socket.socket) -> None:
            with suppress(OSError):
                while data := source.recv(1 << 16):
                    sink.sendall(data)
            with suppress(OSError):
                sink.shutdown(socket.SHUT_WR)

        with (
            near,
            suppress(OSError),
            socket.create_connection(("127.0.0.1", self._far_port)) as far,
        ):
            back = threading.Thread(target=copy, args=[far, near], daemon=True)
            back.start()
            copy(near, far)
            back.join()
