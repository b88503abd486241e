"""The steps of `stream`, each with its result as JSON and in words."""

from pathlib import Path
from typing import Any

from edgetrain.bridge.device import Device
from edgetrain.data.dataset import Dataset
from edgetrain.errors import OptionError
from edgetrain.model.file import load_model
from edgetrain.model.model import Model
from edgetrain.model.sparse_spec import SparseSpec
from edgetrain.report.footprint import where
from edgetrain.report.monitor import status_line
from edgetrain.report.sparse import headline
from edgetrain.report.terminal import print_fields, print_json
from firmware_gen.board import Board, board_names, load_board
from firmware_gen.stream import score_on
from firmware_gen.verify import mean_cost

Result = tuple[dict[str, Any], dict[str, str]]


def load_row_model(path: Path) -> Model[SparseSpec]:
    model = load_model(path)
    if not isinstance(model.spec, SparseSpec):
        raise OptionError(f"{path} takes pictures; run it on a board with 'edgetrain verify'")
    return model


def scored(device: Device, rows: Dataset, board: Board | None, port: str | None) -> Result:
    if board is None and device.identity.board in board_names():
        board = load_board(device.identity.board)
    with status_line() as show:
        test = score_on(device, rows, lambda: show(f"Row {device.samples:,} of {len(rows):,}"))
    cost, round_trip = mean_cost(device, board), device.seconds / device.samples
    stack, resent = device.stack_peak(), device.link.resent
    facts: dict[str, Any] = {"test": test, "board": device.identity.board, **cost.as_json()}
    facts |= {"round_trip_seconds": round_trip, "stack_bytes": stack}
    return facts | {"resent_frames": resent, "restarts": device.restarts}, {
        "Ran on": where(board, port) if board else f"{device.identity.board} on {port}",
        "Score": headline(test),
        "Latency": str(cost),
        "Round trip": f"{1000 * round_trip:,.2f} ms a row; {resent:,} frames sent again",
        "Peak stack": f"{stack:,} B",
    }


def print_result(facts: dict[str, Any], fields: dict[str, str], as_json: bool) -> None:
    if as_json:
        print_json(facts)
    else:
        print_fields(fields)
