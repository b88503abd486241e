"""Following a USB board, which vanishes when it restarts and may come back under another name."""

import os
import time
from collections.abc import Collection
from typing import Any

_STEADY = 1.0  # seconds that a port must stay, since a bootloader's own shows for a moment
_POLL = 0.1


def comports() -> list[Any]:
    """pyserial's descriptions. Where it cannot list ports, as under Wine, they still open."""
    try:
        from serial.tools import list_ports
    except (ImportError, AttributeError):
        return []
    return list_ports.comports()


def usb_ports() -> list[Any]:
    return [port for port in comports() if port.vid]


def described(name: str) -> Any | None:
    """The USB port of that name, or that a link of that name leads to."""
    if "://" in name:
        return None
    names = (name.lower(), os.path.realpath(name).lower())
    return next((port for port in usb_ports() if port.device.lower() in names), None)


def present_name(known: Any) -> str | None:
    """Where the same board is now: by its serial number and its socket, or else by either.

    A bootloader may have another number, and cheap adapters all have the same.
    """
    ports = usb_ports()
    by_number = {p.device for p in ports if p.serial_number == (known.serial_number or object())}
    by_socket = {p.device for p in ports if p.location == (known.location or object())}
    found = by_number & by_socket or by_socket or by_number
    return found.pop() if len(found) == 1 else None


def wait_for_return(known: Any | None, others: Collection[str], seconds: float) -> str | None:
    """The port of a board that has just been flashed: the `known` one's, or else a new one."""
    started = since = time.monotonic()
    last = None
    while (now := time.monotonic()) < started + seconds:
        new = [port.device for port in usb_ports() if port.device not in others]
        name = (known and present_name(known)) or (new[0] if len(new) == 1 else None)
        if name != last:
            last, since = name, now
        elif name and now - since >= _STEADY:
            return name
        time.sleep(_POLL)
    return None
