"""Running samples on a board, and comparing every answer with Python's."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgetrain.errors import EdgetrainError
from edgetrain.memory.chip import for_chip
from edgetrain.model.file import model_hash
from edgetrain.model.model import Model
from firmware_gen.board import Board, Native, Qemu
from firmware_gen.emulator import emulated
from firmware_gen.families import family_of
from firmware_gen.link import connected
from firmware_gen.project import built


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
    stack_bytes: int

    def as_json(self) -> dict[str, int | None]:
        counts = {"samples": self.samples, "mismatches": len(self.mismatches)}
        return {**counts, **self.cost.as_json(), "stack_bytes": self.stack_bytes}

    def require_agreement(self) -> None:
        if self.mismatches:
            raise EdgetrainError(
                f"the board differs from Python on {len(self.mismatches):,} samples, first on "
                f"number {self.mismatches[0] + 1}; check the cable and the board's compiler flags"
            )


def _clock(board: Board, is_emulated: bool) -> tuple[str, float]:
    """The unit of cost, and the ticks in one."""
    if isinstance(board.emulator, Qemu) and is_emulated:
        return "instructions", board.emulator.ticks_per_instruction
    return "nanoseconds" if isinstance(board.emulator, Native) else "cycles", 1


def _compare(
    model: Model, chunks: Iterable[np.ndarray], board: Board, port: str, is_emulated: bool
) -> Verification:
    exported, family = for_chip(model)[0], family_of(model)
    with connected(port, is_emulated) as link:
        if link.model_hash != model_hash(model):
            raise EdgetrainError(
                f"the board on {port} holds model {link.model_hash}, not {model_hash(model)}; "
                "run 'edgetrain flash' first"
            )
        agreed = [same for chunk in chunks for same in family.agreement(link, exported, chunk)]
        unit, ticks = _clock(board, is_emulated)
        ticks *= max(1, len(agreed))
        cost = Cost(unit, round(link.network_ticks / ticks), round(link.conversion_ticks / ticks))
        mismatches = [n for n, same in enumerate(agreed) if not same]
        return Verification(len(agreed), mismatches, cost, link.stack_peak())


def verify_built(
    model: Model, chunks: Iterable[np.ndarray], board: Board, firmware: Path
) -> Verification:
    """In the board's emulator, with the firmware in a built project's folder."""
    with emulated(board, firmware) as emulation:
        return _compare(model, chunks, board, emulation.port, is_emulated=True)


def verify(
    model: Model, chunks: Iterable[np.ndarray], board: Board, port: str | None = None
) -> Verification:
    """On the flashed board at `port`, or else in the board's emulator."""
    if port is not None:
        # A pseudo-terminal is what `edgetrain emulate` offers.
        return _compare(model, chunks, board, port, is_emulated=port.startswith("/dev/pts/"))
    with built(model, board) as firmware:
        return verify_built(model, chunks, board, firmware)
