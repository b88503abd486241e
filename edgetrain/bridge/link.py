"""Requests and answers of any length, each carried out once, over a line that loses bytes.

firmware_gen/app/link.c is the other end.
"""

import logging
from contextlib import suppress
from math import inf
from time import monotonic, sleep

from edgetrain.bridge.frames import MOST_PAYLOAD, VERSION, Frame, Noise, Splitter, encode
from edgetrain.bridge.port import (
    TIMEOUT,
    BridgeError,
    DisconnectedError,
    Port,
    wrong_baud,
    wrong_version,
)
from edgetrain.text import printable

HELLO, CONTINUE = b"H", b"+"
READING, WRITING, FINISHED, REFUSED, BROKEN, STRANGER = b"<", b">", b".", b"!", b"?", b"^"
GREETING = Frame(HELLO, 0)

_ANSWERS = (READING, WRITING, FINISHED, REFUSED, STRANGER)
# Opening its port restarts a Mega in its bootloader, which then stays until it has heard nothing
# for 5 s or more (stk500boot.c in the Arduino AVR core). This is STK500v2's CMD_LEAVE_PROGMODE_ISP.
_LEAVE_BOOTLOADER = bytes.fromhex("1b 01 00 03 0e 11 01 01 06")
_SHORTEST_WAIT = 0.05
_LONGEST_WAIT = 2.0  # a bootloader may stay for as long as bytes come more often than this
_COMPLAINT_BYTES = 10
_EXPLAIN_AFTER = 1.0  # seconds

_log = logging.getLogger(__name__)


class RestartedError(BridgeError):
    """The board has forgotten the request, and wants a greeting."""


class RefusedError(BridgeError):
    """The firmware knows no such request."""


class Link:
    def __init__(self, port: Port, timeout: float = TIMEOUT) -> None:
        self.port, self.timeout = port, timeout
        self.piece_bytes = MOST_PAYLOAD
        self.resent = 0  # frames
        self.reconnect = 0.0  # seconds to wait for a port that has gone
        self._splitter = Splitter()
        self._sequence = GREETING.sequence
        self._slowest = 0.0  # of the recent answers, in seconds
        self._has_answered = False

    def greet(self) -> bytes:
        self._sequence = GREETING.sequence
        answer = self._exchange(GREETING)
        self._has_answered, self._slowest = True, 0.0
        return answer.payload[1:]

    def follow(self, lost: DisconnectedError) -> None:
        """Waits for a board that has vanished to return; on USB, under whatever name."""
        if self.reconnect:
            _log.warning("lost the connection to %s; waiting for it to return", self.port.name)
        deadline = monotonic() + max(self.reconnect, self.timeout * self.port.is_usb)
        while monotonic() < deadline:
            with suppress(BridgeError):  # a device appears before its permissions do
                self.port.reopen()
                self._splitter, self._has_answered = Splitter(), False
                return
            sleep(_SHORTEST_WAIT)
        raise lost

    def request(self, kind: bytes, body: bytes = b"") -> bytes:
        answer, sent, state = bytearray(), 0, READING
        while state != FINISHED:
            piece = body[sent : sent + self.piece_bytes] if state == READING else b""
            if kind == CONTINUE and state == READING and not piece:
                raise BridgeError(
                    f"the board on {self.port.name} wants more than was sent; flash it again"
                )
            self._sequence = self._sequence % 255 + 1  # 0 is the greeting's
            state, _, payload, _ = self._exchange(Frame(kind, self._sequence, piece))
            if state == STRANGER:
                raise RestartedError(
                    f"the board on {self.port.name} keeps restarting; check its power supply"
                )
            if state == REFUSED or not payload:
                raise RefusedError(
                    f"the firmware on {self.port.name} does not know this request; flash it again, "
                    "with a --trainable model if it is to learn"
                )
            kind, sent = CONTINUE, sent + payload[0]
            answer += payload[1:]
        return bytes(answer)

    def _exchange(self, frame: Frame) -> Frame:
        """Sends a frame until its answer comes."""
        wire, noise, last_text = encode(frame), 0, ""
        # A board hears nothing while it speaks, so after damage let both directions fall quiet.
        quiet = self.port.seconds_for(len(wire) + _COMPLAINT_BYTES)
        wait = max(_SHORTEST_WAIT, 2 * self._slowest, 2 * quiet)
        self.port.write(wire)
        asked = monotonic()
        deadline, resend_at = asked + self.timeout, asked + wait
        explain_at = inf if self._has_answered else asked + _EXPLAIN_AFTER
        while True:
            now, data = monotonic(), self.port.read()
            answer = None
            for piece in self._splitter.feed(data):
                if isinstance(piece, str):
                    last_text = piece
                    if self._has_answered:
                        _log.info("board: %s", printable(piece))
                elif not isinstance(piece, Frame) or piece.kind == BROKEN:
                    noise += piece.size if isinstance(piece, Noise) else 1
                    asked = resend_at = monotonic() + quiet
                elif piece.kind in _ANSWERS and piece.sequence == frame.sequence:
                    answer = piece
                elif piece.kind.islower():
                    last_text = "reports for 'edgetrain monitor'"
                if isinstance(piece, Frame) and piece.version != VERSION:
                    raise wrong_version(self.port, piece.version)
            if answer:
                self._slowest = max(monotonic() - asked, 0.9 * self._slowest)
                return answer
            if now > deadline:
                raise self._no_answer(noise, last_text)
            if now > resend_at:
                # Only after a silence: running firmware would miss the frame while it complained.
                may_be_booting = frame == GREETING and resend_at != asked
                self.port.write(_LEAVE_BOOTLOADER + wire if may_be_booting else wire)
                self.resent += 1
                wait = min(2 * wait, _LONGEST_WAIT) if resend_at != asked else wait
                resend_at = monotonic() + wait
            if now > explain_at:
                _log.info("Waiting, since many boards restart when their port is opened.")
                explain_at = inf

    def _no_answer(self, noise: int, last_text: str) -> BridgeError:
        name, rest = self.port.name, self._splitter.unfinished
        noise += rest.size if isinstance(rest, Noise) else 0
        if self._has_answered:
            cause = "gets only damaged frames through" if noise else "stopped answering"
            return BridgeError(f"the board on {name} {cause}; check the cable, and reset it")
        if noise > 4 * len(last_text):
            return wrong_baud(self.port)
        heard = f"it sends {last_text[:40]!r}" if last_text else "it is silent"
        return BridgeError(
            f"no edgetrain firmware answers on {name}: {heard}; check the port, "
            "and run 'edgetrain flash' first"
        )
