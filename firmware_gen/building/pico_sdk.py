"""Building with Raspberry Pi's pico-sdk, which brings the start-up code and USB."""

import os
from pathlib import Path

from firmware_gen.board import Board, Build
from firmware_gen.building.tools import MissingToolError, require_tool
from firmware_gen.text import render

_USUAL_SDK = "/usr/src/pico-sdk"  # Debian 13's


def require_pico_sdk(_board: Board) -> None:
    sdk = Path(os.environ.get("PICO_SDK_PATH") or _USUAL_SDK)
    if not (sdk / "pico_sdk_init.cmake").is_file():
        raise MissingToolError(
            "pico-sdk",
            "Debian 13's pico-sdk-source, or set PICO_SDK_PATH to a copy of version 2",
            "sudo apt install pico-sdk-source tinyusb-source  # or set PICO_SDK_PATH",
        )
    if not (Path(os.environ.get("PICO_TINYUSB_PATH") or sdk / "lib/tinyusb") / "src").is_dir():
        how = f"git -C {sdk} submodule update --init lib/tinyusb"
        raise MissingToolError("TinyUSB", f"it with '{how}', or Debian's tinyusb-source", how)
    require_tool("cmake", "cmake")


def build_files(
    build: Build, flags: list[str], sources: list[str], others: list[str]
) -> dict[str, str]:
    flags = [flag for flag in flags if not flag.startswith("-std=")]  # the SDK's headers are C11
    values = {"build": build, "flags": flags, "sources": sources, "others": others}
    return {
        "Makefile": render("pico_sdk.make", usual_sdk=_USUAL_SDK, **values),
        "CMakeLists.txt": render("pico_sdk.cmake", **values),
    }
