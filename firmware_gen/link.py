"""The host's end of the serial firmware in app/main.c. Numbers are little-endian.

Request               Answer
a byte n >= 0x80      "et", n, and the model's hash (uint32)
"S"                   the stack's peak in bytes (uint32)
"F" and float32s,     the family's outputs, then the ticks spent in the network and in
or "B" and uint8s     converting inputs and outputs (two uint32)
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import serial

from edgetrain.errors import EdgetrainError

BAUD = 115_200
_GREETINGS = 40  # a board may lose the first ones while it resets or waits in its bootloader
_GREETING_SECONDS = 0.25
_ANSWER_SECONDS = 60


class Link:
    def __init__(self, port: serial.SerialBase, is_emulated: bool) -> None:
        self._port = port
        # An emulator's UART waits for the chip. A real one could overrun at one byte a value.
        self._may_send_bytes = is_emulated
        self.network_ticks = self.conversion_ticks = 0  # over all predictions so far
        self.model_hash = self._greet()
        port.timeout = _ANSWER_SECONDS

    def _greet(self) -> str:
        self._port.timeout = _GREETING_SECONDS
        for attempt in range(_GREETINGS):
            greeting = bytes([0x80 + attempt])
            # Zeros are ignored, unless they complete a sample that an earlier run broke off.
            self._port.write(bytes(0 if attempt < 8 else 512) + greeting)
            if self._port.read_until(b"et" + greeting).endswith(b"et" + greeting):
                return f"{self.receive('<u4', 1)[0]:08x}"
        raise EdgetrainError(
            f"no edgetrain firmware answers on {self._port.name}; check the port, "
            "and run 'edgetrain flash' first"
        )

    def _silence(self) -> EdgetrainError:
        return EdgetrainError(f"the board on {self._port.name} stopped answering; reset it")

    def receive(self, dtype: str, count: int) -> np.ndarray:
        size = np.dtype(dtype).itemsize * count
        if len(data := self._port.read(size)) < size:
            raise self._silence()
        return np.frombuffer(data, dtype)

    def receive_text(self) -> bytes:
        """Up to and with its NUL."""
        if not (text := self._port.read_until(b"\0")).endswith(b"\0"):
            raise self._silence()
        return text

    def send(self, values: np.ndarray) -> None:
        """More floats of a sample that `predicting` began with no values."""
        self._port.write(values.astype("<f4").tobytes())

    @contextmanager
    def predicting(self, values: np.ndarray | None = None) -> Iterator[None]:
        """Sends a sample; the block receives the outputs."""
        if values is None:
            self._port.write(b"F")
        elif self._may_send_bytes and np.array_equal(values, np.clip(np.rint(values), 0, 255)):
            self._port.write(b"B" + values.astype(np.uint8).tobytes())
        else:
            self._port.write(b"F" + values.astype("<f4").tobytes())
        yield
        network, conversion = self.receive("<u4", 2).tolist()
        self.network_ticks += network
        self.conversion_ticks += conversion

    def stack_peak(self) -> int:
        self._port.write(b"S")
        return int(self.receive("<u4", 1)[0])


@contextmanager
def connected(port: str, is_emulated: bool) -> Iterator[Link]:
    """`port` is a device or a pyserial URL."""
    advice = "check the port and its cable, and that you are in the dialout group"
    try:
        opened = serial.serial_for_url(port, BAUD, write_timeout=_ANSWER_SECONDS)
    except (serial.SerialException, ValueError) as error:
        raise EdgetrainError(f"cannot open {port}: {error}; {advice}") from error
    try:
        with opened:
            yield Link(opened, is_emulated)
    except serial.SerialException as error:
        raise EdgetrainError(f"lost {port}: {error}; {advice}") from error
