"""The part of `firmware_gen` that is public, through `edgetrain`."""

from firmware_gen.board import board_names, load_board
from firmware_gen.devices import connect, device_for
from firmware_gen.export import export_arduino, export_c
from firmware_gen.flasher import flash
from firmware_gen.footprint import footprint
from firmware_gen.project import build_project
from firmware_gen.teaching import pull, push
from firmware_gen.verify import verify

__all__ = [
    "board_names",
    "build_project",
    "connect",
    "device_for",
    "export_arduino",
    "export_c",
    "flash",
    "footprint",
    "load_board",
    "pull",
    "push",
    "verify",
]
