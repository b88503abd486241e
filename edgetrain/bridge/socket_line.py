"""A socket:// port. pyserial's reads one byte at a time, and on Unix needs the terminal modules."""

import select
import socket
from urllib.parse import urlsplit

_CONNECT_SECONDS = 5
_MOST_BYTES = 4096


class SocketLine:
    """As much of a `serial.Serial` as `Port` uses."""

    def __init__(self, url: str, read_seconds: float, write_seconds: float) -> None:
        parts, self._read_seconds = urlsplit(url), read_seconds
        if not parts.hostname or parts.port is None:
            raise ValueError("it is not socket://HOST:PORT")
        self._socket = socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.settimeout(write_seconds)

    def _is_readable(self, seconds: float) -> bool:
        return bool(select.select([self._socket], [], [], seconds)[0])

    @property
    def in_waiting(self) -> int:
        return len(self._socket.recv(_MOST_BYTES, socket.MSG_PEEK)) if self._is_readable(0) else 0

    def read(self, size: int) -> bytes:
        if not self._is_readable(self._read_seconds):
            return b""
        if data := self._socket.recv(size):
            return data
        raise ConnectionResetError

    def write(self, data: bytes) -> None:
        self._socket.sendall(data)

    def close(self) -> None:
        self._socket.close()
