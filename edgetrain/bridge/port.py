"""A serial port whose every failure is a sentence."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from edgetrain.bridge import usb
from edgetrain.bridge.socket_line import SocketLine
from edgetrain.bridge.usb import comports as comports
from edgetrain.errors import EdgetrainError

BAUD = 115_200
TIMEOUT = 8.0  # seconds for a board to speak; outlasts a bootloader
RECONNECT = 60.0  # seconds for a cable to be plugged in again
READ_SECONDS = 0.005  # the longest that one read waits
_WRITE_SECONDS = 10
_READ_BYTES = 4096

try:
    import termios

    _FAILURES: tuple[type[Exception], ...] = (OSError, termios.error)
except ImportError:
    _FAILURES = (OSError,)  # pyserial's own are OSErrors
_OPENING_FAILURES: tuple[type[Exception], ...] = (
    *_FAILURES,
    ValueError,
    OverflowError,
    ImportError,
)

# On Windows pyserial keeps only the text of the cause, and a port in use denies access.
_WINDOWS_CAUSES = {"FileNotFoundError": errno.ENOENT, "PermissionError": errno.EBUSY}


class BridgeError(EdgetrainError):
    """A port or a board that does not do what was asked."""


class DisconnectedError(BridgeError):
    """A port that was open has gone."""


def _why_not_open(name: str, error: Exception) -> str:
    code = getattr(error, "errno", None)
    if not code and (cause := re.search(r"(\w+Error)\(", str(error))):
        code = _WINDOWS_CAUSES.get(cause[1])
    if isinstance(error, ImportError):
        return f"{name} needs the module {error.name}, which this Python lacks; use socket://"
    if code == errno.ENOENT:
        if ports := ", ".join(sorted(port.device for port in comports())):
            return f"there is no port {name}; choose from {ports}"
        return f"there is no port {name}, nor any other; plug the board in with a data cable"
    if code in (errno.EACCES, errno.EPERM) and "://" not in name:
        return (
            f"no permission to open {name}; join the dialout group with "
            "'sudo usermod -aG dialout $USER', and log in again"
        )
    if code in (errno.EBUSY, errno.EAGAIN):
        return f"{name} is busy; close the serial monitor or other program that has it open"
    return f"cannot open {name} as a serial port: {error}; check --port and --baud"


def _line(name: str, baud: int) -> Any:
    if name.startswith("socket://") and "?" not in name:
        return SocketLine(name, READ_SECONDS, _WRITE_SECONDS)
    import serial

    to_write = None if "://" in name else _WRITE_SECONDS  # rfc2217:// refuses any limit
    return serial.serial_for_url(
        name, baud, timeout=READ_SECONDS, write_timeout=to_write, exclusive=True
    )


class Port:
    def __init__(self, name: str, baud: int = BAUD) -> None:
        """`name` is a device or a pyserial URL."""
        self.baud = baud
        self._open(name)
        self._usb = usb.described(name)

    @property
    def is_usb(self) -> bool:
        return self._usb is not None

    def reopen(self) -> None:
        """The same board, which on USB may have come back under another name."""
        self.close()
        self._open((self._usb and usb.present_name(self._usb)) or self.name)

    def _open(self, name: str) -> None:
        try:
            self._serial = _line(name, self.baud)
        except _OPENING_FAILURES as error:
            raise BridgeError(_why_not_open(name, error)) from error
        self.name = name

    def close(self) -> None:
        self._serial.close()

    def seconds_for(self, size: int) -> float:
        """On the wire, with a start and a stop bit to each byte."""
        return 10 * size / self.baud

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            raise DisconnectedError(
                f"lost the connection to {self.name}; check the cable, "
                "and that no other program reads the port"
            ) from error

    def read(self) -> bytes:
        """What has arrived. Asking for no more than that loses nothing if the cable is pulled."""
        with self._connected():
            data = bytearray(self._serial.read(self._serial.in_waiting or 1))
        with suppress(*_FAILURES):  # the next read reports it
            while len(data) < _READ_BYTES and (waiting := self._serial.in_waiting):
                data += self._serial.read(waiting)
        return bytes(data)

    def write(self, data: bytes) -> None:
        with self._connected():
            self._serial.write(data)


def wrong_baud(port: Port) -> BridgeError:
    return BridgeError(
        f"what arrives on {port.name} is unreadable at {port.baud} baud; "
        "give --baud the rate that the firmware sets, such as 9600"
    )


def wrong_version(port: Port, version: int) -> BridgeError:
    return BridgeError(
        f"the board on {port.name} speaks version {version} of the protocol; "
        "build its firmware again with this edgetrain"
    )
