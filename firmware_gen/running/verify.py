"""Running samples on a board, and comparing every answer with Python's."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgetrain.bridge.device import Device
from edgetrain.bridge.port import BAUD, TIMEOUT
from edgetrain.errors import EdgetrainError
from edgetrain.layout.chip import for_chip
from edgetrain.learning.teaching import has_learnt_since
from edgetrain.model.model import Model
from firmware_gen.board import Board, Native, Qemu, Renode
from firmware_gen.running.devices import device_for, emulated_device
from firmware_gen.writing.families import family_of


@dataclass(frozen=True)
class Cost:
    """The mean for one prediction."""

    unit: str  # instructions, cycles or nanoseconds
    network: int
    conversion: int  # from the data's units to the first layer's, and from the last layer's back

    def as_json(self) -> dict[str, int | None]:
        counted = {self.unit: self.network, f"conversion_{self.unit}": self.conversion}
        return {"instructions": None, **counted} if self.unit == "nanoseconds" else {**counted}

    def __str__(self) -> str:
        return (
            f"{self.network:,} {self.unit} in the network, "
            f"{self.conversion:,} to convert inputs and outputs"
        )


@dataclass(frozen=True)
class Verification:
    samples: int
    mismatches: list[int]  # the samples' numbers, from 0
    cost: Cost
    stack_bytes: int | None  # a core with a scheduler hides its stack

    def as_json(self) -> dict[str, int | None]:
        counts = {"samples": self.samples, "mismatches": len(self.mismatches)}
        return {**counts, **self.cost.as_json(), "stack_bytes": self.stack_bytes}

    def require_agreement(self) -> None:
        if self.mismatches:
            raise EdgetrainError(
                f"the board differs from Python on {len(self.mismatches):,} samples, first on "
                f"number {self.mismatches[0] + 1}; check the board's compiler flags"
            )


def mean_cost(device: Device, board: Board | None) -> Cost:
    """Over the samples that the device has run. An unknown board counts cycles."""
    emulator, unit, ticks = board and board.emulator, "cycles", 1.0
    port = os.path.realpath(device.link.port.name)  # a pseudo-terminal is what an emulator offers
    if isinstance(emulator, Qemu | Renode) and port.startswith(("/dev/pts/", "/dev/ttys")):
        unit, ticks = "instructions", emulator.ticks_per_instruction
    elif isinstance(emulator, Native):
        unit = "nanoseconds"
    ticks *= max(1, device.samples)
    return Cost(unit, round(device.network_ticks / ticks), round(device.conversion_ticks / ticks))


def _compare(
    model: Model, chunks: Iterable[np.ndarray], board: Board, device: Device
) -> Verification:
    exported, family = for_chip(model)[0], family_of(model)
    agreed = [same for chunk in chunks for same in family.agreement(device, exported, chunk)]
    mismatches = [n for n, same in enumerate(agreed) if not same]
    return Verification(
        len(agreed), mismatches, mean_cost(device, board), device.stack_peak() or None
    )


def verify_built(
    model: Model, chunks: Iterable[np.ndarray], board: Board, firmware: Path
) -> Verification:
    """In the board's emulator, with the firmware in a built project's folder."""
    with emulated_device(model, board, firmware) as device:
        return _compare(model, chunks, board, device)


def verify(
    model: Model,
    chunks: Iterable[np.ndarray],
    board: Board,
    port: str | None = None,
    baud: int = BAUD,
    timeout: float = TIMEOUT,
) -> Verification:
    """On the flashed board at `port`, or else in the board's emulator.

    `chunks` are arrays of samples, one sample to a row.
    """
    with device_for(model, board, port, baud, timeout) as device:
        if has_learnt_since(device, model):
            raise EdgetrainError(
                f"the board on {port} has learnt since it held this model; "
                "verify what 'edgetrain pull' gives, or 'edgetrain push' this one"
            )
        return _compare(model, chunks, board, device)
