"""A board that runs the serial firmware. firmware_gen/app/main.c is the other end."""

import logging
import struct
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from time import monotonic

import numpy as np
from numpy.typing import ArrayLike

from edgetrain.bridge.frames import MOST_PAYLOAD
from edgetrain.bridge.link import Link, RestartedError
from edgetrain.bridge.messages import GREETING_ANSWER, Identity, Prediction
from edgetrain.bridge.port import BAUD, TIMEOUT, BridgeError, Port
from edgetrain.errors import DataError
from edgetrain.model.file import model_hash
from edgetrain.model.model import Model

_PREDICT, _STACK_PEAK = b"P", b"S"
_RESULT = struct.Struct("<hII")
_MOST_RESTARTS = 3  # during one request

_log = logging.getLogger(__name__)


def _require_hash(port: str, found: str, wanted: str) -> None:
    if found != wanted:
        raise BridgeError(
            f"the board on {port} holds model {found}, not {wanted}; run 'edgetrain flash' first"
        )


def require_model(port: str, identity: Identity, model: Model) -> None:
    """Fails unless the board was flashed with this model."""
    _require_hash(port, identity.model_hash, model_hash(model))


class Device:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.restarts = 0
        # Totals over the samples so far. Ticks are the board's; seconds include the line.
        self.samples = self.network_ticks = self.conversion_ticks = 0
        self.seconds = 0.0
        self.identity = self._greet()

    def _unpack(self, layout: struct.Struct, answer: bytes, at: int = 0) -> tuple:
        if not 0 <= at <= len(answer) - layout.size:
            raise BridgeError(f"the board on {self.link.port.name} answers oddly; flash it again")
        return layout.unpack_from(answer, at)

    def _greet(self) -> Identity:
        answer = self.link.greet()
        number, self.inputs, self.outputs, piece_bytes = self._unpack(GREETING_ANSWER, answer)
        self.link.piece_bytes = min(piece_bytes, MOST_PAYLOAD)
        return Identity(answer[GREETING_ANSWER.size :].decode(errors="replace"), f"{number:08x}")

    def _request(self, kind: bytes, body: bytes = b"") -> bytes:
        """Asks again if the board restarts."""
        for _ in range(_MOST_RESTARTS):
            try:
                return self.link.request(kind, body)
            except RestartedError:
                self.restarts += 1
                _log.warning("the board on %s restarted", self.link.port.name)
                found = self._greet().model_hash
                _require_hash(self.link.port.name, found, self.identity.model_hash)
        return self.link.request(kind, body)

    def _sample(self, sample: ArrayLike) -> bytes:
        values = np.asarray(sample, "<f4").ravel()
        if len(values) != self.inputs:
            raise DataError(f"the board takes {self.inputs} values, not {len(values)}")
        if np.array_equal(values, np.clip(np.rint(values), 0, 255)):
            return b"\1" + values.astype(np.uint8).tobytes()
        return b"\4" + values.tobytes()

    def _count(self, answer: bytes, at: int, started: float) -> int:
        """Adds a sample to the totals, and returns its result."""
        result, network, conversion = self._unpack(_RESULT, answer, at)
        self.samples += 1
        self.network_ticks += network
        self.conversion_ticks += conversion
        self.seconds += monotonic() - started
        return result

    def predict(self, sample: ArrayLike) -> Prediction:
        """`sample` is in the data's own units: a row, a window or a picture."""
        started = monotonic()
        answer = self._request(_PREDICT, self._sample(sample))
        end = min(4 * self.outputs, len(answer) - _RESULT.size)  # a picture that fails is cut short
        result = self._count(answer, end, started)
        outputs = np.frombuffer(answer, "<f4", end // 4)
        return Prediction(result, outputs, answer[end + _RESULT.size :].decode(errors="replace"))

    def stream(self, samples: Iterable[ArrayLike]) -> Iterator[Prediction]:
        return map(self.predict, samples)

    def stack_peak(self) -> int:
        """The most bytes of stack in use since the board started."""
        return self._unpack(struct.Struct("<I"), self._request(_STACK_PEAK))[0]


@contextmanager
def connect(
    port: str, model: Model | None = None, baud: int = BAUD, timeout: float = TIMEOUT
) -> Iterator[Device]:
    """`port` is a device or a pyserial URL. With a `model`, the board must hold that one.

    `timeout` is the most seconds that the board may take to answer one frame.
    """
    with closing(Port(port, baud)) as opened:
        device = Device(Link(opened, timeout))
        if model:
            require_model(port, device.identity, model)
        yield device
