"""Pseudo-terminals that misbehave as cables and boards do."""

import os
import select
import threading
import time
import tty
from contextlib import ExitStack, contextmanager, suppress
from fcntl import ioctl
from pathlib import Path
from random import Random
from termios import TIOCPKT, TIOCPKT_FLUSHREAD

from firmware_gen.emulator import emulated

PATIENCE = 120  # seconds; only a test that fails waits this long


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Cable:
    """The board's end of a port, which has the name `link` for as long as it is plugged in."""

    def __init__(self, link):
        self.link, self.is_wanted = Path(link), True
        self.plug()

    def plug(self):
        self._board, self._user = os.openpty()
        tty.setraw(self._user)
        os.set_blocking(self._board, False)
        ioctl(self._board, TIOCPKT, b"\1\0\0\0")  # to see the flush with which a port is opened
        self.link.symlink_to(os.ttyname(self._user))

    def unplug(self):
        if self.link.is_symlink():
            self.link.unlink()
            os.close(self._board)
            os.close(self._user)

    def fileno(self):
        return self._board

    def _packet(self):
        while not select.select([self], [], [], 0.01)[0]:
            if not self.is_wanted:
                raise BrokenPipeError
        return os.read(self._board, 4096)

    def wait_for_open(self):
        while not self._packet()[0] & TIOCPKT_FLUSHREAD:
            pass

    def read(self):
        return self._packet()[1:]

    def write(self, data):
        while data:
            if not self.is_wanted:
                raise BrokenPipeError
            if select.select([], [self], [], 0.01)[1]:
                data = data[os.write(self._board, data) :]

    def write_or_lose(self, data):
        """As a UART does, which cannot wait for the reader. Returns how many bytes were lost."""
        try:
            return len(data) - os.write(self._board, data)
        except BlockingIOError:
            return len(data)


@contextmanager
def scripted(link, script):
    """Yields a port whose board runs `script(cable)` once it is opened."""
    cable = Cable(link)

    def play():
        with suppress(BrokenPipeError):
            cable.wait_for_open()
            script(cable)

    (thread := threading.Thread(target=play)).start()
    try:
        yield str(link)
    finally:
        cable.is_wanted = False
        thread.join()
        cable.unplug()


def printing(link, text):
    """The newline ends whatever line the board was in."""
    return scripted(link, lambda cable: cable.write(b"\n" + text))


class BadLine:
    """A script that drops, flips or inserts a `share` of the bytes to and from an emulated board.

    It resets the board on reaching each count of bytes from the host in `resets`.
    """

    def __init__(self, board, firmware, share=0.0, resets=()):
        self._board, self._firmware, self._share = board, firmware, share
        self.resets, self._random = list(resets), Random(0)
        self.bytes_sent = self.faults = 0

    def _damaged(self, data):
        result, random = bytearray(), self._random
        for byte in data:
            if random.random() < self._share:
                flipped, extra = byte ^ 1 << random.randrange(8), random.randrange(256)
                result.extend(random.choice([[], [flipped], [byte, extra]]))
                self.faults += 1
            else:
                result.append(byte)
        return bytes(result)

    def __call__(self, cable):
        while cable.is_wanted:
            with ExitStack() as stack:
                port = stack.enter_context(emulated(self._board, self._firmware)).port
                uart = os.open(port, os.O_RDWR | os.O_NOCTTY)
                stack.callback(os.close, uart)
                self._relay(cable, uart)

    def _relay(self, cable, uart):
        while cable.is_wanted:
            ready = select.select([cable, uart], [], [], 0.01)[0]
            if cable in ready:
                self.bytes_sent += len(data := cable.read())
                os.write(uart, self._damaged(data))
            if uart in ready:
                answer = os.read(uart, 4096)
                if self.resets and self.bytes_sent >= self.resets[0]:
                    del self.resets[0]
                    cable.write(answer[: len(answer) // 2])
                    return
                cable.write(self._damaged(answer))
