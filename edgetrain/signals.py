"""A shutdown or a dropped connection stops a command as Ctrl-C does."""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

if sys.platform == "win32":
    _FROM_THE_SYSTEM = (signal.SIGTERM, signal.SIGBREAK)
else:
    _FROM_THE_SYSTEM = (signal.SIGTERM, signal.SIGHUP)
_SECONDS_TO_SAVE = 10
_received: list[tuple[int, float]] = []  # each signal that was obeyed, and when


def _stop(number: int, _frame: object) -> None:
    # A shutdown sends both, and the second must not cut the saving short.
    if not _received or time.monotonic() > _received[-1][1] + _SECONDS_TO_SAVE:
        _received.append((number, time.monotonic()))
        raise KeyboardInterrupt


def interrupt_on_shutdown() -> None:
    for number in _FROM_THE_SYSTEM:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)


def interrupted_exit_code() -> int:
    return 128 + (_received[0][0] if _received else signal.SIGINT)


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Holds them back until the block ends, when the state is whole again."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, *_FROM_THE_SYSTEM) if is_main else ()
    handlers = {int(n): handler for n in numbers if callable(handler := signal.getsignal(n))}
    held: list[Any] = []
    for number in handlers:
        signal.signal(number, lambda *arguments: held.append(arguments))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if held:
        handlers[held[0][0]](*held[0])
